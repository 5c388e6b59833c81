package tracker

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// reviewEvicted follows a move from the answer to its eviction until it ends.
func (t *Tracker) reviewEvicted(m *trackedMove, now time.Time, progress *Progress) {
	old := t.current(m.Pod)
	switch {
	case m.phase != move.PhaseLeaving:
	case old == nil || old.Terminating || old.Finished() != m.Pod.Finished():
		m.enter(move.PhaseAwaitingReplacement)
		m.leftAt, m.unclearAnswer = now, nil
		progress.Wake |= move.OnMoves
	case m.unclearAnswer != nil:
		if !progress.waitsUntil(m.evictedAt.Add(t.confirmationTimeout()), now) {
			t.withdraw(m, m.unclearAnswer, now, progress)
		}
		return
	default:
		m.Background = m.Background || cluster.LeavingInBackground(old)
	}

	v := verdict{outcome: move.NeverCreated, detail: "the pod was asked to leave, and is still there"}
	if m.podLeft() {
		if v = t.judge(m); v.landed == "" {
			m.enter(move.PhaseAwaitingReplacement)
		} else {
			m.enter(move.PhaseStarting)
		}
	}
	t.noteOutlook(m, v, now, progress)
	// Some owners make the replacement only once the old pod is gone, so it can't be late before then.
	waitsForOld := !m.podLeft() || old != nil && v.outcome == move.NeverCreated && (m.Pod.ReusesName() || m.Pod.Owner.Kind == cluster.KindJob)
	if waitsForOld {
		m.outlookSince = now
	}
	if v.final || !progress.waitsUntil(t.deadline(m), now) {
		t.end(m, v.result(m, now), progress)
		return
	}
	// A move with no predicted node waits for an autoscaler to add one, which takes its time.
	if m.lateness != onTime || waitsForOld || !t.costsReadyPod(m) || m.To == "" && m.outlook == move.Pending {
		return
	}
	if !progress.waitsUntil(t.overdueAt(m), now) {
		m.lateness = overdue
		t.limiter.Breaker.Fail(m.Move)
		progress.Overdue = append(progress.Overdue, v.result(m, now))
	}
}

func (t *Tracker) noteOutlook(m *trackedMove, v verdict, now time.Time, progress *Progress) {
	if v.outcome != m.outlook {
		m.outlook, m.outlookSince = v.outcome, now
		progress.Wake |= move.OnMoves
	}
	if v.landed != "" {
		t.limiter.Landed(m.Move, v.landed)
	}
}

// verdict is how a move would end if it ended now.
type verdict struct {
	outcome move.Outcome
	detail  string
	// final says that waiting can't change the outcome.
	final bool
	// replacement and landed are "" if there is none, or it is not bound.
	replacement, landed string
}

func (v verdict) result(m *trackedMove, now time.Time) *move.Result {
	return &move.Result{
		Move: m.Move, Outcome: v.outcome, Detail: v.detail, Replacement: v.replacement, Landed: v.landed, Evicted: m.evictedAt, Ended: now,
	}
}

// judge looks at the replacement of a move whose pod has left, or is about to.
func (t *Tracker) judge(m *trackedMove) verdict {
	switch {
	case !m.Replaced:
		return verdict{outcome: move.Helped, final: true}
	case t.stays(m.replacement):
	case t.needsNoReplacement(m):
		return verdict{outcome: move.Cancelled, final: true, detail: m.Pod.Workload().String() + " needs no replacement any more"}
	default:
		return neverCreated(m)
	}
	pod := t.current(m.replacement)
	is := func(outcome move.Outcome, final bool, detail string) verdict {
		return verdict{outcome, detail, final, pod.Name, pod.Node}
	}
	switch {
	case pod.Node == "":
		return is(move.Pending, false, cmp.Or(pod.Unschedulable(), "the scheduler has not placed the replacement"))
	case m.Rank != move.CleanUp && t.landedBadly(m, pod.Node):
		return is(move.DidNotHelp, true, fmt.Sprintf("the replacement landed on %s, where %s was predicted", pod.Node, cmp.Or(m.To, "a new node")))
	case pod.Ready || pod.Phase == corev1.PodSucceeded:
		return is(move.Helped, true, "")
	case pod.Phase == corev1.PodFailed:
		return is(move.NeverReady, true, "the replacement failed: "+cmp.Or(pod.StatusReason(), "no reason given"))
	case m.relapse != "":
		return is(move.NeverReady, true, "the replacement went the same way: "+m.relapse)
	}
	return is(move.NeverReady, false, fmt.Sprintf("the replacement is %s on %s", cmp.Or(stuckOn(pod), string(pod.Phase)+" and not Ready"), pod.Node))
}

func neverCreated(m *trackedMove) verdict {
	return verdict{outcome: move.NeverCreated, detail: m.Pod.Workload().String() + " has made no replacement: its events may name a quota or a webhook"}
}

// landedBadly reports whether a landing leaves the strategy's measure no lower.
func (t *Tracker) landedBadly(m *trackedMove, landed string) bool {
	from, to := t.cluster.Node(m.Pod.Node), t.cluster.Node(landed)
	if landed == m.To {
		return false
	}
	return landed == m.Pod.Node || m.Futile.HasNamed(landed) ||
		m.Leaves != "" && from != nil && to != nil && from.Labels[m.Leaves] == to.Labels[m.Leaves]
}

// needsNoReplacement reports whether the workload was deleted, or has all the pods that it wants.
func (t *Tracker) needsNoReplacement(m *trackedMove) bool {
	workload := m.Pod.Workload()
	if namespace := t.cluster.Namespace(workload.Namespace); namespace.Name == "" || namespace.Terminating {
		return true
	}
	if owner := t.cluster.Owner(workload); owner != nil && owner.Deleting {
		return true
	}
	replicas := t.cluster.Replicas(workload)
	// The model finds a workload's ReplicaSets through its live pods. With none left, ask the moved pod's own.
	if owner := t.cluster.Owner(m.Pod.OwnerKey()); !replicas.Known && owner != nil {
		return owner.Deleting || replicas.Live >= owner.Replicas
	}
	return m.Replicas.Known && replicas.Live >= replicas.Desired
}

// stuckOn returns the error that one of the pod's containers is waiting on, or "".
func stuckOn(pod *cluster.Pod) string {
	for _, container := range pod.Stopped() {
		switch container.Reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError", "CreateContainerError", "CrashLoopBackOff":
			return container.Reason
		}
	}
	return ""
}
