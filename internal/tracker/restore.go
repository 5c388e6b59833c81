package tracker

import (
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
}

// Records describes the moves in flight, oldest first.
func (t *Tracker) Records() []move.Record {
	var records []move.Record
	for _, m := range t.inFlight {
		records = append(records, m.Record())
	}
	return records
}

// Restore takes over from an earlier leader, once the model is synced. The
// cluster has the last word: a recorded move counts only if its pod has left,
// or is leaving in the background. One that is past its deadline is judged at once.
func (t *Tracker) Restore(memory Memory, now time.Time) {
	t.limiter.Restore(memory.Backoffs, memory.Recent, now)
	for i := range memory.InFlight {
		record := &memory.InFlight[i]
		m := t.fromRecord(record)
		if now.Sub(record.Started) < t.backgroundTimeout() && (!t.stays(m.Pod) || record.Background) {
			t.adopt(m, now)
		}
	}
	t.adoptBackgroundEvictions(now)
	for _, kind := range []cluster.Kind{cluster.KindPod, cluster.KindNode} {
		for object := range t.cluster.All(kind) {
			t.observeWrite(move.Change{New: object})
		}
	}
	t.restoreArrivals(memory.Recent)
	t.restoreFailed(memory)
}

func (t *Tracker) adopt(m *trackedMove, now time.Time) {
	if slices.ContainsFunc(t.inFlight, func(known *trackedMove) bool { return known.Pod.UID == m.Pod.UID }) {
		return
	}
	t.inFlight = append(t.inFlight, m)
	t.limiter.Start(m.Move, ratelimit.Request{Pod: m.Pod, Strategy: m.Strategy, Optional: m.Rank.Optional()})
	t.limiter.Sent(m.Move, move.Earliest(m.Decided, now))
	t.Goals.count(m.Move, 0, 1)
}

// adoptBackgroundEvictions follows the pods that were asked to leave with no record of it.
func (t *Tracker) adoptBackgroundEvictions(now time.Time) {
	var pods []*cluster.Pod
	for object := range t.cluster.All(cluster.KindPod) {
		if pod, ok := object.(*cluster.Pod); ok && pod.Live() && cluster.LeavingInBackground(pod) && t.consent.Live(pod.Namespace) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *cluster.Pod) int { return a.Key().Compare(b.Key()) })
	for _, pod := range pods {
		m := &move.Move{Pod: pod, Rank: move.CleanUp, Why: "it was asked to leave earlier", Method: move.Evict, Decided: now}
		t.adopt(&trackedMove{Move: m, phase: move.PhaseLeaving, evictedAt: now}, now)
	}
}

// restoreArrivals remembers which pods an earlier leader's moves made.
func (t *Tracker) restoreArrivals(recent []move.Record) {
	for i := range recent {
		record := &recent[i]
		pod := t.cluster.Pod(record.Namespace, record.Replacement)
		if pod != nil && pod.Node == record.Landed && pod.UID != record.UID && record.Ended.After(t.arrivals[pod.UID].at) {
			t.arrivals[pod.UID] = arrival{at: record.Ended}
		}
	}
}

// restoreFailed stalls the nodes again whose replacements are still stuck, and
// trips the breaker again if the last moves all failed.
func (t *Tracker) restoreFailed(memory Memory) {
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
		if !record.Outcome.Failed() || !inRow && !stuck || known || t.recovered(m) {
			continue
		}
		m.enter(move.PhaseFailed)
		m.lateness = overdue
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
	m := &trackedMove{phase: move.PhaseLeaving, evictedAt: record.Started, Move: &move.Move{
		Pod: pod, WorkloadUID: t.cluster.WorkloadUID(pod),
		Profile: record.Profile, Strategy: record.Strategy, Rank: move.HardRule, Why: record.Why, Method: record.Method, Goal: record.Serves(),
		Leaves: record.Leaves, Background: record.Background,
		Steer: record.Steer, To: record.Predicted, Replaced: record.WasReady && record.Workload.Kind != cluster.KindPod || record.Predicted != "",
		Decided: record.Started, Cause: move.Cause{Kind: move.Started, At: record.Triggered},
	}}
	if record.Predicted != "" {
		m.Winners = []string{record.Predicted}
	}
	if record.Optional {
		m.Rank = move.Load
	} else if record.CleanUp {
		m.Rank = move.CleanUp
	}
	m.Replicas = t.cluster.Replicas(record.Workload)
	m.Replicas.Serving = m.Replicas.Desired
	if workload := t.cluster.Workload(record.Workload); workload != nil {
		for _, other := range workload.Pods {
			m.Next = other.PodClass
			named := record.Replacement == other.Name || m.replacement == nil
			// The API server keeps whole seconds.
			if m.couldBeReplacedBy(other) && other.Live() && !t.IsReplacement(other) && named && !other.Created.Before(record.Started.Truncate(time.Second)) {
				m.replacement = other
			}
		}
	}
	return m
}
