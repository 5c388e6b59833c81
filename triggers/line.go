package triggers

import "reseat.dev/reseat/internal/move"

// line gives out keys by rank, and within a rank in the order they came.
type line struct {
	byRank [move.Load + 1][]move.Key
	length int
}

func (l *line) Len() int { return l.length }

func (l *line) Push(key move.Key) {
	l.byRank[key.Rank] = append(l.byRank[key.Rank], key)
	l.length++
}

func (l *line) Pop() move.Key {
	for rank, keys := range l.byRank {
		if len(keys) == 0 {
			continue
		}
		if l.byRank[rank] = keys[1:]; len(keys) == 1 {
			l.byRank[rank] = nil // a burst's memory is not kept
		}
		l.length--
		return keys[0]
	}
	return move.Key{}
}
