package strategies

import "reseat.dev/reseat/internal/policy"

// PodAntiAffinity moves pods whose required anti-affinity another pod breaks.
type PodAntiAffinity struct {
	policy.Scope
}

// Check implements policy.Args.
func (*PodAntiAffinity) Check(r *policy.Report) {
	r.Differs("Anti-affinity is judged as the scheduler judges it, against pods outside the strategy's scope too.")
}
