package strategies

import (
	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/policy"
)

// TopologySpread moves pods until their topology spread constraints hold.
type TopologySpread struct {
	policy.Scope
	// Constraints lists the kinds of constraint to act on.
	Constraints []corev1.UnsatisfiableConstraintAction `json:"constraints" enum:"DoNotSchedule,ScheduleAnyway"`
	// TopologyBalanceNodeFit is always in effect, since every move is predicted.
	TopologyBalanceNodeFit bool `json:"topologyBalanceNodeFit" harmless:"true"`
}

// SetDefaults acts on hard constraints only.
func (s *TopologySpread) SetDefaults() {
	s.Constraints = []corev1.UnsatisfiableConstraintAction{corev1.DoNotSchedule}
	s.TopologyBalanceNodeFit = true
}

// Check implements policy.Args.
func (s *TopologySpread) Check(r *policy.Report) {
	if !s.TopologyBalanceNodeFit {
		r.Warn("topologyBalanceNodeFit", "topologyBalanceNodeFit: false is ignored, and a pod with no room in a better domain stays",
			"to let a Pending pod summon a node, set evictWithoutRoom: true at the top level")
		s.TopologyBalanceNodeFit = true
	}
	r.Differs("Topology spread counts pods as the scheduler does: protected ones too, and with minDomains.")
}
