package strategies

import "reseat.dev/reseat/internal/policy"

// PodAffinity moves pods whose required affinity to other pods no longer holds.
type PodAffinity struct {
	policy.Scope
}

// Check implements policy.Args. A scope needs no further checks.
func (*PodAffinity) Check(*policy.Report) {}
