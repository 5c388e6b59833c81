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

// arrival is what is remembered of a replacement once its move has left flight.
type arrival struct {
	at time.Time
	// strategy made the move. It is "" if the move already counts as a failure.
	strategy string
	// askedFor says that someone named the node that it is on.
	askedFor bool
}

// end frees a move's place in flight, and applies its outcome to back-off and the breaker.
func (t *Tracker) end(m *trackedMove, result *move.Result, progress *Progress) {
	now, lostPod := result.Ended, m.podLeft() && t.costsReadyPod(m)
	available := result.Outcome == move.Helped || result.Outcome == move.DidNotHelp
	if lostPod && m.Serving <= 1 && m.Method != move.Surge && result.Outcome != move.Cancelled {
		result.Downtime = max(0, now.Sub(m.Evicted))
	}
	if lostPod && available && m.Healthy && t.config.Probation > 0 {
		t.remove(m, move.PhaseProbation)
		m.ProbationEnds, t.probation = now.Add(t.config.Probation), append(t.probation, m)
	} else {
		t.remove(m, finalPhase(result.Outcome))
	}
	t.limiter.End(m.Move, now)
	t.Goals.MoveEnded(m.Move, result.Outcome)
	if m.Keep != nil && m.Keep.Pod == nil {
		t.keepEmpty(m, now)
	}
	t.countPinnedLanding(m, result)
	t.report(m, result, progress)

	if pod := t.current(m.replacement); pod != nil {
		t.arrivals[pod.UID] = arrivalOf(&m.record)
	}
	if lostPod && available {
		t.countSuccess(m)
	} else {
		t.countFailure(m, lostPod && result.Outcome.Failed(), now)
	}
	if m.Rank.Optional() && (!m.Misplaced || result.PutBack) {
		t.countMiss(m.Pod.Node, result.Outcome, now)
	}
}

func arrivalOf(record *move.Record) arrival {
	if record.Outcome != move.Helped {
		return arrival{at: record.Ended}
	}
	return arrival{record.Ended, record.Strategy, record.NodeAskedFor && record.Landed == record.Predicted}
}

// report records a move's outcome, in place of any that it had, and backs the workload off after a bad one.
func (t *Tracker) report(m *trackedMove, result *move.Result, progress *Progress) {
	earlier := m.record
	m.Outlook, m.OutlookSince, m.record = result.Outcome, result.Ended, result.Record()
	if result.Revises != "" {
		m.record.DowntimeSeconds = earlier.DowntimeSeconds
		t.recent = slices.DeleteFunc(slices.Clone(t.recent), func(r move.Record) bool { return r.UID == m.Pod.UID && r.Started.Equal(m.Decided) })
	}
	t.recent = move.AppendRecent(t.recent, m.record)
	progress.Ended, progress.Wake = append(progress.Ended, result), progress.Wake|move.OnMoves
	if finalPhase(result.Outcome) == move.PhaseFailed {
		t.limiter.BackOff(m.Pod.Workload(), fmt.Sprintf("the move of %s ended %s: %s", m.Pod.Name, result.Outcome, result.Detail), result.Ended)
	}
}

// Recent returns the last moves that have left flight, oldest first. The caller must not change the slice.
func (t *Tracker) Recent() []move.Record { return slices.Clip(t.recent) }

// countFailure keeps a move that has cost its workload a pod among the failed, and takes any other off the breaker.
func (t *Tracker) countFailure(m *trackedMove, lostPod bool, now time.Time) {
	if m.Outlook == move.Crashed {
		t.stall(t.current(m.replacement), now)
	}
	if lostPod && m.Lateness != move.Excused {
		m.Lateness = move.Overdue
		t.limiter.Breaker.Fail(m.Move)
	} else {
		t.limiter.Breaker.Drop(m.Move)
	}
	if lostPod && (m.Lateness == move.Overdue || t.sizeUnknown(m)) {
		t.failed = append(t.failed, m)
	}
}

// countSuccess ends the breaker's row of failures, but for the crashes. Every crashing pod is available
// at first, so those stay in the row until a later move has come through its probation.
func (t *Tracker) countSuccess(m *trackedMove) {
	breaker := &t.limiter.Breaker
	crashes := slices.DeleteFunc(slices.Clone(t.failed), func(other *trackedMove) bool {
		return other.Outlook != move.Crashed || !breaker.Counts(other.Move)
	})
	breaker.Succeed(m.Move)
	for _, crash := range crashes {
		breaker.Fail(crash.Move)
	}
	if m.Phase != move.PhaseProbation {
		t.clearCrashesBefore(m)
	}
}

func (t *Tracker) clearCrashesBefore(proven *trackedMove) {
	for _, m := range t.failed {
		if m.Outlook == move.Crashed && m.Decided.Before(proven.Decided) && !t.limiter.Breaker.Open() {
			t.limiter.Breaker.Drop(m.Move)
		}
	}
}

// costsReadyPod reports whether the move takes a Ready pod that its owner must replace.
// Only such a move's failure says something about the cluster. That of a pod which was
// broken before does not, and nor does that of one which crashed before and crashes again.
func (t *Tracker) costsReadyPod(m *trackedMove) bool {
	if next := t.current(m.replacement); next != nil && m.Rank == move.CleanUp && m.Pod.AllRestarts() > 0 && next.AllRestarts() > 0 {
		return false
	}
	return m.Replaced && m.Pod.Ready && m.Pod.Owner.Kind != cluster.KindJob && m.Strategy != move.TakeBack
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

// AnyStrategy has Relapsed count against a move of whatever strategy.
const AnyStrategy = "*"

// Relapsed takes the news that a strategy wants a pod gone, for the reason given. If
// a move of that strategy made the pod, the move counts as a failure.
func (t *Tracker) Relapsed(pod *cluster.Pod, strategy, why string, now time.Time) {
	matches := func(made string) bool { return made != "" && (made == strategy || strategy == AnyStrategy) }
	for _, m := range t.inFlight {
		if m.replacement != nil && m.replacement.UID == pod.UID && matches(m.Strategy) {
			m.relapse = why
		}
	}
	if arrived := t.arrivals[pod.UID]; matches(arrived.strategy) && now.Sub(arrived.at) < ratelimit.RelapseTime {
		t.arrivals[pod.UID] = arrival{at: arrived.at}
		t.limiter.BackOff(pod.Workload(), "its last replacement went the same way: "+why, now)
	}
}

// Resume closes the breaker and frees the stalled nodes, because someone ran reseat resume.
// It doesn't forget that a workload is short of a pod.
func (t *Tracker) Resume() {
	t.limiter.Breaker.Reset()
	t.pinMisses = move.PinMisses{}
	t.failed = slices.DeleteFunc(t.failed, func(m *trackedMove) bool { return !t.sizeUnknown(m) })
	for m := range t.inFlightOrFailed {
		if m.Lateness == move.Overdue {
			m.Lateness = move.Excused
		}
	}
	for node, trial := range t.trials {
		t.trials[node] = move.NodeTrial{Since: trial.Since}
	}
}

func (t *Tracker) forgetRecovered(now time.Time, progress *Progress) {
	t.failed = slices.DeleteFunc(t.failed, func(m *trackedMove) bool {
		if !t.recovered(m, now, progress) {
			return false
		}
		if pod := t.current(m.replacement); pod != nil && t.trials[pod.Node].FailedPod == pod.String() {
			t.trials[pod.Node] = move.NodeTrial{Since: t.trials[pod.Node].Since}
		}
		t.limiter.Breaker.Drop(m.Move)
		progress.Wake |= move.OnMoves
		return true
	})
}

// recovered reports whether a failed move's workload is whole again, or gone.
func (t *Tracker) recovered(m *trackedMove, now time.Time, progress *Progress) bool {
	pod := t.current(m.replacement)
	if pod != nil && t.cluster.Serving(pod) {
		return !progress.waitsUntil(t.stableAt(m, pod), now)
	}
	workload := m.Pod.Workload()
	if replicas := t.cluster.Replicas(workload); replicas.Known {
		return replicas.Serving >= min(replicas.Desired, m.Serving)
	} else if replicas.Serving >= m.Serving {
		return true
	}
	return t.cluster.Workload(workload) == nil
}

// stableAt is when a failed move's Ready replacement counts again. A pod in a crash
// loop is Ready between its crashes, so one that has crashed must last a probation.
func (t *Tracker) stableAt(m *trackedMove, pod *cluster.Pod) time.Time {
	at := cluster.AvailableAt(t.cluster, pod)
	if m.Outlook != move.Crashed {
		return at
	}
	return slices.MaxFunc([]time.Time{at, pod.ReadyChanged(), m.OutlookSince}, time.Time.Compare).Add(t.config.Probation)
}
