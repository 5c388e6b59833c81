package triggers

import (
	"cmp"
	"maps"
	"slices"

	"reseat.dev/reseat/internal/move"
)

// WaitBehind is Wait for a key that needs one of these gates to open, and no other
// news of the moves in flight.
func (w *Waiting) WaitBehind(key move.Key, on move.Wake, gates []move.Gate) {
	w.Wait(key, on&^move.OnMoves)
	entry := w.waits[key]
	for _, gate := range gates {
		if slices.Contains(entry.gates, gate) {
			continue // it keeps its place
		}
		if w.gates[gate] == nil {
			w.gates[gate] = &line{}
		}
		w.gates[gate].Push(key)
	}
	entry.gates = gates
}

// Admit lines up the first key behind each gate that is open. Waking them all would
// make a burst of n moves cost n² runs.
func (w *Waiting) Admit(open func(move.Gate) bool) {
	var admitted []move.Key
	for _, gate := range slices.SortedFunc(maps.Keys(w.gates), move.Gate.Compare) {
		behind := w.gates[gate]
		for behind.Len() > 0 && open(gate) {
			// A key that stopped waiting is left behind the gate, and skipped here.
			key := behind.Pop()
			if entry := w.waits[key]; entry != nil && slices.Contains(entry.gates, gate) {
				entry.gates, admitted = nil, append(admitted, key)
				break
			}
		}
		if behind.Len() == 0 {
			delete(w.gates, gate)
		}
	}
	slices.SortFunc(admitted, func(a, b move.Key) int { return cmp.Compare(w.waits[a].order, w.waits[b].order) })
	for _, key := range admitted {
		w.LineUp(key, nil)
	}
}
