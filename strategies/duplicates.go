package strategies

import "reseat.dev/reseat/internal/policy"

// Duplicates spreads the replicas of a workload that share a node.
type Duplicates struct {
	policy.Scope
	// ExcludeOwnerKinds leaves pods that have an owner of one of these kinds.
	ExcludeOwnerKinds []string `json:"excludeOwnerKinds"`
}

// Check implements policy.Args. Any kind may be named.
func (*Duplicates) Check(*policy.Report) {}
