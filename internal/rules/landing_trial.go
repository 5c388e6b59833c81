package rules

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// stalledNode holds every move that could land on a node where a replacement is stuck or has crashed.
func stalledNode(ctx *Context, c *Candidate, landings ...*cluster.NodeState) *move.Hold {
	for _, stall := range ctx.Moves.Stalls(ctx.Now) {
		if stall.Pod != c.Pod.String() && slices.Contains(landings, ctx.Cluster.Node(stall.Node)) {
			return move.Holdf(move.NodeStalled, move.OnMoves|move.OnCalm|move.OnRoom,
				"it could land on %s, where the replacement %s %s", stall.Node, stall.Pod, stall.Trouble).
				Till(stall.Until).Fixf("mend or cordon %s, or run: reseat resume", stall.Node)
		}
	}
	return nil
}

// awaitCanary holds a move while a node where it could land has all the pods in flight that it is trusted with.
func awaitCanary(ctx *Context, c *Candidate) *move.Hold {
	if ctx.Mode != Live {
		return nil
	}
	var full *cluster.NodeState
	otherHasRoom := false
	for _, node := range c.Prediction.Winners {
		switch inFlight, allowed, onTrial := ctx.Moves.Canaries(node, ctx.Now); {
		case !onTrial:
		case inFlight < allowed:
			otherHasRoom = true
		case full == nil || node == c.Prediction.Likely:
			full = node
		}
	}
	// Nodes that join together all tie. Waiting for whichever has a canary would try them one after another.
	if full == nil || otherHasRoom && full != c.Prediction.Likely {
		return nil
	}
	c.Finding.PoolWaits = len(c.Prediction.Winners) > manyWinners
	return move.Holdf(move.TooManyMoves, move.OnMoves, "it could land on %s, which has just opened and must first show that it can start the pods on their way there", full.Name)
}
