package strategies

import "reseat.dev/reseat/internal/policy"

// Rebalance evens out load among the nodes that a pod could run on.
type Rebalance struct {
	policy.Scope
	// StartGap is the difference in load, in points, that starts a rebalance. Zero lets reseat choose.
	StartGap float64 `json:"startGap"`
	// StopGap is the difference at which it ends. Zero lets reseat choose.
	StopGap float64 `json:"stopGap"`
	// MetricsUtilization balances measured usage in place of requests.
	MetricsUtilization policy.MetricsUtilization `json:"metricsUtilization"`
	// SkipAutoscaledNodes leaves alone the nodes that an autoscaler consolidates.
	SkipAutoscaledNodes bool `json:"skipAutoscaledNodes"`
}

// Check implements policy.Args.
func (s *Rebalance) Check(r *policy.Report) {
	s.MetricsUtilization.Check(r)
	switch {
	case s.StartGap > 100:
		r.Refuse("startGap", "startGap is above 100 points", "use a gap such as 25")
	case s.StopGap > 0 && s.StopGap >= s.StartGap:
		r.Refuse("stopGap", "stopGap needs a startGap above it", "set both, such as startGap: 25 and stopGap: 5")
	}
	if r.Enabled("HighNodeUtilization") {
		r.Warn("", "Rebalance spreads pods and HighNodeUtilization packs them, so on nodes that both see each holds back the other", "keep one of them, or give their profiles different nodeSelectors")
	}
}
