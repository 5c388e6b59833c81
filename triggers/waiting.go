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
	waits      map[move.Key]*wait
	byEvent    map[move.Wake]map[move.Key]struct{}
	byWorkload map[cluster.Key][]move.Key
	// turns are the keys that wait for the throttle. They are let out one at a
	// time, so workloads take turns and a new trigger never queues behind them all.
	turns line
	gates map[move.Gate]*line
	count uint64
}

type wait struct {
	on move.Wake
	// gates are those that the key has a place behind.
	gates []move.Gate
	// order keeps waking fair and repeatable.
	order uint64
	// cause is what put the key in line, if a trigger did.
	cause *move.Cause
}

// NewWaiting returns an empty Waiting.
func NewWaiting() *Waiting {
	return &Waiting{
		waits: map[move.Key]*wait{}, byEvent: map[move.Wake]map[move.Key]struct{}{}, byWorkload: map[cluster.Key][]move.Key{},
		gates: map[move.Gate]*line{},
	}
}

// Wait makes a key wait for these events only, and for any change to its workload.
func (w *Waiting) Wait(key move.Key, on move.Wake) {
	entry := w.waits[key]
	if entry == nil {
		w.count++
		entry = &wait{order: w.count}
		w.waits[key] = entry
		w.byWorkload[key.Scope.Workload] = append(w.byWorkload[key.Scope.Workload], key)
	}
	changed := entry.on ^ on
	for event := move.Wake(1); event != 0 && event <= changed; event <<= 1 {
		switch {
		case changed&event == 0:
		case on&event == 0:
			delete(w.byEvent[event], key)
		case w.byEvent[event] == nil:
			w.byEvent[event] = map[move.Key]struct{}{key: {}}
		default:
			w.byEvent[event][key] = struct{}{}
		}
	}
	if entry.on = on; changed&on&move.OnTurn != 0 {
		w.turns.Push(key)
	}
}

// Forget ends a key's wait.
func (w *Waiting) Forget(key move.Key) {
	if w.waits[key] == nil {
		return
	}
	w.Wait(key, 0)
	delete(w.waits, key)
	workload := key.Scope.Workload
	w.byWorkload[workload] = slices.DeleteFunc(w.byWorkload[workload], func(k move.Key) bool { return k == key })
	if len(w.byWorkload[workload]) == 0 {
		delete(w.byWorkload, workload)
	}
}

// Queued says that a key has been queued, perhaps for much later. It stops waiting
// for the changes that come all the time, and still waits for the others.
func (w *Waiting) Queued(key move.Key) {
	if entry := w.waits[key]; entry != nil {
		w.Wait(key, entry.on&^Frequent)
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

// Of returns the waiting keys of a workload. For the zero key, it returns those
// that look at the whole cluster.
func (w *Waiting) Of(workload cluster.Key) []move.Key { return slices.Clone(w.byWorkload[workload]) }

// LineUp makes a key wait for nothing but its turn. The cause may be nil.
func (w *Waiting) LineUp(key move.Key, cause *move.Cause) {
	w.Wait(key, move.OnTurn)
	w.waits[key].cause = cmp.Or(w.waits[key].cause, cause)
}

// InLine returns the number of keys that wait for the throttle.
func (w *Waiting) InLine() int { return len(w.byEvent[move.OnTurn]) }

// NextTurn ends the wait of the first key in line, and returns it with the cause
// that LineUp was given. Call it only if one is InLine.
func (w *Waiting) NextTurn() (move.Key, *move.Cause) {
	for {
		// A key that stopped waiting is left in the line, and skipped here.
		key := w.turns.Pop()
		if entry := w.waits[key]; entry != nil && entry.on&move.OnTurn != 0 {
			w.Forget(key)
			return key, entry.cause
		}
	}
}

// Frequent are the events that a busy cluster never stops sending.
const Frequent = move.OnPods | move.OnScheduling | move.OnUsage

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
