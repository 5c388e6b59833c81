package triggers

import (
	"cmp"
	"maps"
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Waiting remembers the keys whose last run held a pod, and what may lift each
// hold. A key is woken once, and waits again if its next run holds again.
type Waiting struct {
	waits      map[move.Key]wait
	byEvent    map[move.Wake]map[move.Key]struct{}
	byWorkload map[cluster.Key][]move.Key
	// turns are the keys that wait for the throttle, so that workloads take turns.
	turns line
	count uint64
}

type wait struct {
	on move.Wake
	// order keeps waking fair and repeatable.
	order uint64
}

// NewWaiting returns an empty Waiting.
func NewWaiting() *Waiting {
	return &Waiting{
		waits: map[move.Key]wait{}, byEvent: map[move.Wake]map[move.Key]struct{}{}, byWorkload: map[cluster.Key][]move.Key{},
	}
}

// Wait makes a key wait for some events, and for any change to its workload.
func (w *Waiting) Wait(key move.Key, on move.Wake) {
	inLine := w.waits[key].on&move.OnTurn != 0
	w.Forget(key)
	w.count++
	w.waits[key] = wait{on, w.count}
	w.byWorkload[key.Scope.Workload] = append(w.byWorkload[key.Scope.Workload], key)
	for event := move.Wake(1); event != 0 && event <= on; event <<= 1 {
		if on&event == 0 {
			continue
		}
		if w.byEvent[event] == nil {
			w.byEvent[event] = map[move.Key]struct{}{}
		}
		w.byEvent[event][key] = struct{}{}
	}
	if on&move.OnTurn != 0 && !inLine {
		w.turns.Push(key)
	}
}

// Forget ends a key's wait.
func (w *Waiting) Forget(key move.Key) {
	if _, ok := w.waits[key]; !ok {
		return
	}
	delete(w.waits, key)
	for _, keys := range w.byEvent {
		delete(keys, key)
	}
	workload := key.Scope.Workload
	w.byWorkload[workload] = slices.DeleteFunc(w.byWorkload[workload], func(k move.Key) bool { return k == key })
	if len(w.byWorkload[workload]) == 0 {
		delete(w.byWorkload, workload)
	}
}

// On returns the keys that wait for any of the events, longest waiting first.
func (w *Waiting) On(events move.Wake) []move.Key {
	var keys []move.Key
	for event, waiting := range w.byEvent {
		if events&event != 0 {
			keys = slices.AppendSeq(keys, maps.Keys(waiting))
		}
	}
	slices.SortFunc(keys, func(a, b move.Key) int { return cmp.Compare(w.waits[a].order, w.waits[b].order) })
	return slices.Compact(keys)
}

// Of returns the waiting keys that may hold a pod of the workload: its own, and
// those that look at the whole cluster.
func (w *Waiting) Of(workload cluster.Key) []move.Key {
	return slices.Concat(w.byWorkload[workload], w.byWorkload[cluster.Key{}])
}

// LineUp makes the keys that wait for these events wait for their turn instead.
func (w *Waiting) LineUp(events move.Wake) {
	for _, key := range w.On(events) {
		w.Wait(key, w.waits[key].on&^events|move.OnTurn)
	}
}

// InLine reports whether any key waits for the throttle.
func (w *Waiting) InLine() bool { return len(w.byEvent[move.OnTurn]) > 0 }

// NextTurn ends the wait of the first key in line. Call it only if InLine.
func (w *Waiting) NextTurn() move.Key {
	for w.turns.Len() > 0 {
		// A key that stopped waiting is left in the line, and skipped here.
		if key := w.turns.Pop(); w.waits[key].on&move.OnTurn != 0 {
			w.Forget(key)
			return key
		}
	}
	return move.Key{}
}

// Events returns the events that a change amounts to.
func Events(change move.Change) move.Wake {
	var events move.Wake
	for _, row := range [...]struct {
		what move.What
		wake move.Wake
	}{
		{move.NodeLayout | move.NodeMarked, move.OnNodes},
		{move.PodLayout, move.OnPods},
		{move.SchedulingEdited, move.OnScheduling},
		{move.BudgetEdited, move.OnBudget},
		{move.UsageMeasured, move.OnUsage},
	} {
		if change.Is(row.what) {
			events |= row.wake
		}
	}
	return events
}
