package tracker

import (
	"maps"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/stability"
)

// EmptiedMemory is how long it is remembered that a node was emptied.
const EmptiedMemory = 24 * time.Hour

// EmptiedAt returns when a consolidation emptied the node, or zero if none has lately.
func (t *Tracker) EmptiedAt(node string) time.Time { return t.emptied[node].At }

// keepEmpty is for the start and the end of each move that empties a node.
func (t *Tracker) keepEmpty(m *trackedMove, now time.Time) {
	var emptied move.Emptied
	if m.Keep.EmptyFor > 0 && t.config.Steer {
		emptied.KeptUntil = now.Add(m.Keep.EmptyFor)
	}
	t.emptied[m.Keep.Node] = emptied
}

func (t *Tracker) keepsEmpty(node string, now time.Time, progress *Progress) bool {
	return !t.consent.DryRun() && t.stability.Pause != stability.Paused && progress.waitsUntil(t.emptied[node].KeptUntil, now)
}

func (t *Tracker) reviewEmptied(now time.Time, progress *Progress) {
	if len(t.emptied) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(t.emptied)) {
		emptied, node := t.emptied[name], t.cluster.Node(name)
		moving := emptied.At.IsZero() && slices.ContainsFunc(t.inFlight, func(m *trackedMove) bool { return m.Goal == move.Emptying(name) })
		switch {
		case node != nil && emptied.At.IsZero() && !moving && len(node.Pools) == 0:
			emptied.At, progress.Changed = now, true
			t.emptied[name] = emptied
		case node == nil, emptied.At.IsZero() && !moving && !t.Goals.anyActive(move.Emptying(name)), !emptied.At.IsZero() && now.Sub(emptied.At) >= EmptiedMemory:
			delete(t.emptied, name)
			continue
		}
		if !t.keepsEmpty(name, now, progress) {
			continue
		}
		if w := t.writeOn(cluster.NodeKey(name)); !w.unanswered() && (!w.applied() || w.last.Undo.Deadline.Before(emptied.KeptUntil)) {
			// The later deadline spares the node a write for each move.
			t.send(&move.Write{Action: move.Steer, Node: name, Undo: t.undoBy(emptied.KeptUntil.Add(t.config.MoveTimeout))}, progress)
		}
	}
}
