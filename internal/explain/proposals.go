package explain

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/internal/tracker"
	"reseat.dev/reseat/strategies"
)

// collector is a strategies.Planner that refuses every proposal, and keeps those for one pod.
type collector struct {
	rules.Observer
	goals     *tracker.Goals
	pod       *cluster.Pod
	proposals []strategies.Proposal
}

// proposalsFor returns the strategy's proposals for a pod, whether or not the pod
// has opted in and is within its scope.
func (s *Scratch) proposalsFor(ctx *rules.Context, pod *cluster.Pod) []strategies.Proposal {
	c := &collector{Observer: rules.Observer{Context: ctx, Requests: &rules.Requests{}}, pod: pod}
	view := c.ViewWith(c)
	switch strategy := ctx.Strategy.Strategy.(type) {
	case strategies.WorkloadStrategy:
		strategy.Propose(view, pod.Workload())
	case strategies.ClusterStrategy:
		view.Effort, c.goals = s.Effort(ctx.Strategy)
		view.Goals = c
		strategy.Balance(view)
	}
	return c.proposals
}

// Eligible implements strategies.Planner. Passing over other nodes' pods keeps
// the question cheap.
func (c *collector) Eligible(pod *cluster.Pod) bool {
	switch {
	case pod.Node != c.pod.Node && pod.Workload() != c.pod.Workload():
		return false
	case pod.Namespace == c.pod.Namespace:
		return pod == c.pod || !pod.Assumed && !pod.Terminating && c.InScope(pod)
	}
	return c.Observer.Eligible(pod)
}

// Offer implements strategies.Planner.
func (c *collector) Offer(proposal strategies.Proposal) strategies.Answer {
	if proposal.Pod == c.pod {
		c.proposals = append(c.proposals, proposal)
	}
	return strategies.Refused
}

// Adopt implements strategies.Goals. Where pods move together or not at all,
// whatever holds one of the others holds this pod too.
func (c *collector) Adopt(goals ...strategies.Goal) (strategies.Answer, move.Goal) {
	i := slices.IndexFunc(goals, func(goal strategies.Goal) bool { return slices.Contains(goal.Pods, c.pod) })
	if i < 0 {
		return strategies.Refused, goals[0].Goal
	}
	proposal, check := goals[i].Propose(c.pod), rules.CheckGoals(c.Context, goals...)
	if check.Hold != nil && proposal.Wait == nil {
		if proposal.Wait = new(*check.Hold); check.Last.Pod != c.pod {
			proposal.Wait.Detail = "the pods of its goal move all or not at all, and " + check.Last.Pod.String() + " is held: " + check.Hold.Detail
		}
	}
	return c.Offer(proposal), check.Goal
}

// Pursue implements strategies.Goals.
func (c *collector) Pursue(goal strategies.Goal) strategies.Answer {
	answer, _ := c.Adopt(goal)
	return answer
}

// Active implements strategies.Goals.
func (c *collector) Active(goal move.Goal) bool { return c.goals.Active(c.Strategy.Owner(), goal) }

// Begun implements strategies.Goals.
func (c *collector) Begun() bool { return c.goals.Begun(c.Strategy.Owner()) }

// Rooms implements strategies.Goals.
func (*collector) Rooms() []move.Keep { return nil }

// Drop implements strategies.Goals.
func (*collector) Drop(move.Goal, string) {}

// Yield implements strategies.Goals.
func (*collector) Yield() {}
