package rules

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/strategies"
)

// fault says what is wrong with one landing, or nil.
type fault func(*cluster.NodeState) *landingFault

// landingFault is kept apart from a Hold because most are never reported.
type landingFault struct {
	reason move.Reason
	harm   string
}

var unhelpful = &landingFault{reason: move.WouldNotHelp}

func faultFinder(ctx *Context, c *Candidate) fault {
	objections := objections(ctx, c)
	return func(node *cluster.NodeState) *landingFault {
		switch {
		case c.Rank == move.CleanUp && !c.triesElsewhere:
			return nil
		case node == c.Node || c.Helps != nil && !c.Helps(node):
			return unhelpful
		}
		for _, objection := range objections {
			if harm, rank := objection(node); harm != "" && rank <= c.Rank {
				return &landingFault{move.Conflict, harm}
			}
		}
		if (c.Rank.Optional() || c.triesElsewhere) && !runsOn(ctx, c, node.Arch) {
			return &landingFault{move.OtherArchitecture, node.Arch}
		}
		return nil
	}
}

// objections asks every strategy that ranks as high as the move to guard its measure.
func objections(ctx *Context, c *Candidate) []strategies.Objection {
	if c.Rank == move.CleanUp {
		return nil
	}
	var objections []strategies.Objection
	for _, e := range ctx.Strategies {
		guard, guards := e.Strategy.(strategies.Guard)
		if !guards || e.Rank() > c.Rank || e.DryRun && ctx.Mode == Live || !e.Covers(c.Pod.Namespace, c.Pod.Labels) && e.Rank() < move.Packing {
			continue
		}
		// An objection may run out, so the timers that a guard asks for go with the candidate.
		if objection := guard.Guard(Observer{ctx.For(e), &c.Requests}.View(), c.Pod); objection != nil {
			objections = append(objections, objection)
		}
	}
	return objections
}

// everyNodeConflicts spots a move that would help somewhere, but harm something
// as important wherever it did. The scheduler's choice is then beside the point.
func everyNodeConflicts(ctx *Context, c *Candidate, fault fault) *move.Hold {
	var conflict *move.Hold
	matches := ctx.Cluster.NodeMatches(c.Pod.Rules)
	for _, node := range ctx.Cluster.Nodes() {
		if !node.Open() || !matches.Admits(node) {
			continue
		}
		switch found := fault(node); {
		case found == nil || found.reason == move.OtherArchitecture:
			return nil
		case found.reason == move.Conflict && conflict == nil:
			conflict = found.hold(c, node)
		}
	}
	c.Finding.Work += len(ctx.Cluster.Nodes())
	return conflict
}

// faultAmongWinners needs every winner to be right or, where the scheduler sees
// only a sample of the nodes, every winner of four samples in five.
func faultAmongWinners(ctx *Context, c *Candidate, fault fault) *move.Hold {
	var first *move.Hold
	faulty, faults := ctx.Cluster.NewNodeSet(), 0
	for _, node := range c.Prediction.Winners {
		found := fault(node)
		if found == nil {
			continue
		}
		if len(c.Prediction.Samples) == 0 || found.reason == move.OtherArchitecture {
			return found.hold(c, node)
		}
		if faults++; first == nil {
			first = found.hold(c, node)
		}
		faulty.Add(node.Index)
	}
	if first == nil || faults == len(c.Prediction.Winners) {
		return first
	}
	good := 0
	for _, sample := range c.Prediction.Samples {
		if _, spoilt := sample.FirstIn(1, faulty); !spoilt {
			good++
		}
	}
	if 5*good < 4*len(c.Prediction.Samples) {
		return move.Holdf(move.SchedulerSampling, move.OnRoom,
			"the scheduler scores only a sample of the nodes (percentageOfNodesToScore), and the move would help in %d of %d samples", good, len(c.Prediction.Samples)).
			Fixf("raise the scheduler's percentageOfNodesToScore and pass --scheduler-config")
	}
	if c.chancy = true; faulty.Has(c.Prediction.Likely.Index) {
		c.Prediction.Likely = c.Prediction.Winners[slices.IndexFunc(c.Prediction.Winners, func(node *cluster.NodeState) bool { return !faulty.Has(node.Index) })]
	}
	return nil
}

func (f *landingFault) hold(c *Candidate, node *cluster.NodeState) *move.Hold {
	switch {
	case f.reason == move.Conflict:
		return move.Holdf(f.reason, move.OnRoom, "a move to %s would help, but %s", node.Name, f.harm)
	case f.reason == move.OtherArchitecture:
		return move.Holdf(f.reason, move.OnRoom, "it could land on %s, which is %s, and nothing shows that its images run on that architecture", node.Name, f.harm).
			Fixf("if its images are multi-architecture, set allowOtherArchitectures: true in the policy; if not, give its pod template a nodeSelector")
	case c.Next != nil && c.Next.PinnedTo != "":
		return move.Holdf(f.reason, 0, "its owner's template names the node %s", node.Name).Fixf("remove nodeName from the template")
	case node == c.Node:
		return move.Holdf(f.reason, move.OnRoom, "the scheduler could send it back to %s", node.Name)
	}
	return move.Holdf(f.reason, move.OnRoom, "the scheduler could send it to %s, which is no better", node.Name)
}

// Drawbacks returns a function that says why a landing on a node would not do, or "".
func Drawbacks(ctx *Context, c *Candidate) func(*cluster.NodeState) string {
	fault := faultFinder(ctx, c)
	return func(node *cluster.NodeState) string {
		switch found := fault(node); {
		case found == nil:
			return ""
		case found.reason == move.OtherArchitecture:
			return "nothing shows that its images run on " + found.harm
		case found.harm != "":
			return found.harm
		}
		return "a move here would not help"
	}
}
