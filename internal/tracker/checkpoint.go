package tracker

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/move"
)

// Records describes the moves in flight, oldest first.
func (t *Tracker) Records() []move.Record {
	var records []move.Record
	for _, m := range t.inFlight {
		record := m.Record()
		if pod := t.current(m.replacement); pod != nil && !pod.Assumed {
			record.Replacement, record.Landed = pod.Name, pod.Node
		}
		records = append(records, record)
	}
	return records
}

// Checkpoint returns all that the next process needs besides Records, Recent and the
// back-offs. It shares nothing with the Tracker. resumedAt is the last resume that was seen.
func (t *Tracker) Checkpoint(resumedAt, now time.Time) *move.Checkpoint {
	t.checkpointAt = now
	t.forgetOldSizes(now)
	checkpoint := &move.Checkpoint{
		At: now, ResumedAt: resumedAt, BreakerOpen: t.limiter.Breaker.Open(), Moves: map[types.UID]move.Tracking{},
		Misses: maps.Clone(t.misses), Nodes: maps.Clone(t.trials), Limits: t.limiter.Spending(now), PinMisses: t.pinMisses, Emptied: maps.Clone(t.emptied),
		Sizes: slices.SortedFunc(maps.Values(t.sizes), func(a, b move.RecentSize) int { return a.Owner.Compare(b.Owner) }),
	}
	// A move in probation is restored from its record among the recent ones.
	for _, m := range slices.Concat(t.probation[max(0, len(t.probation)-move.MaxRecent):], t.failed, t.inFlight) {
		tracking := m.Tracking
		if tracking.InBreaker = t.limiter.Breaker.Counts(m.Move); m.unclearAnswer != nil {
			tracking.Phase = move.PhaseEvicting
		}
		checkpoint.Moves[m.Pod.UID] = tracking
	}
	for _, r := range t.rooms {
		checkpoint.Rooms = append(checkpoint.Rooms, r.KeptRoom)
	}
	for _, m := range t.failed {
		checkpoint.Failed = append(checkpoint.Failed, m.record)
	}
	return checkpoint
}
