package planner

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

// Restore takes over from an earlier leader, once the model is synced. The
// cluster has the last word: a recorded move counts only if its pod has left,
// or is leaving in the background. One that is past its time is judged at once.
func (p *Planner) Restore(memory Memory, now time.Time) {
	p.real.limiter.Restore(memory.Backoffs, memory.Recent, now)
	for i := range memory.InFlight {
		record := &memory.InFlight[i]
		f := p.remembered(record)
		old := p.current(f.Pod)
		if now.Sub(record.Started) < backgroundTimeouts*p.config.MoveTimeout && (old == nil || old.Terminating || record.Background) {
			p.adopt(f, now)
		}
	}
	for object := range p.cluster.All(cluster.KindPod) {
		if pod, ok := object.(*cluster.Pod); ok && pod.Live() && leavingInBackground(pod) && p.ModeOf(pod.Namespace) == Live {
			m := &move.Move{Pod: pod, Rank: move.CleanUp, Why: "it was asked to leave earlier", Method: move.Evict, Decided: now}
			p.adopt(&flight{Move: m, evicted: now}, now)
		}
	}
	p.findTemporaries()
	p.restoreArrivals(memory.Recent)
	p.restoreCasualties(memory)
	p.resumeEfforts(p.real, slices.Concat(memory.InFlight, memory.Recent), now)
}

func (p *Planner) adopt(f *flight, now time.Time) {
	if slices.ContainsFunc(p.flights, func(known *flight) bool { return known.Pod.UID == f.Pod.UID }) {
		return
	}
	p.flights = append(p.flights, f)
	p.real.limiter.Start(f.Move, ratelimit.Request{Pod: f.Pod, Strategy: f.Strategy, Optional: f.Rank.Optional()})
	p.real.limiter.Sent(f.Move, move.Earliest(f.Decided, now))
}

// restoreCasualties holds the nodes again whose replacements are still stuck, and
// trips the breaker again if the last moves all failed.
func (p *Planner) restoreCasualties(memory Memory) {
	recent := slices.SortedFunc(slices.Values(memory.Recent), func(a, b move.Record) int { return b.Ended.Compare(a.Ended) })
	inRow := true
	for i := range recent {
		record := &recent[i]
		if !record.Ended.After(memory.ResumedAt) {
			return
		}
		f := p.remembered(record)
		if !p.costly(f) {
			continue
		}
		inRow = inRow && record.Outcome != move.Helped
		stuck := f.replacement != nil && f.replacement.Name == record.Replacement
		known := slices.ContainsFunc(p.casualties, func(known *flight) bool { return known.Pod.UID == record.UID })
		if !record.Outcome.Failed() || !inRow && !stuck || known || p.recovered(f) {
			continue
		}
		f.overdue = true
		p.casualties = append(p.casualties, f)
		if inRow {
			p.real.limiter.Breaker.Fail(f.Move)
		}
	}
}

// remembered rebuilds a flight from its record.
func (p *Planner) remembered(record *move.Record) *flight {
	pod := cluster.Departed(record.Workload, record.Pod, record.UID, record.From)
	pod.Ready, pod.Restarts = record.WasReady, record.Restarts
	m := &move.Move{
		Pod: pod, WorkloadUID: p.cluster.WorkloadUID(pod),
		Profile: record.Profile, Strategy: record.Strategy, Rank: move.HardRule, Why: record.Why, Method: record.Method,
		Leaves: record.Leaves, Background: record.Background,
		Steer: record.Steer, To: record.Predicted, Replaced: record.WasReady && record.Workload.Kind != cluster.KindPod || record.Predicted != "",
		Decided: record.Started, Cause: move.Cause{Kind: move.Started, At: record.Triggered},
	}
	if record.Predicted != "" {
		m.Winners = []string{record.Predicted}
	}
	if record.Optional {
		m.Rank = move.Load
	} else if record.CleanUp {
		m.Rank = move.CleanUp
	}
	f := &flight{Move: m, evicted: record.Started, replicas: p.cluster.Replicas(record.Workload)}
	f.replicas.Serving = f.replicas.Desired
	if workload := p.cluster.Workload(record.Workload); workload != nil {
		for _, other := range workload.Pods {
			f.next = other.PodClass
			claimed := slices.ContainsFunc(p.flights, func(known *flight) bool { return known.replacement == other })
			named := record.Replacement == other.Name || f.replacement == nil
			// The API server keeps whole seconds.
			if f.awaits(other) && other.Live() && !claimed && named && !other.Created.Before(record.Started.Truncate(time.Second)) {
				f.replacement = other
			}
		}
	}
	return f
}
