package planner

import (
	"iter"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/strategies"
)

// sweep finds the workloads in a wide scope that a WorkloadStrategy has a proposal for, worst
// first. It predicts nothing, so it is cheap. Each workload then gets a short run of its own,
// which an urgent trigger can overtake.
func (s *Session) sweep(owner *rules.Strategy, scope move.Scope) Decision {
	strategy, _ := owner.Strategy.(strategies.WorkloadStrategy)
	probe := &probe{Observer: rules.Observer{Context: s.env.For(owner), Requests: &rules.Requests{}}}
	view := probe.ViewWith(probe)
	var found []strategies.Proposal
	decision := Decision{Timers: map[move.Key]time.Time{}}
	for workload := range s.workloadsIn(scope, view, strategy) {
		probe.first, probe.Again = nil, time.Time{}
		strategy.Propose(view, workload)
		if probe.first != nil {
			found = append(found, *probe.first)
		} else if !probe.Again.IsZero() {
			decision.Timers[owner.Key(move.Scope{Workload: workload})] = probe.Again
		}
	}
	slices.SortFunc(found, func(a, b strategies.Proposal) int { return view.Compare(&a, &b) })
	for i := range found {
		decision.Next = append(decision.Next, owner.Key(move.Scope{Workload: found[i].Pod.Workload()}))
	}
	return decision
}

// probe is a strategies.Planner that stops a strategy at its first proposal.
type probe struct {
	rules.Observer
	first *strategies.Proposal
}

// Offer implements strategies.Planner.
func (p *probe) Offer(proposal strategies.Proposal) strategies.Answer {
	if !p.Eligible(proposal.Pod) {
		return strategies.Refused
	}
	p.first = new(proposal)
	return strategies.Stop
}

// workloadsIn leaves out the namespaces that are off.
func (s *Session) workloadsIn(scope move.Scope, view *strategies.View, strategy strategies.WorkloadStrategy) iter.Seq[cluster.Key] {
	return func(yield func(cluster.Key) bool) {
		var namespace string
		var off bool
		visit := func(key cluster.Key) bool {
			if key.Namespace != namespace {
				namespace, off = key.Namespace, s.ModeOf(key.Namespace) == Off
			}
			return off || yield(key)
		}
		if scope.Node == "" {
			workloads := s.env.Cluster.Workloads(scope.Namespace)
			if scope.Namespace == "" {
				workloads = view.Suspects(strategy)
			}
			for workload := range workloads {
				if !visit(workload.Key) {
					return
				}
			}
		} else if node := s.env.Cluster.Node(scope.Node); node != nil {
			for i, pod := range node.Pods {
				seen := slices.ContainsFunc(node.Pods[:i], func(other *cluster.Pod) bool { return other.Workload() == pod.Workload() })
				if !seen && !visit(pod.Workload()) {
					return
				}
			}
		}
	}
}
