package planner

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

const (
	// taintEcho lets a taint reach the scheduler, which has a watch of its own.
	taintEcho = 250 * time.Millisecond
	// taintLinger spares a node two writes between one throttled move and the next.
	taintLinger = 2 * time.Second
	// taintPatience is how long a move waits for its taints to show.
	taintPatience = 30 * time.Second
)

func nodeKey(name string) cluster.Key { return cluster.Key{Kind: cluster.KindNode, Name: name} }

// ownTaints returns the nodes that this process has tainted, or is about to.
func (p *Planner) ownTaints() []string {
	var nodes []string
	for key, t := range p.temporaries {
		if key.Kind == cluster.KindNode && t.ours() {
			nodes = append(nodes, key.Name)
		}
	}
	for _, f := range p.flights {
		if f.evicted.IsZero() {
			nodes = append(nodes, f.Steer...)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// assumeTaints shows the steer taints as they will be once the writes have landed.
func (s *Session) assumeTaints() {
	for key, t := range s.temporaries {
		if key.Kind == cluster.KindNode && t.going() {
			s.showTaints([]string{key.Name}, false)
		}
	}
	s.showTaints(s.ownTaints(), true)
}

func (s *Session) showTaints(nodes []string, steered bool) {
	for _, name := range nodes {
		if node := s.cluster.Node(name); node != nil && node.Steered() != steered {
			s.cluster.Put(node.AsSteered(steered))
		}
	}
}

// steering returns the nodes whose taint serves the candidate: those that it
// adds, and those among the ones it vacates that have one already.
func (r *run) steering(c *candidate) []string {
	nodes := slices.DeleteFunc(r.ownTaints(), func(node string) bool { return node != c.Pod.Node && !slices.Contains(c.Vacating, node) })
	if nodes = append(nodes, c.steer...); len(nodes) == 0 || c.prediction.Likely == nil || c.Rank == move.CleanUp {
		return nil
	}
	slices.Sort(nodes)
	return nodes
}

// awaitTaints asks for the move's taints, and reports whether they are all in force.
func (p *Planner) awaitTaints(f *flight, now time.Time, progress *Progress) bool {
	inForce := true
	for _, name := range f.Steer {
		node := p.cluster.Node(name)
		if node == nil {
			continue
		}
		switch t := p.temporary(nodeKey(name)); {
		case t.busy:
		case !t.ours() || t.write.Undo.Deadline.Before(f.Decided.Add(p.config.MoveTimeout)):
			// Twice a move's time lets the moves that follow share one write.
			p.send(&move.Write{Action: move.Steer, Node: name, Undo: p.undoBy(now.Add(2 * p.config.MoveTimeout)), Move: f.Move}, progress)
		case !node.Steered() || node.Marks[cluster.MarkSteered] != t.write.Undo.String():
		case now.Before(t.answered.Add(taintEcho)):
			progress.Next = move.Earliest(progress.Next, t.answered.Add(taintEcho))
		default:
			continue
		}
		inForce = false
	}
	return inForce
}

// needsTaint keeps a taint until every replacement that was predicted with it is
// bound, and never past its deadline.
func (p *Planner) needsTaint(t *temporary, now time.Time, progress *Progress) bool {
	node, deadline := t.write.Node, t.write.Undo.Deadline
	needed := false
	for _, f := range p.flights {
		if slices.Contains(f.counted, node) && p.awaitsBinding(f) && now.Before(deadline) {
			needed, t.lingers = true, t.lingers || slices.Contains(f.Steer, node)
		}
	}
	if needed {
		progress.Next = move.Earliest(progress.Next, deadline)
	} else if t.lingers {
		t.lingers, t.notBefore = false, move.Earliest(now.Add(taintLinger), deadline)
	}
	return needed
}
