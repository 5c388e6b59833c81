package strategies

import "reseat.dev/reseat/internal/policy"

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
