package strategies

import "reseat.dev/reseat/internal/policy"

// LowUtilization moves pods from over-used nodes to under-used ones.
type LowUtilization struct {
	policy.EvictableScope
	// Thresholds make a node under-used when every resource is at or below them.
	Thresholds policy.Thresholds `json:"thresholds"`
	// TargetThresholds make a node over-used when any resource is above them.
	TargetThresholds policy.Thresholds `json:"targetThresholds"`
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
