package tracker

import (
	"fmt"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

// missLimit is how many optional moves in a row may come back to a node before
// the node itself is put on back-off.
const missLimit = 3

// arrival is what is remembered of a replacement once its move has ended.
type arrival struct {
	at time.Time
	// strategy made the move. It is "" if the move already counts as a failure.
	strategy string
}

// end frees a move's place in flight, and applies its outcome to back-off and the breaker.
func (t *Tracker) end(m *trackedMove, result *move.Result, progress *Progress) {
	now, lostPod := result.Ended, m.podLeft() && t.costsReadyPod(m)
	t.remove(m, finalPhase(result.Outcome))
	t.limiter.End(m.Move, now)
	t.Goals.MoveEnded(m.Move, result.Outcome)
	progress.Ended, progress.Wake = append(progress.Ended, result), progress.Wake|move.OnMoves

	if pod := t.current(m.replacement); pod != nil {
		arrived := arrival{at: now}
		if result.Outcome == move.Helped {
			arrived.strategy = m.Strategy
		}
		t.arrivals[pod.UID] = arrived
	}
	if m.phase == move.PhaseFailed {
		t.limiter.BackOff(m.Pod.Workload(), fmt.Sprintf("the move of %s ended %s: %s", m.Pod.Name, result.Outcome, result.Detail), now)
	}
	switch {
	case lostPod && result.Outcome.Failed() && m.lateness != excused:
		m.lateness = overdue
		t.failed = append(t.failed, m)
		t.limiter.Breaker.Fail(m.Move)
	case lostPod && result.Outcome == move.Helped:
		t.limiter.Breaker.Succeed(m.Move)
	default:
		t.limiter.Breaker.Drop(m.Move)
	}
	if m.Rank.Optional() {
		t.countMiss(m.Pod.Node, result.Outcome, now)
	}
}

// costsReadyPod reports whether the move takes a Ready pod that its owner must replace.
// Only such a move's failure says something about the cluster. That of a pod which was
// broken before does not, and nor does that of one which crashed before and crashes again.
func (t *Tracker) costsReadyPod(m *trackedMove) bool {
	if next := t.current(m.replacement); next != nil && m.Rank == move.CleanUp && m.Pod.AllRestarts() > 0 && next.AllRestarts() > 0 {
		return false
	}
	return m.Replaced && m.Pod.Ready && m.Pod.Owner.Kind != cluster.KindJob
}

func (t *Tracker) countMiss(node string, outcome move.Outcome, now time.Time) {
	if outcome != move.DidNotHelp {
		delete(t.misses, node)
		return
	}
	if t.misses[node]++; t.misses[node]%missLimit == 0 {
		t.limiter.BackOff(cluster.NodeKey(node), "the pods moved from it keep coming back", now)
	}
}

// Relapsed takes the news that a strategy wants a pod gone, for the reason given. If
// that strategy's own move made the pod, the move counts as a failure.
func (t *Tracker) Relapsed(pod *cluster.Pod, strategy, why string, now time.Time) {
	for _, m := range t.inFlight {
		if m.replacement != nil && m.replacement.UID == pod.UID && m.Strategy == strategy {
			m.relapse = why
		}
	}
	if arrived := t.arrivals[pod.UID]; arrived.strategy == strategy && now.Sub(arrived.at) < ratelimit.RelapseTime {
		t.arrivals[pod.UID] = arrival{at: arrived.at}
		t.limiter.BackOff(pod.Workload(), "its last replacement went the same way: "+why, now)
	}
}

// Resume closes the breaker and frees the stalled nodes, because someone ran reseat resume.
func (t *Tracker) Resume() {
	t.limiter.Breaker.Reset()
	t.failed = nil
	for _, m := range t.inFlight {
		if m.lateness == overdue {
			m.lateness = excused
		}
	}
}

func (t *Tracker) forgetRecovered(progress *Progress) {
	t.failed = slices.DeleteFunc(t.failed, func(m *trackedMove) bool {
		recovered := t.recovered(m)
		if recovered {
			t.limiter.Breaker.Drop(m.Move)
			progress.Wake |= move.OnMoves
		}
		return recovered
	})
}

// recovered reports whether a failed move's workload is whole again, or gone.
func (t *Tracker) recovered(m *trackedMove) bool {
	workload := m.Pod.Workload()
	if pod := t.current(m.replacement); pod != nil && t.cluster.Serving(pod) {
		return true
	}
	replicas := t.cluster.Replicas(workload)
	if replicas.Known {
		return replicas.Serving >= min(replicas.Desired, m.Replicas.Serving)
	}
	return t.cluster.Workload(workload) == nil || replicas.Serving >= m.Replicas.Serving
}
