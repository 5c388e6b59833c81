package strategies

import "reseat.dev/reseat/internal/policy"

// NodeAffinityType is a kind of node affinity.
type NodeAffinityType string

// The kinds of node affinity.
const (
	RequiredAffinity  NodeAffinityType = "requiredDuringSchedulingIgnoredDuringExecution"
	PreferredAffinity NodeAffinityType = "preferredDuringSchedulingIgnoredDuringExecution"
)

// NodeAffinity moves pods whose node no longer meets their node affinity or
// selector, or that prefer another node.
type NodeAffinity struct {
	policy.Scope
	// NodeAffinityType lists the kinds of affinity to act on.
	NodeAffinityType []NodeAffinityType `json:"nodeAffinityType" harmless:"true" enum:"requiredDuringSchedulingIgnoredDuringExecution,preferredDuringSchedulingIgnoredDuringExecution"`
}

// Check implements policy.Args.
func (s *NodeAffinity) Check(r *policy.Report) {
	if len(s.NodeAffinityType) == 0 {
		r.Refuse("nodeAffinityType", "nodeAffinityType is missing", "set it to ["+string(RequiredAffinity)+"]")
	}
	r.Differs("Required node affinity also covers pods that have only a nodeSelector.")
}
