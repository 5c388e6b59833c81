package rules

import (
	"cmp"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
)

// pinsWork reports whether a pin can be counted on now.
func (e *Environment) pinsWork() bool { return e.Flags.Pin && e.Moves.PinObstacle(e.Now) == nil }

// pinnable reports whether the webhook would see the replacement in time, and its scheduler would heed a nomination.
func pinnable(ctx *Context, c *Candidate) bool {
	return c.Next != nil && c.Pod.Owner.Controller && !c.followsOldPod && !migrates(c.Pod) && method(ctx, c.Pod) != move.SoftEvict &&
		ctx.Predictor.HonoursNominations(c.Next)
}

// pin narrows the prediction to the best node that would do, and reports whether there is one.
func pin(ctx *Context, c *Candidate) bool {
	if !pinnable(ctx, c) {
		return false
	}
	if towardWouldDo(ctx, c) {
		c.Pinned, c.Prediction = true, placement.Nominated(ctx.Cluster, c.Toward)
		return true
	}
	_, all := predictFor(ctx, c, true)
	chosen := bestPin(ctx, c, &all)
	if chosen != nil {
		c.Pinned, c.Prediction = true, placement.Nominated(ctx.Cluster, chosen.Node)
	}
	return chosen != nil
}

// towardWouldDo spares scoring every node, if the pod has no preference that a pin to the strategy's own choice could overrule.
func towardWouldDo(ctx *Context, c *Candidate) bool {
	if c.Toward == nil || c.Toward == c.Node || c.surges || c.Next.HasPreferences() || c.Next.Rules.Dislikes(c.Toward.Node) || !wouldDo(ctx, c, faultFinder(ctx, c), c.Toward) {
		return false
	}
	reserved := ctx.Reserved()
	defer ctx.Cluster.Try()()
	ctx.Cluster.Put(c.Pod.Leaving())
	return ctx.Predictor.FitsDespite(reserved, c.Next, c.Toward)
}

// bestPin returns the node that the strategy has in mind if that would do, and else the one that scores best, or nil.
func bestPin(ctx *Context, c *Candidate, all *placement.Prediction) (best *placement.Verdict) {
	if all.Hold != nil {
		return nil
	}
	fault, favourite := faultFinder(ctx, c), all.VerdictOn(all.Likely)
	allowed := func(v *placement.Verdict) bool {
		overrules := v.Filter == "" && c.Only == "" && !c.takesBack && v.LikedLess(c.Next, favourite) != ""
		return v.Filter == "" && !v.Reserved && !overrules && wouldDo(ctx, c, fault, v.Node)
	}
	if c.Toward != nil && allowed(all.VerdictOn(c.Toward)) {
		return all.VerdictOn(c.Toward)
	}
	for i := range all.Nodes {
		if v := &all.Nodes[i]; allowed(v) {
			// An optional move waits for the best node, or it would overfill the next best meanwhile.
			if best = cmp.Or(best, v); c.Rank.Optional() || isFree(ctx, v.Node) {
				return v
			}
		}
	}
	return best
}

// wouldDo reports whether reseat could choose a node that the replacement fits on.
func wouldDo(ctx *Context, c *Candidate, fault fault, node *cluster.NodeState) bool {
	return fault(node) == nil && mustAvoid(ctx, c, node) == nil && ctx.Strategy.Profile.Evictor.TargetNodes.Matches(node.Labels) &&
		(node == c.Node || leavesDataBehind(ctx, c.Pod) == nil)
}

// mustAvoid returns why reseat would not choose a node for the replacement, however well it scores.
func mustAvoid(ctx *Context, c *Candidate, node *cluster.NodeState) *move.Hold {
	if hold := cmp.Or(ctx.Predictor.Unsafe(c.Next, node), stalledNode(ctx, c, node)); hold != nil {
		return hold
	}
	if c.Only == "" && !runsOn(ctx, c, node.Arch) {
		return (&landingFault{move.OtherArchitecture, node.Arch}).hold(c, node)
	}
	return nil
}

// isFree reports whether a move to the node could start now.
func isFree(ctx *Context, node *cluster.NodeState) bool {
	inFlight, allowed, onTrial := ctx.Moves.Canaries(node, ctx.Now)
	return (!onTrial || inFlight < allowed) && ctx.Settling(node) == "" && ctx.Throttle.LandingLimit(cluster.NodeSetOf(node.Name)) == nil
}

// refusalOfOnly says why the node that was asked for can't take the replacement, or returns nil.
func refusalOfOnly(ctx *Context, c *Candidate) *move.Hold {
	node := ctx.Cluster.Node(c.Only)
	if node == nil {
		return move.Holdf(move.NoRoom, move.OnRoom, "there is no node %q", c.Only).Fixf("correct the annotation %s", cluster.MarkMoveTo)
	}
	next, all := predictFor(ctx, c, true)
	if c.Next = next; all.Nodes == nil {
		return all.Hold
	}
	switch v := all.VerdictOn(node); {
	case v.Filter != "":
		return move.Holdf(move.NoRoom, move.OnRoom, "it does not fit on %s: %s: %s", node.Name, v.Filter, v.Reason)
	case v.Reserved:
		return move.Holdf(move.RoomReserved, move.OnRoom|move.OnMoves, "pods that are about to land may take its room on %s", node.Name)
	}
	if found := faultFinder(ctx, c)(node); found != nil {
		return found.hold(c, node)
	}
	return mustAvoid(ctx, c, node)
}

// onePinAtATime leaves no doubt about which of a workload's new pods is the one to pin.
func onePinAtATime(ctx *Context, c *Candidate) *move.Hold {
	if !ctx.Flags.Pin || ctx.Mode != Live {
		return nil
	}
	for _, m := range ctx.Moves.InFlight() {
		if (c.Pinned || m.Pinned) && m.Pod.Workload() == c.Pod.Workload() && c.Pod.Owner.Kind != cluster.KindStatefulSet && ctx.Moves.AwaitsBinding(m) {
			return move.Holdf(move.TooManyMoves, move.OnMoves, "the replacement of %s has yet to land, and only one of a workload's is pinned at a time", m.Pod)
		}
	}
	return nil
}
