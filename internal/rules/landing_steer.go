package rules

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
)

// maxSteered bounds the nodes that one move may taint.
const maxSteered = 64

// steeredLanding judges the landing as the scheduler would choose it unaided and,
// only if that would not help, with the pod's node tainted.
func steeredLanding(ctx *Context, c *Candidate) *move.Hold {
	if c.takesBack { // its node is the one place where it must not land, whatever it prefers
		c.steer = untainted(ctx, []string{c.Pod.Node})
		return judgeLanding(ctx, c)
	}
	hold := judgeLanding(ctx, c)
	if misled(hold, c) && ctx.Flags.Steer {
		hold = steer(ctx, c, hold)
	}
	if misled(hold, c) && c.Consolidates && ctx.Predictor.Packs(c.Pod.PodClass) {
		if c.Tie = true; judgeLanding(ctx, c) == nil {
			hold = nil
		} else {
			c.Tie = false
		}
	}
	switch {
	case hold == nil && len(c.steer)+len(ctx.Moves.SteeredNodes()) > 0:
		return overridden(ctx, c)
	case misled(hold, c):
		suggestSteering(ctx, c, hold)
	}
	return hold
}

// misled reports whether the scheduler has a choice, and would make it badly.
func misled(hold *move.Hold, c *Candidate) bool {
	return hold != nil && (hold.Reason == move.WouldNotHelp || hold.Reason == move.SchedulerSampling) &&
		c.Node != nil && c.Next != nil && c.Next.PinnedTo == ""
}

// steer tries the pod's own node, and then all that are being vacated with it.
func steer(ctx *Context, c *Candidate, unsteered *move.Hold) *move.Hold {
	all := untainted(ctx, append([]string{c.Pod.Node}, c.Vacating...))
	tries := [][]string{untainted(ctx, []string{c.Pod.Node})}
	if len(all) > len(tries[0]) && len(all) <= maxSteered {
		tries = append(tries, all)
	}
	hold := unsteered
	for _, c.steer = range tries {
		if len(c.steer) == 0 {
			continue
		}
		if hold = judgeLanding(ctx, c); hold == nil {
			return nil
		}
	}
	c.steer = nil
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

func suggestSteering(ctx *Context, c *Candidate, hold *move.Hold) {
	switch {
	case ctx.Flags.Steer || hold.Fix != "":
	case c.Consolidates:
		hold.Fix = "use --steer, or run a scheduler that packs and pass --scheduler-config"
	case c.Rank == move.HardRule && slices.Contains(c.Prediction.Winners, c.Node):
		hold.Fix = "cordon " + c.Pod.Node + ", or use --steer"
	}
}

// overridden holds a pod that the taints would push to a node that it likes less
// than the one that it would get without them.
func overridden(ctx *Context, c *Candidate) *move.Hold {
	defer ctx.Cluster.Try()()
	cluster.AssumeSteered(ctx.Cluster, false, ctx.Moves.SteeredNodes()...)
	unsteered := Candidate{Proposal: c.Proposal, Node: c.Node, surges: c.surges}
	_, prediction := predictFor(ctx, &unsteered, true)
	c.Finding.Work += unsteered.Finding.Work
	verdictOn := func(node *cluster.NodeState) *placement.Verdict {
		return &prediction.Nodes[slices.IndexFunc(prediction.Nodes, func(v placement.Verdict) bool { return v.Node == node })]
	}
	if first := prediction.Likely; first != nil && (slices.Contains(c.steer, first.Name) || slices.Contains(ctx.Moves.SteeredNodes(), first.Name)) {
		liked := verdictOn(first).Liking(c.Next)
		for _, node := range c.Prediction.Winners {
			for i, score := range verdictOn(node).Liking(c.Next) {
				if score.Score < liked[i].Score {
					return move.Holdf(move.WouldNotHelp, move.OnRoom,
						"it prefers %s to %s (%s), and steering never overrides that", first.Name, node.Name, score.Plugin)
				}
			}
		}
	}
	return nil
}

// SteeredNodes returns the nodes whose taint serves the candidate: those that it
// adds, and those among the ones it vacates that have one already.
func SteeredNodes(ctx *Context, c *Candidate) []string {
	nodes := slices.DeleteFunc(ctx.Moves.SteeredNodes(), func(node string) bool { return node != c.Pod.Node && !slices.Contains(c.Vacating, node) })
	if nodes = append(nodes, c.steer...); len(nodes) == 0 || c.Prediction.Likely == nil || c.Rank == move.CleanUp {
		return nil
	}
	slices.Sort(nodes)
	return nodes
}
