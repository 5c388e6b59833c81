package strategies

import (
	"cmp"
	"fmt"
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// OnlyThresholdingResources limits HighUtilization to pods that request a resource with a threshold.
const OnlyThresholdingResources = "OnlyThresholdingResources"

// HighUtilization empties under-used nodes, so that they can be removed.
type HighUtilization struct {
	policy.EvictableScope
	// Thresholds make a node under-used when every resource is at or below them.
	Thresholds policy.Thresholds `json:"thresholds"`
	// NumberOfNodes is the count of under-used nodes that must be exceeded.
	NumberOfNodes int `json:"numberOfNodes"`
	// EvictionModes narrows the pods that move.
	EvictionModes []string `json:"evictionModes" enum:"OnlyThresholdingResources"`
}

// Check implements policy.Args.
func (s *HighUtilization) Check(r *policy.Report) {
	if len(s.Thresholds) == 0 {
		r.Refuse("thresholds", "thresholds is missing", "set it, such as {cpu: 20, memory: 20}")
	}
	s.Thresholds.CheckMeasurable(r, "thresholds", "")
	r.Differs("HighNodeUtilization empties a node whole or not at all, and only with a packing scheduler (--scheduler-config) or --steer.")
}

// Rank implements Strategy.
func (*HighUtilization) Rank() move.Rank { return move.Load }

// Concerns implements Strategy.
func (*HighUtilization) Concerns(_ *View, change move.Change) []move.Scope {
	return loadConcerns(change)
}

// Balance implements ClusterStrategy. It empties one node at a time, and starts
// on a node only if every one of its pods could move.
func (s *HighUtilization) Balance(v *View) {
	low := boundsOf(s.Thresholds)
	sources := slices.DeleteFunc(v.measurable(low), func(node *cluster.NodeState) bool { return !node.Open() || low.excess(node, nil, 0) > 0 })
	if len(sources) <= s.NumberOfNodes {
		return
	}
	slices.SortStableFunc(sources, func(a, b *cluster.NodeState) int {
		return cmp.Or(falseFirst(v.Effort.Sources[b.Name], v.Effort.Sources[a.Name]), cmp.Compare(low.peak(a), low.peak(b)))
	})
	for _, source := range sources {
		pods := s.tenants(source, low)
		if len(pods) == 0 || low.excess(source, nil, 0) > 0 || slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return !v.Eligible(pod) }) {
			continue
		}
		propose := func(pod *cluster.Pod) Proposal { return s.proposal(v, pod, source, low) }
		switch v.AllCould(pods, propose) {
		case Refused:
			continue
		case Later, Stop:
			return
		case Accepted:
		}
		v.Effort.Sources[source.Name] = true
		for _, pod := range pods {
			if v.Offer(propose(pod)) != Accepted {
				return
			}
		}
		if slices.ContainsFunc(source.Pods, func(pod *cluster.Pod) bool { return pod.Terminating }) {
			return
		}
	}
}

// tenants returns the pods that must leave for the node to be empty, largest first.
func (s *HighUtilization) tenants(node *cluster.NodeState, low bounds) []*cluster.Pod {
	var pods []*cluster.Pod
	for _, pod := range node.Pods {
		counts := !slices.Contains(s.EvictionModes, OnlyThresholdingResources) ||
			slices.ContainsFunc(low, func(b bound) bool { return pod.Requests.Get(b.resource) > 0 })
		if counts && pod.Live() && !pod.Static && pod.Owner.Kind != cluster.KindDaemonSet {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(load(node, a, -1), load(node, b, -1)), cmp.Compare(a.UID, b.UID))
	})
	return pods
}

func (*HighUtilization) proposal(v *View, pod *cluster.Pod, source *cluster.NodeState, low bounds) Proposal {
	return Proposal{
		Pod: pod, Rank: move.Load, Why: fmt.Sprintf("its node is being emptied, with only %s", low.describe(source)),
		Helps: func(to *cluster.NodeState) bool {
			return to.Open() && v.Sees(to) && low.measures(to) && low.peak(to) > low.peak(source)-tolerance
		},
	}
}
