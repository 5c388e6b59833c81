package tracker

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/stability"
	"reseat.dev/reseat/ratelimit"
)

// A refused eviction is retried on back-off. A disruption budget's refusal nearly always
// ends with a change that reseat sees, so there the retry is only a safety net.
const (
	firstRetry       = time.Second
	firstBudgetRetry = 10 * time.Second
	longestRetry     = 10 * time.Minute
)

// refusal is the API server's last refusal of a pod's eviction.
type refusal struct {
	hold  move.Hold
	tries int
	// budgets are as the model had them when the move was decided.
	budgets []*cluster.Budget
}

func (t *Tracker) evict(m *trackedMove, progress *Progress) {
	m.enter(move.PhaseEvicting)
	progress.Due = append(progress.Due, m.Move)
}

// MayEvict reports whether an eviction that was decided a moment ago may still be sent.
func (t *Tracker) MayEvict() bool {
	return t.stability.Pause == stability.NotPaused && !t.stability.CacheStale
}

// Evicted records that the API server took a move's eviction. If unclear is not nil,
// the server gave no clear answer, and the move is withdrawn unless the pod soon leaves.
func (t *Tracker) Evicted(m *move.Move, unclear *move.Hold, now time.Time) {
	if tracked := t.find(m); tracked != nil && tracked.Phase == move.PhaseEvicting {
		tracked.enter(move.PhaseLeaving)
		tracked.Evicted, tracked.unclearAnswer = now, unclear
		t.limiter.Sent(m, now)
	}
}

// NotEvicted takes back a move. If hold is not nil, it keeps the pod until a
// change lifts it or a retry is due, which is no sooner than retryAfter.
func (t *Tracker) NotEvicted(m *move.Move, hold *move.Hold, retryAfter time.Duration, now time.Time) {
	switch tracked := t.find(m); {
	case tracked == nil:
	case m.Method == move.Surge && (tracked.Phase == move.PhaseEvicting || tracked.Phase == move.PhaseLeaving):
		t.retrySurge(tracked, hold, retryAfter, now)
	default:
		t.cancel(tracked, now)
		if hold != nil {
			t.recordRefusal(tracked, hold, retryAfter, now)
		}
	}
}

// withdraw is NotEvicted for a move that Review gives up.
func (t *Tracker) withdraw(m *trackedMove, hold *move.Hold, now time.Time, progress *Progress) {
	t.NotEvicted(m.Move, hold, 0, now)
	progress.Withdrawn, progress.Wake = append(progress.Withdrawn, m.Move), progress.Wake|move.OnMoves
}

// cancel ends a move whose pod stays. It has no outcome, and counts against no quota.
func (t *Tracker) cancel(m *trackedMove, now time.Time) {
	t.remove(m, move.PhaseCancelled)
	t.limiter.Cancel(m.Move, now)
	t.Goals.moveWithdrawn(m.Move)
}

func (t *Tracker) recordRefusal(m *trackedMove, hold *move.Hold, retryAfter time.Duration, now time.Time) {
	if t.current(m.Pod) == nil {
		return
	}
	r := &refusal{hold: *hold, tries: 1, budgets: m.Budgets}
	if last := t.refusals[m.Pod.UID]; last != nil {
		r.tries += last.tries
	}
	first := firstRetry
	if hold.Reason == move.DisruptionBudget {
		first = firstBudgetRetry
	}
	r.hold.Until = now.Add(min(longestRetry, max(retryAfter, ratelimit.Delay(r.tries, first, longestRetry))))
	t.refusals[m.Pod.UID] = r
}

// Refusal returns the API server's last refusal to evict the pod, while it still stands.
// One that came from a disruption budget ends as soon as the pod's budgets change.
func (t *Tracker) Refusal(pod *cluster.Pod, budgets []*cluster.Budget, now time.Time) *move.Hold {
	last := t.refusals[pod.UID]
	if last == nil || !now.Before(last.hold.Until) {
		return nil
	}
	unchanged := len(budgets) == len(last.budgets) && (len(budgets) == 0 || slices.Contains(last.budgets, budgets[0]))
	if last.hold.Reason == move.DisruptionBudget && !unchanged {
		return nil
	}
	return new(last.hold)
}
