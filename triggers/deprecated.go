package triggers

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Waiting is the blocked and throttled keys, with no work queue around them.
//
// Deprecated: Queue has these states too.
type Waiting struct{ items items }

// NewWaiting returns an empty Waiting.
//
// Deprecated: Use NewQueue.
func NewWaiting() *Waiting { return &Waiting{newItems()} }

// Wait is Queue.Block with no gates.
func (w *Waiting) Wait(key move.Key, on move.Wake) { w.items.block(key, on, nil) }

// WaitBehind is Queue.Block.
func (w *Waiting) WaitBehind(key move.Key, on move.Wake, gates []move.Gate) {
	w.items.block(key, on, gates)
}

// Forget ends a key's wait.
func (w *Waiting) Forget(key move.Key) { w.items.endWait(key) }

// Queued makes a key stop waiting for the Frequent events.
func (w *Waiting) Queued(key move.Key) { w.items.ignoreFrequent(key) }

// On is Queue.WaitingFor.
func (w *Waiting) On(events move.Wake) []move.Key { return w.items.waitingFor(events) }

// Of is Queue.Of.
func (w *Waiting) Of(workload cluster.Key) []move.Key {
	return slices.Clone(w.items.byWorkload[workload])
}

// LineUp is Queue.Throttle.
func (w *Waiting) LineUp(key move.Key, cause *move.Cause) { w.items.throttle(key, cause) }

// InLine is Queue.Throttled.
func (w *Waiting) InLine() int { return w.items.inLine() }

// Admit lines up the first key behind each gate that is open.
func (w *Waiting) Admit(open func(move.Gate) bool) { w.items.admit(open) }

// NextTurn ends the wait of the first key in line, and returns it with the first
// cause that LineUp was given. Call it only if one is InLine.
func (w *Waiting) NextTurn() (move.Key, *move.Cause) { return w.items.nextTurn() }
