package triggers

import (
	"time"

	"reseat.dev/reseat/internal/move"
)

// longestDeferral keeps a stream of node changes from starving the searches.
const longestDeferral = time.Second

// deferral keeps the searches for room, packing and even load from starting while a node's change is being answered.
// A search can't be interrupted, and an answer needs the loop several times, so it would wait for several of them.
type deferral struct {
	// merging are the keys of the repairs on single nodes that are waiting out the merge time.
	merging map[move.Key]struct{}
	keys    []move.Key
	// until is when a search runs in any case. It is zero unless one has been deferred since the last ran.
	until time.Time
}

func (d *deferral) applies(evicting bool, now time.Time) bool {
	return (evicting || len(d.merging) > 0) && (d.until.IsZero() || now.Before(d.until))
}

// Defer puts back a run that Next gave, if it is a search that must wait, and reports whether it did.
// Evicting says that the eviction of a repair has been decided and not yet sent.
func (q *Queue) Defer(run *move.Run, evicting bool) bool {
	d := &q.deferral
	if !run.Key.Rank.Searches() {
		return false
	}
	if !d.applies(evicting, run.Started) {
		d.until = time.Time{}
		return false
	}
	for _, cause := range run.Causes {
		q.items.trigger(run.Key, delayed, cause)
	}
	q.items.byKey[run.Key].queued = run.Queued
	d.keys, d.until = append(d.keys, run.Key), move.Earliest(d.until, run.Started.Add(longestDeferral))
	return true
}

// Resume makes the deferred keys due once they need wait no longer. Until then it returns when to ask again at the latest.
func (q *Queue) Resume(evicting bool, now time.Time) time.Time {
	d := &q.deferral
	if len(d.keys) > 0 && d.applies(evicting, now) {
		return d.until
	}
	for _, key := range d.keys {
		q.work.Add(key)
	}
	d.keys = nil
	return time.Time{}
}
