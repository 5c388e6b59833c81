package strategies

import (
	"cmp"
	"fmt"
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// LowUtilization moves pods from over-used nodes to under-used ones.
type LowUtilization struct {
	policy.EvictableScope
	// Thresholds make a node under-used when every resource is at or below them.
	Thresholds policy.Thresholds `json:"thresholds"`
	// TargetThresholds make a node over-used when any resource is above them.
	TargetThresholds policy.Thresholds `json:"targetThresholds" harmless:"true"`
	// UseDeviationThresholds reads both as distances from the mean.
	UseDeviationThresholds bool `json:"useDeviationThresholds"`
	// NumberOfNodes is the count of under-used nodes that must be exceeded.
	NumberOfNodes int `json:"numberOfNodes"`
	// EvictionLimits caps this strategy's evictions per limitWindow.
	EvictionLimits struct {
		// Node is the cap for each source node.
		Node *int `json:"node"`
	} `json:"evictionLimits"`
	// MetricsUtilization uses measured usage in place of requests.
	MetricsUtilization policy.MetricsUtilization `json:"metricsUtilization"`
}

// Check implements policy.Args.
func (s *LowUtilization) Check(r *policy.Report) {
	s.MetricsUtilization.Check(r)
	switch {
	case len(s.Thresholds) == 0:
		r.Refuse("thresholds", "thresholds is missing", "set it, such as {cpu: 20, memory: 20}, or use Rebalance, which needs none")
	case len(s.TargetThresholds) == 0:
		r.Refuse("targetThresholds", "targetThresholds is missing", "set it, such as {cpu: 50, memory: 50}")
	default:
		policy.CheckPairs(r, "thresholds", s.Thresholds, "targetThresholds", s.TargetThresholds, !s.UseDeviationThresholds)
		s.Thresholds.CheckMeasurable(r, "thresholds", s.MetricsUtilization.Source)
	}
	if s.UseDeviationThresholds {
		policy.CheckDeviations(r, "useDeviationThresholds", s.Thresholds, s.TargetThresholds)
	}
	if r.Enabled("HighNodeUtilization") {
		r.Warn("", "LowNodeUtilization fills the under-used nodes that HighNodeUtilization empties, so on nodes that both see each holds back the other", "keep one of them, or give their profiles different nodeSelectors")
	}
	r.Differs("LowNodeUtilization places each pod, and never fills a node past its targetThresholds.")
}

// Rank implements Strategy.
func (*LowUtilization) Rank() move.Rank { return move.Load }

// Concerns implements Strategy.
func (*LowUtilization) Concerns(_ *View, change move.Change) []move.Scope {
	return loadConcerns(change)
}

// NodeQuota returns the most that it may evict from one node per limitWindow, if
// there is such a limit.
func (s *LowUtilization) NodeQuota() *int { return s.EvictionLimits.Node }

// Balance implements ClusterStrategy.
func (s *LowUtilization) Balance(v *View) {
	nodes, low, high := s.bounds(v)
	var under, over []*cluster.NodeState
	for _, node := range nodes {
		if node.Open() && low.excess(node, nil, 0) == 0 {
			under = append(under, node)
		} else if node.Open() && high.excess(node, nil, 0) > 0 {
			over = append(over, node)
		}
	}
	if len(under) > s.NumberOfNodes && len(over) > 0 {
		for _, node := range under {
			v.Effort.Targets[node.Name] = true
		}
	}
	// A node that was under-used when this began is filled up to the target.
	targets := slices.DeleteFunc(nodes, func(node *cluster.NodeState) bool { return !v.Effort.Targets[node.Name] || !node.Open() })
	if len(targets) == 0 {
		return
	}
	worstFirst := func() []*cluster.NodeState {
		slices.SortStableFunc(over, func(a, b *cluster.NodeState) int { return cmp.Compare(high.excess(b, nil, 0), high.excess(a, nil, 0)) })
		slices.SortStableFunc(targets, func(a, b *cluster.NodeState) int { return cmp.Compare(high.peak(a), high.peak(b)) })
		return over
	}
	v.relieve(worstFirst, func(source *cluster.NodeState, _ bool) []Proposal { return s.propose(v, source, targets, high) })
}

func (*LowUtilization) propose(v *View, source *cluster.NodeState, targets []*cluster.NodeState, high bounds) []Proposal {
	var proposals []Proposal
	for _, pod := range source.Pods {
		relief := high.excess(source, nil, 0) - high.excess(source, pod, -1)
		if !pod.Live() || relief <= 0 || !v.Eligible(pod) {
			continue
		}
		hasRoom := func(to *cluster.NodeState) bool {
			return to.Open() && v.Sees(to) && high.measures(to) && high.excess(to, pod, 1) == 0
		}
		admission := v.Admission(pod.Rules)
		at := slices.IndexFunc(targets, func(to *cluster.NodeState) bool { return admission.Admits(to) && hasRoom(to) })
		if at < 0 {
			continue
		}
		proposals = append(proposals, Proposal{
			Pod: pod, Rank: move.Load, Severity: relief, Toward: targets[at], Helps: hasRoom,
			Why: fmt.Sprintf("its node is over its target, with %s", high.describe(source)),
		})
	}
	return proposals
}

// Guard implements Guard.
func (s *LowUtilization) Guard(v *View, pod *cluster.Pod) Objection {
	_, _, high := s.bounds(v)
	return func(to *cluster.NodeState) (string, move.Rank) {
		if v.Sees(to) && high.measures(to) && high.excess(to, pod, 1) > high.excess(to, pod, 0) {
			return "that node would be over LowNodeUtilization's targetThresholds", move.Load
		}
		return "", 0
	}
}

// bounds returns the nodes that the strategy weighs, and its two bounds on them.
func (s *LowUtilization) bounds(v *View) (nodes []*cluster.NodeState, low, high bounds) {
	low, high = boundsOf(s.Thresholds), boundsOf(s.TargetThresholds)
	nodes = v.measurable(high)
	if s.UseDeviationThresholds {
		return nodes, low.aroundMean(nodes, -1), high.aroundMean(nodes, 1)
	}
	return nodes, low, high
}
