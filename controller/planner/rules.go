package planner

import (
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/strategies"
)

// rule is one condition that every move must meet.
type rule struct {
	name  string
	check func(*run, *candidate) *move.Hold
	// pacing rules say when a pod may move, not whether.
	pacing bool
}

// rules run in this order, and the first hold is the one reported. Lasting
// reasons come before passing ones, and prediction, which is dear, comes late.
var rules = []rule{
	{name: "not protected", check: both((*run).requestInScope, (*run).protection)},
	{name: "its workload is steady", check: (*run).steady},
	{name: "not on back-off", check: (*run).backoff},
	{name: "the cluster is calm", check: (*run).calmCluster, pacing: true},
	{name: "within its window", check: (*run).window},
	{name: "the strategy is ready", check: both(func(_ *run, c *candidate) *move.Hold { return c.Wait }, (*run).justFilled)},
	{name: "it can surge, if it asks to", check: (*run).surgeable},
	{name: "its workload can spare it", check: (*run).spare, pacing: true},
	{name: "the API would allow it", check: (*run).evictable},
	{name: "the throttle allows it", check: both((*run).oneNodeAtATime, (*run).throttle), pacing: true},
	{name: "the move will help", check: (*run).landing},
	{name: "its landing is free", check: both((*run).landingFree, (*run).taintsFree), pacing: true},
}

func both(first, second func(*run, *candidate) *move.Hold) func(*run, *candidate) *move.Hold {
	return func(r *run, c *candidate) *move.Hold {
		if hold := first(r, c); hold != nil {
			return hold
		}
		return second(r, c)
	}
}

// candidate is a proposal, with what the rules have worked out about it.
type candidate struct {
	strategies.Proposal
	// node is nil for a pod that is unscheduled, or whose node is gone.
	node     *cluster.NodeState
	replicas cluster.Replicas
	// next and prediction are set by the landing rule, if it had to predict.
	next       *cluster.PodClass
	prediction placement.Prediction
	// surges says that the replacement would start first. steer are the nodes that
	// must gain a taint for the move to help, and tie says that it goes on a tie.
	surges bool
	steer  []string
	tie    bool
}

func (r *run) candidate(proposal strategies.Proposal) *candidate {
	pod := proposal.Pod
	return &candidate{Proposal: proposal, node: r.cluster.Node(pod.Node), replicas: r.replicas(pod.Workload()), surges: r.wantsSurge(pod)}
}

func (r *run) check(c *candidate, paced bool) *move.Hold {
	for _, rule := range rules {
		if rule.pacing && !paced {
			continue
		}
		if hold := rule.check(r, c); hold != nil {
			return hold
		}
	}
	return nil
}

// replaced reports whether the pod's owner will make another.
func (c *candidate) replaced() bool {
	return !c.Pod.Finished() && !c.Pod.Bare() && (c.Pod.Owner.Kind != cluster.KindDaemonSet || c.Rank == move.CleanUp)
}

func (c *candidate) to() string {
	if c.prediction.Likely == nil {
		return ""
	}
	return c.prediction.Likely.Name
}

func (c *candidate) winners() []string {
	names := make([]string, len(c.prediction.Winners))
	for i, node := range c.prediction.Winners {
		names[i] = node.Name
	}
	return names
}
