package ratelimit

import (
	"iter"
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// The limits on moves in flight bound what one wrong prediction can cost.
const (
	// MaxInFlight is for the whole cluster, and so for any one namespace too.
	MaxInFlight = 20
	// maxPerNode is for each source, and for each landing.
	maxPerNode = 5
)

// InFlight returns the number of moves that have started and not ended.
func (l *Limiter) InFlight() int { return len(l.tickets) }

// Open reports whether the limit that a gate stands for has room for another move.
func (l *Limiter) Open(gate move.Gate) bool {
	return len(l.tickets) < gate.Max || l.through(gate) < gate.Max
}

// through counts the moves in flight that count against the gate's limit.
func (l *Limiter) through(gate move.Gate) (count int) {
	for _, t := range l.tickets {
		if gate.Landing && t.landings.HasNamed(gate.Subject.Name) || !gate.Landing && slices.Contains(t.subjects[:], gate.Subject) {
			count++
		}
	}
	return count
}

// InFlightLimit holds a move while too many that share its source, namespace or
// workload are in flight.
func (l *Limiter) InFlightLimit(r Request) *move.Hold {
	for _, limit := range append([]Cap{{Per: Node, Max: maxPerNode}}, r.Limits.InFlight...) {
		switch gate := (move.Gate{Subject: limit.Per.of(r.Pod), Max: limit.Max}); {
		case l.Open(gate):
		case limit.Setting == "":
			return move.Holdf(move.TooManyMoves, move.OnMoves, "%d moves from %s are in flight", l.through(gate), gate.Subject).Behind(gate)
		default:
			return move.Holdf(move.TooManyMoves, move.OnMoves, "%s has %d moves in flight, and %s is %d", gate.Subject, l.through(gate), limit.Setting, limit.Max).
				Fixf("raise %s", limit.Setting).Behind(gate)
		}
	}
	return nil
}

// LandingLimit holds a move while too many are bound for one of the nodes where it could land.
func (l *Limiter) LandingLimit(winners cluster.NodeSet) *move.Hold {
	if len(l.tickets) < maxPerNode {
		return nil
	}
	node, atLimit := winners.FirstIn(maxPerNode, l.landings()...)
	if !atLimit {
		return nil
	}
	gate := move.Gate{Subject: cluster.NodeKey(node), Landing: true, Max: maxPerNode}
	return move.Holdf(move.TooManyMoves, move.OnMoves, "%d moves to Node %s are in flight", l.through(gate), node).Behind(gate)
}

// NodesAtLandingLimit yields the nodes that too many moves are bound for.
func (l *Limiter) NodesAtLandingLimit(c *cluster.Cluster) iter.Seq[*cluster.NodeState] {
	return c.NodesIn(maxPerNode, l.landings()...)
}

func (l *Limiter) landings() []cluster.NodeSet {
	sets := make([]cluster.NodeSet, 0, len(l.tickets))
	for _, t := range l.tickets {
		sets = append(sets, t.landings)
	}
	return sets
}
