package strategies

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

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
func (s *LowUtilization) Concerns(_ *View, change move.Change) []move.Scope {
	return usageConcerns(s, change)
}

func (s *LowUtilization) usageNeed() (cluster.UsageNeed, bool) { return needOf(&s.MetricsUtilization) }

// NodeQuota returns the most that it may evict from one node per limitWindow, if
// there is such a limit.
func (s *LowUtilization) NodeQuota() *int { return s.EvictionLimits.Node }

// Balance implements ClusterStrategy.
func (s *LowUtilization) Balance(v *View) {
	nodes, low, high := s.bounds(v)
	under, over := classify(nodes, low, high)
	if s.UseDeviationThresholds && len(over) > 0 && slices.ContainsFunc(nodes, repelsPods) && !slices.ContainsFunc(under, func(n *cluster.NodeState) bool { return !repelsPods(n) }) {
		v.Note("LowNodeUtilization finds no under-used node that takes pods: tainted or cordoned nodes pull the mean down. Leave them out with the policy's nodeSelector")
	}
	v.meterFor(s).noteUnmeasured("LowNodeUtilization")
	if len(over) > 0 {
		o := overflow{v: v, high: high, ceiling: high.erring(most), targets: v.enlist(nodes, under, s.NumberOfNodes), samples: lastingSamples}
		o.drain(over, func(node *cluster.NodeState) float64 { return high.excess(node, nil, 0) })
	}
}

func classify(nodes []*cluster.NodeState, low, high bounds) (under, over []*cluster.NodeState) {
	for _, node := range nodes {
		if node.Open() && low.excess(node, nil, 0) == 0 {
			under = append(under, node)
		} else if node.Open() && high.excess(node, nil, 0) > 0 {
			over = append(over, node)
		}
	}
	return under, over
}

// repelsPods reports whether a pod with no toleration could not land on the node.
func repelsPods(node *cluster.NodeState) bool {
	return !node.Open() || slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule })
}

// WhyIdle implements Idler.
func (s *LowUtilization) WhyIdle(v *View) string {
	switch under, over := classify(s.bounds(v)); {
	case len(over) == 0:
		return "LowNodeUtilization finds no node above its targetThresholds."
	case len(under) <= s.NumberOfNodes:
		return fmt.Sprintf("LowNodeUtilization finds %d nodes over-used, and too few below all its thresholds: %d.", len(over), len(under))
	}
	return "LowNodeUtilization finds no movable pod of an over-used node that an under-used one could take within its targetThresholds."
}

// Guard implements Guard.
func (s *LowUtilization) Guard(v *View, pod *cluster.Pod) Objection {
	_, _, high := s.bounds(v)
	ceiling := high.erring(most)
	return func(to *cluster.NodeState) (string, move.Rank) {
		if v.Sees(to) && ceiling.breached(to, pod) {
			return "that node would be over LowNodeUtilization's targetThresholds", move.Load
		}
		return "", 0
	}
}

// bounds returns the nodes that the strategy weighs, and its two bounds on them.
func (s *LowUtilization) bounds(v *View) (nodes []*cluster.NodeState, low, high bounds) {
	m := v.meterFor(s)
	low, high = boundsOf(s.Thresholds).readBy(m), boundsOf(s.TargetThresholds).readBy(m)
	nodes = v.measurable(high)
	if s.UseDeviationThresholds {
		low, high = low.aroundMean(nodes, -1), high.aroundMean(nodes, 1)
	}
	return nodes, low.erring(most), high.erring(least)
}
