package tracker

import (
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

// A surge's refused eviction is tried again soon, because two pods are running meanwhile.
const (
	firstSurgeRetry   = 500 * time.Millisecond
	longestSurgeRetry = 30 * time.Second
)

// surgeOverlap is how long the old pod stays once its replacement is available, so that
// every kube-proxy and load balancer has the new endpoint before it loses the old one.
const surgeOverlap = 5 * time.Second

// surge is what only a move by surge keeps.
type surge struct {
	// releasedAt is when the API server took the release, and releaseSeen says that the model has shown it.
	releasedAt  time.Time
	releaseSeen bool
	// refusal is the last refusal of the eviction that ends the surge.
	refusal refusal
}

// reviewSurging follows a released pod until it is evicted or the surge is given up.
// Once the move has ended, undoUnneededWrites puts the pod back.
func (t *Tracker) reviewSurging(m *trackedMove, now time.Time, progress *Progress) {
	if !t.stays(m.Pod) { // someone else deleted it, and the replacement is still to be judged
		m.enter(move.PhaseLeaving)
		m.Evicted = now
		t.reviewEvicted(m, now, progress)
		return
	}
	v := t.judgeSurge(m, now)
	t.noteOutlook(m, v, now, progress)
	m.waitingOn = v.detail
	deadline := m.surge.releasedAt.Add(t.surgeTimeout(m))
	if t.surgeIsStuck(m) {
		deadline = move.Earliest(deadline, t.overdueAt(m))
	}
	if !v.final && progress.waitsUntil(deadline, now) {
		if v.outcome == move.Helped {
			t.finishSurge(m, now, progress)
		}
		return
	}
	if v.outcome == move.Helped {
		v.outcome, v.detail = move.DidNotHelp, "the replacement was Ready, but the pod could not be evicted in time"
		if m.surge.refusal.tries > 0 {
			v.detail += ": " + m.surge.refusal.hold.Detail
		}
	}
	t.giveUpSurge(m, v, now, progress)
}

func (t *Tracker) reviewSurgingWhileStale(m *trackedMove, now time.Time, progress *Progress) {
	why := t.revoked(m, now)
	if why == "" && !progress.waitsUntil(m.surge.releasedAt.Add(t.surgeTimeout(m)), now) {
		why = "reseat's view of the cluster stayed out of date until the surge's deadline"
	}
	if why != "" {
		t.giveUpSurge(m, verdict{outcome: move.Cancelled, detail: why}, now, progress)
	}
}

func (t *Tracker) giveUpSurge(m *trackedMove, v verdict, now time.Time, progress *Progress) {
	result := v.result(m, now)
	result.Evicted, result.PutBack = m.surge.releasedAt, true
	t.end(m, result, progress)
}

// judgeSurge returns how a surge stands. Helped is not final here: it means that
// the replacement is available, and the pod has still to be evicted.
func (t *Tracker) judgeSurge(m *trackedMove, now time.Time) verdict {
	if why := t.surgeOvertaken(m, now); why != "" {
		return verdict{outcome: move.Cancelled, detail: why, final: true}
	}
	if !t.stays(m.replacement) {
		return neverCreated(m)
	}
	v := t.judge(m, now)
	if m.Misplaced {
		return misplaced(m, v) // no pod has been lost yet, so there is no need to see it start
	}
	v.final = v.final && v.outcome != move.Helped
	return v
}

// surgeOvertaken says what has made the surge pointless or forbidden, or returns "".
func (t *Tracker) surgeOvertaken(m *trackedMove, now time.Time) string {
	workload, released := m.Pod.Workload(), t.current(m.Pod).Released()
	m.surge.releaseSeen = m.surge.releaseSeen || released
	switch deployment, set := t.cluster.Owner(workload), t.cluster.Owner(m.Pod.OwnerKey()); {
	case m.surge.releaseSeen && !released:
		return "someone else put the pod back"
	case deployment == nil || deployment.Deleting || set == nil || set.Deleting || set.UID != m.Pod.Owner.UID:
		return workload.String() + " was deleted"
	case deployment.Replicas < m.Desired:
		return workload.String() + " was scaled down"
	case cluster.RollingOut(t.cluster, m.Pod) || set.Replicas < m.Desired:
		return workload.String() + " began a rollout"
	}
	return t.revoked(m, now)
}

// surgeIsStuck tells a replacement that is stuck from one that is merely slow to
// start, or waiting for a node to be added.
func (t *Tracker) surgeIsStuck(m *trackedMove) bool {
	switch m.Outlook {
	case move.NeverCreated:
		return true
	case move.Pending:
		return m.To != ""
	case move.NeverReady:
		return t.current(m.replacement).StuckOn() != ""
	default:
		return false
	}
}

// finishSurge asks for the eviction as soon as the workload can do without the pod.
func (t *Tracker) finishSurge(m *trackedMove, now time.Time, progress *Progress) {
	old, workload := t.current(m.Pod), m.Pod.Workload()
	others := t.cluster.Replicas(workload).Serving
	if t.cluster.Serving(old) {
		others--
	}
	if !m.surge.releaseSeen || !t.cluster.Serving(t.current(m.replacement)) || others < m.Serving {
		return
	}
	for _, budget := range t.cluster.Budgets(old.PodClass) {
		if old.Ready && budget.Allowed == 0 {
			return // its status has yet to count the replacement
		}
	}
	if progress.waitsUntil(m.OutlookSince.Add(surgeOverlap), now) || progress.waitsUntil(m.surge.refusal.hold.Until, now) {
		return
	}
	if hold := t.stability.Hold(now); hold != nil {
		progress.reviewAt(hold.Until)
	} else if at, granted := t.limiter.SecondTurn(m.Move, now); granted {
		t.evict(m, progress)
	} else {
		progress.reviewAt(at)
	}
}

// retrySurge keeps a surge in flight although its pod was not evicted.
func (t *Tracker) retrySurge(m *trackedMove, hold *move.Hold, retryAfter time.Duration, now time.Time) {
	t.limiter.Sent(m.Move, now)
	m.enter(move.PhaseSurging)
	m.unclearAnswer = nil
	refusal := &m.surge.refusal
	if refusal.tries++; hold != nil {
		refusal.hold = *hold
	}
	refusal.hold.Until = now.Add(min(longestSurgeRetry, max(retryAfter, ratelimit.Delay(refusal.tries, firstSurgeRetry, longestSurgeRetry))))
}
