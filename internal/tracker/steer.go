package tracker

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/stability"
)

const (
	// schedulerLag lets a taint reach the scheduler, which has a watch of its own.
	schedulerLag = 250 * time.Millisecond
	// taintLinger spares a node two writes between one throttled move and the next.
	taintLinger = 2 * time.Second
	// taintTimeout is how long a move waits for its taints to show in the model.
	taintTimeout = 30 * time.Second
)

// SteeredNodes returns the nodes that this process has tainted, or is about to.
func (t *Tracker) SteeredNodes() []string {
	var nodes []string
	for key, w := range t.writes {
		if key.Kind == cluster.KindNode && w.applied() {
			nodes = append(nodes, key.Name)
		}
	}
	for _, m := range t.inFlight {
		if m.beforeEviction() {
			nodes = append(nodes, m.Steer...)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// taintsInForce asks for the move's taints, and reports whether the scheduler will have seen them all.
func (t *Tracker) taintsInForce(m *trackedMove, now time.Time, progress *Progress) bool {
	inForce := true
	for _, name := range m.Steer {
		node := t.cluster.Node(name)
		if node == nil {
			continue
		}
		switch w := t.writeOn(node.Key()); {
		case w.unanswered():
		case !w.applied() || w.last.Undo.Deadline.Before(m.Decided.Add(t.bindingTimeout(m))):
			// The taint may stay for a further move timeout, so that the next moves can share it.
			t.send(&move.Write{Action: move.Steer, Node: name, Undo: t.undoBy(now.Add(t.bindingTimeout(m) + t.config.MoveTimeout)), Move: m.Move}, progress)
		case !node.Steered() || node.Marks[cluster.MarkSteered] != w.last.Undo.String():
		case progress.waitsUntil(w.answeredAt.Add(schedulerLag), now):
		default:
			continue
		}
		inForce = false
	}
	return inForce
}

// needsTaint keeps a taint until every replacement that was predicted with it is
// bound, and never past its deadline.
func (t *Tracker) needsTaint(w *temporaryWrite, now time.Time, progress *Progress) bool {
	node, deadline := w.last.Node, w.last.Undo.Deadline
	needed := t.keepsEmpty(node, now, progress)
	for _, m := range t.inFlight {
		if slices.Contains(m.taintsAssumed, node) && t.awaitsBinding(m) && now.Before(deadline) {
			if needed = true; slices.Contains(m.Steer, node) {
				w.linger = taintLinger
			}
		}
	}
	if needed {
		progress.reviewAt(deadline)
	} else if w.linger > 0 {
		w.linger, w.undoNotBefore = 0, move.Earliest(now.Add(w.linger), deadline)
	}
	return needed
}

// steersStoppingPod reports whether a node's taint is for the replacement of an evicted pod
// whose owner makes that only once the pod is gone.
func (t *Tracker) steersStoppingPod(node string) bool {
	return slices.ContainsFunc(t.inFlight, func(m *trackedMove) bool {
		return m.podLeft() && m.Pod.ReusesName() && t.current(m.Pod) != nil && slices.Contains(m.Steer, node)
	})
}

// resumeSteering takes over the taints of a restored move whose replacement is not bound yet, or sets them again.
func (t *Tracker) resumeSteering(m *trackedMove, now time.Time, progress *Progress) {
	allowed := t.config.Steer && !t.consent.DryRun() && t.stability.Pause == stability.NotPaused
	if allowed && m.taintsAssumed == nil && len(m.Steer) > 0 && t.awaitsBinding(m) {
		m.taintsAssumed = m.Steer
		t.taintsInForce(m, now, progress)
	}
}
