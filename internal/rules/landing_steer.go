package rules

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// maxSteered bounds the nodes that one move may taint.
const maxSteered = 64

// steer taints the winners that must be avoided. If that is not enough it adds the pod's
// own node, and then all that are being vacated with it.
func steer(ctx *Context, c *Candidate, unsteered *move.Hold) *move.Hold {
	hold := steerRound(ctx, c, unsteered)
	for _, nodes := range [][]string{{c.Pod.Node}, c.Vacating} {
		if hold == nil || hold.Reason != move.WouldNotHelp && hold.Reason != move.SchedulerSampling {
			break
		}
		if more := untainted(ctx, slices.Concat(c.steer, nodes)); len(more) > len(c.steer) && len(more) <= maxSteered {
			c.steer = more
			hold = steerRound(ctx, c, judgeLanding(ctx, c))
		}
	}
	if hold == nil {
		return nil
	}
	if c.steer = nil; avoidsNode(unsteered) && hold.Reason == move.WouldNotHelp {
		return unsteered // what is wrong with the best node says more than that the others are no better
	}
	return hold
}

func avoidsNode(hold *move.Hold) bool {
	return hold != nil && (hold.Reason == move.UnsafeNode || hold.Reason == move.NodeStalled || hold.Reason == move.OtherArchitecture)
}

// steerRound taints the winners that are unsafe, stalled or of another architecture, until none is left among them.
func steerRound(ctx *Context, c *Candidate, hold *move.Hold) *move.Hold {
	for avoidsNode(hold) {
		avoided := slices.Clone(c.steer)
		for _, node := range c.Prediction.Winners {
			if node != c.Node && mustAvoid(ctx, c, node) != nil {
				avoided = append(avoided, node.Name)
			}
		}
		if avoided = untainted(ctx, avoided); len(avoided) == len(c.steer) || len(avoided) > maxSteered {
			break
		}
		c.steer = avoided
		hold = judgeLanding(ctx, c)
	}
	return hold
}

// untainted returns those of the nodes that have no steer taint, sorted.
func untainted(ctx *Context, names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		node := ctx.Cluster.Node(name)
		return node == nil || node.Steered()
	})
}

// overridden holds a pod that the taints would push to a node that it likes less
// than the one that it would get without them.
func overridden(ctx *Context, c *Candidate) *move.Hold {
	defer ctx.Cluster.Try()()
	cluster.AssumeSteered(ctx.Cluster, false, ctx.Moves.SteeredNodes()...)
	unsteered := Candidate{Proposal: c.Proposal, Node: c.Node, surges: c.surges}
	_, prediction := predictFor(ctx, &unsteered, true)
	c.Finding.Work += unsteered.Finding.Work
	if first := prediction.Likely; first != nil && (slices.Contains(c.steer, first.Name) || slices.Contains(ctx.Moves.SteeredNodes(), first.Name)) {
		for _, node := range c.Prediction.Winners {
			if plugin := prediction.VerdictOn(node).LikedLess(c.Next, prediction.VerdictOn(first)); plugin != "" {
				return move.Holdf(move.WouldNotHelp, move.OnRoom, "it prefers %s to %s (%s), and steering never overrides that", first.Name, node.Name, plugin)
			}
		}
	}
	return nil
}

// SteeredNodes returns the nodes whose taint serves the candidate: those that it
// adds, and those among the ones it vacates that have one already.
func SteeredNodes(ctx *Context, c *Candidate) []string {
	nodes := slices.DeleteFunc(ctx.Moves.SteeredNodes(), func(node string) bool { return node != c.Pod.Node && !slices.Contains(c.Vacating, node) })
	if nodes = append(nodes, c.steer...); len(nodes) == 0 || c.Prediction.Likely == nil || c.Pinned || c.Rank == move.CleanUp && len(c.steer) == 0 && !c.triesElsewhere {
		return nil
	}
	slices.Sort(nodes)
	return nodes
}
