package triggers

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// state is what a work item is waiting for. A trigger only ever moves an item down this
// list, towards its run, and only a run or its deferral moves it back. docs/architecture.md draws this.
type state uint8

const (
	// blocked: its last run held a pod, and it waits for an event that may lift the hold.
	blocked state = iota
	// delayed: it has been triggered, and waits for the merge time or the rate limiter.
	delayed
	// throttled: it waits for its turn at the eviction throttle.
	throttled
	// active: it runs as soon as the loop gets to it.
	active
)

// maxCauses bounds the triggers that one run remembers.
const maxCauses = 16

// item is the queue's record of a key. A key that only has a timer needs none.
type item struct {
	state state
	// causes are the triggers that have set it a timer or made it active, oldest first, and queued is when the first came.
	causes []move.Cause
	queued time.Time
	// wait is nil unless its last run held a pod, or it is throttled.
	wait *wait
}

// wait is what an item is waiting for. It outlasts a run that has to wait again, so the item keeps its places.
type wait struct {
	on move.Wake
	// lines are the keys of byGate under which it has a place.
	lines []move.Gate
	// order numbers the waits as they begin, so that waking is fair and repeatable.
	order uint64
	// cause is what put the item in the throttle's line, if a trigger did.
	cause *move.Cause
}

// gateLine is the keys behind a gate.
type gateLine struct {
	line
	gate move.Gate
	// order is that of the wait that began the line.
	order uint64
}

// items has every work item, and finds those that an event wakes.
type items struct {
	byKey      map[move.Key]*item
	byEvent    map[move.Wake]map[move.Key]struct{}
	byWorkload map[cluster.Key][]move.Key
	// turns and byGate are lines. An item that leaves one is not removed, but skipped when it reaches the front.
	turns  line
	byGate map[move.Gate]*gateLine
	// pending counts the items that are not blocked, and waits the waits that have begun.
	pending int
	waits   uint64
}

func newItems() items {
	return items{
		byKey: map[move.Key]*item{}, byEvent: map[move.Wake]map[move.Key]struct{}{},
		byWorkload: map[cluster.Key][]move.Key{}, byGate: map[move.Gate]*gateLine{},
	}
}

// get returns a key's item, which it adds if need be.
func (s *items) get(key move.Key) *item {
	if s.byKey[key] == nil {
		s.byKey[key] = &item{}
	}
	return s.byKey[key]
}

// enter is the only place where an item's state changes.
func (s *items) enter(it *item, next state) {
	if it.state == blocked {
		s.pending++
	}
	if next == blocked {
		s.pending--
	}
	it.state = next
}

// trigger moves a key on to a state, unless it is further on already. It reports
// whether this is its first cause since its last run.
func (s *items) trigger(key move.Key, to state, cause move.Cause) (first bool) {
	it := s.get(key)
	s.enter(it, max(it.state, to))
	switch n := len(it.causes); {
	case n == 0:
		it.causes, it.queued = []move.Cause{cause}, time.Now()
		return true
	case n < maxCauses && it.causes[n-1] != cause:
		it.causes = append(it.causes, cause)
	}
	return false
}

// throttle makes a key wait for nothing but its turn. The cause may be nil.
func (s *items) throttle(key move.Key, cause *move.Cause) {
	w := s.await(key, move.OnTurn)
	w.cause = cmp.Or(w.cause, cause)
}

// block makes a key wait for these events, and for any change to its workload.
func (s *items) block(key move.Key, on move.Wake, gates []move.Gate) {
	if len(gates) == 0 {
		s.await(key, on)
		return
	}
	w := s.await(key, on&^move.OnMoves)
	lines := make([]move.Gate, 0, len(gates))
	for _, gate := range gates {
		id := gate.Line()
		if s.byGate[id] == nil {
			s.byGate[id] = &gateLine{order: w.order}
		}
		// A key that is in the line already keeps its place.
		if s.byGate[id].gate = gate; !slices.Contains(w.lines, id) && !slices.Contains(lines, id) {
			s.byGate[id].Push(key)
		}
		lines = append(lines, id)
	}
	w.lines = lines
}

// await replaces the events that a key waits for. With OnTurn among them, it is throttled.
func (s *items) await(key move.Key, on move.Wake) *wait {
	it := s.get(key)
	if it.wait == nil {
		s.waits++
		it.wait = &wait{order: s.waits}
		s.byWorkload[key.Scope.Workload] = append(s.byWorkload[key.Scope.Workload], key)
	}
	changed := it.wait.on ^ on
	for event := move.Wake(1); event != 0 && event <= changed; event <<= 1 {
		switch {
		case changed&event == 0:
		case on&event == 0:
			delete(s.byEvent[event], key)
		case s.byEvent[event] == nil:
			s.byEvent[event] = map[move.Key]struct{}{key: {}}
		default:
			s.byEvent[event][key] = struct{}{}
		}
	}
	if it.wait.on = on; on&move.OnTurn != 0 {
		s.enter(it, max(it.state, throttled))
	}
	if changed&on&move.OnTurn != 0 {
		s.turns.Push(key)
	}
	return it.wait
}

// ignoreFrequent is for a key that is about to run anyway. The events that never stop coming need not find it again.
func (s *items) ignoreFrequent(key move.Key) {
	if w := s.waitOf(key); w != nil {
		s.await(key, w.on&^Frequent)
	}
}

// endWait drops the item too, unless a trigger has queued it.
func (s *items) endWait(key move.Key) {
	it := s.byKey[key]
	if it == nil {
		return
	}
	if it.wait != nil {
		s.await(key, 0)
		it.wait = nil
		workload := key.Scope.Workload
		if s.byWorkload[workload] = slices.DeleteFunc(s.byWorkload[workload], func(k move.Key) bool { return k == key }); len(s.byWorkload[workload]) == 0 {
			delete(s.byWorkload, workload)
		}
	}
	switch {
	case len(it.causes) == 0:
		s.enter(it, blocked)
		delete(s.byKey, key)
	case it.state == throttled:
		s.enter(it, delayed)
	}
}

func (s *items) waitOf(key move.Key) *wait {
	if it := s.byKey[key]; it != nil {
		return it.wait
	}
	return nil
}

// inLine counts the keys with a place in the throttle's line. One that a trigger has made active keeps its place.
func (s *items) inLine() int { return len(s.byEvent[move.OnTurn]) }

// waitingFor returns the keys that any of the events wakes, longest waiting first.
func (s *items) waitingFor(events move.Wake) []move.Key {
	var keys []move.Key
	for event, waiting := range s.byEvent {
		if events&event != 0 {
			keys = slices.AppendSeq(keys, maps.Keys(waiting))
		}
	}
	slices.SortFunc(keys, s.longestWaitingFirst)
	return slices.Compact(keys)
}

func (s *items) longestWaitingFirst(a, b move.Key) int {
	return cmp.Compare(s.waitOf(a).order, s.waitOf(b).order)
}

// admit throttles the first key behind each gate that is open. Waking them all would
// make a burst of n moves cost n² runs.
func (s *items) admit(open func(move.Gate) bool) {
	if len(s.byGate) == 0 {
		return
	}
	var admitted []move.Key
	inOrder := func(a, b *gateLine) int { return cmp.Or(a.gate.Compare(b.gate), cmp.Compare(a.order, b.order)) }
	for _, behind := range slices.SortedFunc(maps.Values(s.byGate), inOrder) {
		id := behind.gate.Line()
		for behind.Len() > 0 && open(behind.gate) {
			key := behind.Pop()
			if w := s.waitOf(key); w != nil && slices.Contains(w.lines, id) {
				w.lines, admitted = nil, append(admitted, key)
				break
			}
		}
		if behind.Len() == 0 {
			delete(s.byGate, id)
		}
	}
	slices.SortFunc(admitted, s.longestWaitingFirst)
	for _, key := range admitted {
		s.throttle(key, nil)
	}
}

// nextTurn ends the wait of the first key in the throttle's line, and returns it with the
// cause that put it there, or nil. The line must not be empty.
func (s *items) nextTurn() (move.Key, *move.Cause) {
	for {
		key := s.turns.Pop()
		if w := s.waitOf(key); w != nil && w.on&move.OnTurn != 0 {
			s.endWait(key)
			return key, w.cause
		}
	}
}
