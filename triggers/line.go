package triggers

import "reseat.dev/reseat/internal/move"

// line gives out keys by rank. Within a rank, those for one node or workload go
// before the wide ones, so that an event is not answered after a full pass. Otherwise
// it is first in, first out.
type line struct {
	lanes  [2 * (move.Load + 1)][]move.Key
	length int
}

func laneOf(key move.Key) int {
	if key.Scope.Narrow() || key.Scope.Node != "" {
		return 2 * int(key.Rank)
	}
	return 2*int(key.Rank) + 1
}

func (l *line) Len() int { return l.length }

func (l *line) Push(key move.Key) {
	lane := laneOf(key)
	l.lanes[lane] = append(l.lanes[lane], key)
	l.length++
}

func (l *line) Pop() move.Key {
	for lane, keys := range l.lanes {
		if len(keys) == 0 {
			continue
		}
		if l.lanes[lane] = keys[1:]; len(keys) == 1 {
			l.lanes[lane] = nil // so that the memory of a burst is freed
		}
		l.length--
		return keys[0]
	}
	return move.Key{}
}
