package rules

import (
	"cmp"
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/search"
)

// manyWinners is the number of possible landings beyond which the other pods of a pool are
// all but sure to share some. Their optional moves then wait too, and are not each predicted.
const manyWinners = 100

// landingFree waits until the nodes where the replacement could land are ready for it:
// they have settled, and few other moves are bound for them.
func landingFree(ctx *Context, c *Candidate) *move.Hold {
	if c.Rank.Optional() {
		if hold := awaitSettling(ctx, c); hold != nil {
			return hold
		}
	}
	hold := ctx.Throttle.LandingLimit(c.Prediction.Landings)
	if hold == nil {
		return cmp.Or(awaitCanary(ctx, c), taintsFree(ctx, c), onePinAtATime(ctx, c))
	}
	if c.Finding.Landings = c.Prediction.Landings; c.Rank.Optional() && len(c.Prediction.Winners) > manyWinners {
		c.Finding.StandsFor = search.Pool
	}
	return hold
}

func awaitSettling(ctx *Context, c *Candidate) *move.Hold {
	for _, node := range c.Prediction.Winners {
		if why := ctx.Settling(node); why != "" {
			c.Finding.PoolWaits = len(c.Prediction.Winners) > manyWinners
			return move.Holdf(move.NodeSettling, move.OnSettled|move.OnNodes, "it could land on %s, which is settling: %s", node.Name, why)
		}
	}
	return nil
}

// taintsFree keeps a new taint off a node that a move in flight may be counting on.
func taintsFree(ctx *Context, c *Candidate) *move.Hold {
	if len(c.steer) == 0 || ctx.Mode != Live {
		return nil
	}
	for _, m := range ctx.Moves.InFlight() {
		if i := slices.IndexFunc(c.steer, m.Landings.HasNamed); i >= 0 && ctx.Moves.AwaitsBinding(m) {
			return move.Holdf(move.TooManyMoves, move.OnMoves, "the replacement of %s may be about to land on %s", m.Pod, c.steer[i])
		}
	}
	return nil
}

// knownToWait saves the prediction for a pod that landingFree would only tell to wait.
func knownToWait(ctx *Context, c *Candidate) *move.Hold {
	hold := stillWaits(ctx, c, search.ThisPod)
	if hold != nil {
		return hold
	}
	if c.Rank.Optional() {
		hold = stillWaits(ctx, c, search.Pool)
	}
	// Once the strategy can afford no more such predictions, every node that fits the pod counts as a landing.
	if hold == nil && c.needsPrediction() && !ctx.Search.MayPredictWaiting() {
		hold = fitsBusyNode(ctx, c)
	}
	c.Finding.PoolWaits = hold != nil
	return hold
}

// fitsBusyNode holds a pod that fits a node at its landing limit. The hold names no node, because
// the pod will wait with its pool for each such node in turn.
func fitsBusyNode(ctx *Context, c *Candidate) *move.Hold {
	next := ctx.Cluster.Replacement(c.Pod)
	node := ctx.Predictor.FirstFit(next, ctx.Throttle.NodesAtLandingLimit(ctx.Cluster))
	if node == nil {
		return nil
	}
	gate := ctx.Throttle.LandingLimit(cluster.NodeSetOf(node.Name)).Gate
	gate.Pool = next.Rules
	return move.Holdf(move.TooManyMoves, move.OnMoves, "%d moves are in flight to one of the nodes that it could run on", gate.Max).Behind(gate)
}

// stillWaits holds while any landing of the last prediction is at its limit. Watching only the one
// that held the pod would not do, because each move that frees one node takes a place on the next.
func stillWaits(ctx *Context, c *Candidate, e search.Equivalence) *move.Hold {
	landings, waits := ctx.Search.WaitsFor(c.Pod, e)
	if !waits {
		return nil
	}
	hold := ctx.Throttle.LandingLimit(ctx.Cluster.Renumbered(landings))
	if hold == nil {
		c.Finding.Outdated = append(c.Finding.Outdated, e)
	}
	return hold
}
