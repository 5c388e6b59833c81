package status

import (
	"cmp"
	"slices"
	"time"

	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/tracker"
)

// maxHoldingTriggers bounds the triggers shown that have led to holds alone.
const maxHoldingTriggers = 10

// Trigger is one entry of the timeline: a change, and what came of it.
type Trigger struct {
	// Text is the trigger as logs and records give it.
	Text string    `json:"text"`
	At   time.Time `json:"at"`
	// Moves are newest first.
	Moves []Move `json:"moves,omitempty"`
	// Held counts the pods that it would have moved, and that are still held.
	Held int `json:"held,omitempty"`
}

// Move is a move that has ended, is in flight, or that a dry run would make.
type Move struct {
	move.Record
	// Standing is zero once the outcome is final.
	tracker.Standing
	Rehearsed bool `json:"rehearsed,omitempty"`
}

// Timeline sorts moves, and counts of held pods, under their triggers. The
// trigger that last led to something comes first.
func Timeline(moves []Move, held map[move.Cause]int) []Trigger {
	type identity struct {
		text string
		at   int64
	}
	triggers := map[identity]*Trigger{}
	slices.SortStableFunc(moves, func(a, b Move) int { return b.Started.Compare(a.Started) })
	for i := range moves {
		id := identity{moves[i].Trigger, moves[i].Triggered.UnixNano()}
		if triggers[id] == nil {
			triggers[id] = &Trigger{Text: id.text, At: cmp.Or(moves[i].Triggered, moves[i].Started)}
		}
		triggers[id].Moves = append(triggers[id].Moves, moves[i])
	}

	moved := map[int64]bool{}
	for id := range triggers {
		moved[id.at] = true
	}
	var newest []move.Cause
	for cause, count := range held {
		if moved[cause.At.UnixNano()] {
			if trigger := triggers[identity{cause.String(), cause.At.UnixNano()}]; trigger != nil {
				trigger.Held += count
				continue
			}
		}
		newest = keepFirst(newest, cause, maxHoldingTriggers, func(a, b move.Cause) int { return b.At.Compare(a.At) })
	}
	timeline := make([]Trigger, 0, len(triggers)+len(newest))
	for _, trigger := range triggers {
		timeline = append(timeline, *trigger)
	}
	for _, cause := range newest {
		timeline = append(timeline, Trigger{Text: cause.String(), At: cause.At, Held: held[cause]})
	}
	slices.SortFunc(timeline, func(a, b Trigger) int { return cmp.Or(b.latest().Compare(a.latest()), cmp.Compare(a.Text, b.Text)) })
	return timeline
}

func (t *Trigger) latest() time.Time {
	if len(t.Moves) > 0 {
		return t.Moves[0].Started
	}
	return t.At
}

// keepFirst adds an item to a sorted list that keeps only its first n.
func keepFirst[T any](sorted []T, item T, n int, compare func(a, b T) int) []T {
	if len(sorted) == n && compare(item, sorted[n-1]) >= 0 {
		return sorted
	}
	at, _ := slices.BinarySearchFunc(sorted, item, compare)
	return slices.Insert(sorted[:min(len(sorted), n-1)], at, item)
}
