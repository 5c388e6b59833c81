package planner

import (
	"maps"
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/strategies"
)

// listener is a strategies.Planner that refuses every proposal, and keeps those
// for one pod.
type listener struct {
	*run
	pod    *cluster.Pod
	wishes []strategies.Proposal
}

// wishesFor returns the strategy's proposals for a pod, whether or not the pod
// has opted in and is within its scope.
func (r *run) wishesFor(pod *cluster.Pod) []strategies.Proposal {
	l := &listener{run: r, pod: pod}
	view := r.view()
	view.Planner = l
	switch strategy := r.entry.Strategy.(type) {
	case strategies.WorkloadStrategy:
		strategy.Propose(view, pod.Workload())
	case strategies.ClusterStrategy:
		view.Effort = strategies.NewEffort()
		if underWay := r.real.efforts[r.entry.key(move.Everything)]; underWay != nil {
			maps.Copy(view.Effort.Sources, underWay.Sources)
			maps.Copy(view.Effort.Targets, underWay.Targets)
		}
		strategy.Balance(view)
	}
	return l.wishes
}

// Eligible implements strategies.Planner. Passing over other nodes' pods keeps
// the question cheap.
func (l *listener) Eligible(pod *cluster.Pod) bool {
	switch {
	case pod.Node != l.pod.Node && pod.Workload() != l.pod.Workload():
		return false
	case pod.Namespace == l.pod.Namespace:
		return pod == l.pod || !pod.Assumed && !pod.Terminating && l.inScope(pod)
	}
	return l.run.Eligible(pod)
}

// Offer implements strategies.Planner.
func (l *listener) Offer(proposal strategies.Proposal) strategies.Answer {
	if proposal.Pod == l.pod {
		l.wishes = append(l.wishes, proposal)
	}
	return strategies.Refused
}

// AllCould implements strategies.Planner. Where pods go together or not at all,
// what holds one of the others holds this pod too.
func (l *listener) AllCould(pods []*cluster.Pod, propose func(*cluster.Pod) strategies.Proposal) strategies.Answer {
	if !slices.Contains(pods, l.pod) {
		return strategies.Refused
	}
	proposal, trial := propose(l.pod), l.bystander(l.entry)
	if trial.AllCould(pods, propose) != strategies.Accepted && len(trial.held) > 0 && proposal.Wait == nil {
		held := trial.held[0]
		if proposal.Wait = &held.Hold; held.Pod != l.pod {
			held.Detail = "its node is emptied whole or not at all, and " + held.Pod.String() + " is held: " + held.Detail
		}
	}
	return l.Offer(proposal)
}
