package tracker

import (
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

// Memory is what one leader hands to the next.
type Memory struct {
	Backoffs []move.Backoff
	InFlight []move.Record
	// Recent are moves that have ended, in any order.
	Recent []move.Record
	// ResumedAt is when someone last closed the breaker by hand.
	ResumedAt time.Time
	// Checkpoint is nil if the last leader was a reseat that took none.
	Checkpoint *move.Checkpoint
}

// Restore takes over from an earlier leader, once the model is synced. Whatever
// became due in the meantime is judged at the next Review.
func (t *Tracker) Restore(memory Memory, now time.Time) {
	switch checkpoint := memory.Checkpoint; {
	case checkpoint == nil:
		t.restoreRecords(memory, now)
	case checkpoint.At.After(t.checkpointAt): // or else this process led last, and knows at least as much
		t.restoreCheckpoint(memory, now)
	}
	t.adoptOpenedNodes(now)
	t.adoptPods(now)
	for node := range t.cluster.All(cluster.KindNode) {
		t.observeWrite(move.Change{New: node})
	}
}

func (t *Tracker) restoreCheckpoint(memory Memory, now time.Time) {
	checkpoint := memory.Checkpoint
	for _, m := range t.inFlight { // another leader has carried on with them
		t.limiter.End(m.Move, m.Decided)
		t.Goals.count(m.Move, 0, -1)
	}
	t.inFlight, t.probation, t.failed, t.pinMisses = nil, nil, nil, checkpoint.PinMisses
	t.limiter.Breaker.Reset()
	t.limiter.Restore(memory.Backoffs, nil, now)
	t.limiter.Recall(checkpoint.Limits, now)
	t.restoreRecent(memory.Recent)

	for i := range memory.InFlight {
		m := t.fromCheckpoint(&memory.InFlight[i], checkpoint)
		_, open := transitions[m.Phase]
		switch {
		case !open || m.Phase == move.PhaseProbation:
			continue
		case !m.beforeEviction() && (m.Method != move.Surge || !t.stays(m.Pod)):
		case !t.stays(m.Pod):
			m.Phase, m.Evicted = move.PhaseLeaving, m.Decided
		case m.Phase == move.PhaseEvicting && m.Method != move.Surge && now.Sub(checkpoint.At) < t.confirmationTimeout():
			m.Phase, m.Evicted = move.PhaseLeaving, checkpoint.At
			m.unclearAnswer = move.Holdf(move.EvictionRefused, 0, "the last leader stopped before its eviction was answered")
		default:
			continue // its pod stays, and is decided afresh
		}
		t.adopt(m, now)
	}
	for i := range t.recent {
		record := &t.recent[i]
		if tracking := checkpoint.Moves[record.UID]; tracking.Phase == move.PhaseProbation && !record.PutBack {
			t.probation = append(t.probation, t.fromCheckpoint(record, checkpoint))
		}
	}
	slices.SortStableFunc(t.probation, func(a, b *trackedMove) int { return a.ProbationEnds.Compare(b.ProbationEnds) })
	t.probationStale = true
	for i := range checkpoint.Failed {
		t.failed = append(t.failed, t.fromCheckpoint(&checkpoint.Failed[i], checkpoint))
	}

	for m := range t.inFlightOrFailed {
		if m.InBreaker {
			t.limiter.Breaker.Fail(m.Move)
		}
	}
	if checkpoint.BreakerOpen {
		t.limiter.Breaker.Trip()
	}
	t.restoreRooms(checkpoint.Rooms)
	clear(t.emptied)
	maps.Copy(t.emptied, checkpoint.Emptied)
	clear(t.misses)
	maps.Copy(t.misses, checkpoint.Misses)
	// A standby has seen nodes open and pods go by itself, so the later word holds.
	for node, trial := range checkpoint.Nodes {
		if !t.trials[node].Since.After(checkpoint.At) {
			t.trials[node] = trial
		}
	}
	for _, size := range checkpoint.Sizes {
		if size.Until.After(t.sizes[size.Owner].Until) {
			t.sizes[size.Owner] = size
		}
	}
	if !memory.ResumedAt.Equal(checkpoint.ResumedAt) {
		t.Resume()
	}
}

func (t *Tracker) fromCheckpoint(record *move.Record, checkpoint *move.Checkpoint) *trackedMove {
	m := t.fromRecord(record)
	if tracking, saved := checkpoint.Moves[record.UID]; saved {
		m.Tracking = tracking
	}
	if m.replacement == nil || m.replacement.Name != record.Replacement {
		m.ReadyRestarts, m.Misplaced = nil, false // they were of a pod that is gone
		if m.Phase == move.PhaseProbation {
			m.replacement = nil
		}
	}
	return m
}

// restoreRecords infers what it can from a state that has no checkpoint. The cluster has the
// last word: a recorded move counts only if its pod has left, or is leaving in the background.
func (t *Tracker) restoreRecords(memory Memory, now time.Time) {
	t.limiter.Restore(memory.Backoffs, memory.Recent, now)
	if len(memory.Recent) > 0 {
		t.restoreRecent(memory.Recent)
	}
	for i := range memory.InFlight {
		record := &memory.InFlight[i]
		m := t.fromRecord(record)
		if now.Sub(record.Started) < t.backgroundTimeout() && (!t.stays(m.Pod) || record.Background) {
			t.adopt(m, now)
		}
	}
	t.inferFailed(memory, now)
}

func (t *Tracker) adopt(m *trackedMove, now time.Time) {
	if slices.ContainsFunc(t.inFlight, func(known *trackedMove) bool { return known.Pod.UID == m.Pod.UID }) {
		return
	}
	t.inFlight = append(t.inFlight, m)
	t.limiter.Start(m.Move, ratelimit.Request{Pod: m.Pod, Profile: m.Profile, Strategy: m.Strategy, Optional: m.Rank.Optional(), Limits: ratelimit.Limits{Window: m.LimitWindow}})
	t.limiter.Sent(m.Move, move.Earliest(m.Decided, now))
	t.Goals.count(m.Move, 0, 1)
}

// adoptPods takes stock of what happened to pods with no record of it: temporary writes, deletions, and evictions in the background.
func (t *Tracker) adoptPods(now time.Time) {
	var leaving []*cluster.Pod
	for object := range t.cluster.All(cluster.KindPod) {
		t.observeWrite(move.Change{New: object})
		switch pod, _ := object.(*cluster.Pod); {
		case pod.Terminating:
			t.adoptLoss(pod, now)
		case pod.Live() && cluster.LeavingInBackground(pod) && t.consent.Live(pod.Namespace):
			leaving = append(leaving, pod)
		}
	}
	slices.SortFunc(leaving, func(a, b *cluster.Pod) int { return a.Key().Compare(b.Key()) })
	for _, pod := range leaving {
		asked := now
		if pod.Marks.Has(cluster.MarkSoftEviction) {
			asked = slices.MinFunc([]time.Time{cluster.SoftEvictedAt(pod), now}, time.Time.Compare)
		}
		// Nothing is going to remove a pod that was marked long ago, so it takes no place in flight.
		if now.Sub(asked) < t.backgroundTimeout() {
			m := &move.Move{Pod: pod, Rank: move.CleanUp, Why: "it was asked to leave earlier", Method: move.Evict, Decided: asked}
			t.adopt(&trackedMove{Move: m, Tracking: move.Tracking{Phase: move.PhaseLeaving, Evicted: asked}}, now)
		}
	}
}

// restoreRecent also remembers which pods an earlier leader's moves made.
func (t *Tracker) restoreRecent(recent []move.Record) {
	t.recent = slices.Clone(recent)
	for i := range recent {
		record := &recent[i]
		pod := t.cluster.Pod(record.Namespace, record.Replacement)
		if pod != nil && pod.Node == record.Landed && pod.UID != record.UID && record.Ended.After(t.arrivals[pod.UID].at) {
			t.arrivals[pod.UID] = arrivalOf(record)
		}
	}
}

// inferFailed stalls the nodes again whose replacements are still stuck, and
// trips the breaker again if the last moves all failed.
func (t *Tracker) inferFailed(memory Memory, now time.Time) {
	recent := slices.SortedFunc(slices.Values(memory.Recent), func(a, b move.Record) int { return b.Ended.Compare(a.Ended) })
	inRow := true
	for i := range recent {
		record := &recent[i]
		if !record.Ended.After(memory.ResumedAt) {
			return
		}
		m := t.fromRecord(record)
		if !t.costsReadyPod(m) {
			continue
		}
		inRow = inRow && record.Outcome != move.Helped
		stuck := m.replacement != nil && m.replacement.Name == record.Replacement
		known := slices.ContainsFunc(t.failed, func(known *trackedMove) bool { return known.Pod.UID == record.UID })
		if !record.Outcome.Failed() || !inRow && !stuck || known || t.recovered(m, now, &Progress{}) {
			continue
		}
		m.enter(move.PhaseFailed)
		m.Lateness = move.Overdue
		t.failed = append(t.failed, m)
		if inRow {
			t.limiter.Breaker.Fail(m.Move)
		}
	}
}

// fromRecord rebuilds a move whose pod was evicted, and finds its replacement.
func (t *Tracker) fromRecord(record *move.Record) *trackedMove {
	pod := cluster.Departed(record.Workload, record.Pod, record.UID, record.From)
	pod.Ready, pod.Restarts = record.WasReady, record.Restarts
	m := &trackedMove{record: *record, Move: &move.Move{
		Pod: pod, WorkloadUID: t.cluster.WorkloadUID(pod),
		Profile: record.Profile, Strategy: record.Strategy, Rank: move.HardRule, Why: record.Why, Method: record.Method, Goal: record.Serves(), GoalProfile: record.GoalProfile,
		Leaves: record.Leaves, Background: record.Background, Pinned: record.Pinned, AskedBy: record.AskedBy, NodeAskedFor: record.NodeAskedFor,
		Steer: record.Steer, To: record.Predicted, Replaced: record.WasReady && record.Workload.Kind != cluster.KindPod || record.Predicted != "",
		Decided: record.Started, Cause: move.ParseCause(record.Trigger, record.Triggered),
	}}
	if id, err := hex.DecodeString(record.TraceID); err == nil {
		copy(m.Span.TraceID[:], id)
	}
	if record.Reserved {
		m.Reservation = move.ReservationWanted
	}
	if record.Predicted != "" {
		m.Landings = cluster.NodeSetOf(record.Predicted)
	}
	if record.Optional {
		m.Rank = move.Load
	} else if record.CleanUp {
		m.Rank = move.CleanUp
	}
	m.Replicas = t.cluster.Replicas(record.Workload)
	m.Tracking = move.Tracking{
		Phase: move.PhaseLeaving, Evicted: record.Started, Outlook: record.Outcome, OutlookSince: record.Ended,
		Desired: m.Replicas.Desired, Serving: m.Replicas.Desired, Healthy: record.WasReady,
	}
	if !m.Replicas.Known && m.Replaced && record.Outcome != move.Helped && record.Replacement == "" {
		m.Desired, m.Serving = m.Desired+1, m.Serving+1 // until a replacement is found below
	}
	if workload := t.cluster.Workload(record.Workload); workload != nil {
		for _, other := range workload.Pods {
			m.Next = other.PodClass
			named := record.Replacement == other.Name || m.replacement == nil
			// The API server keeps whole seconds.
			if m.couldBeReplacedBy(other) && other.Live() && !t.IsReplacement(other) && named && !other.Created.Before(record.Started.Truncate(time.Second)) {
				m.replacement, m.Desired, m.Serving = other, m.Replicas.Desired, m.Replicas.Desired
			}
		}
	}
	return m
}
