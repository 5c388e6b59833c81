package strategies

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"reseat.dev/reseat/internal/policy"
)

// NodeTaints moves pods off a node that has a taint they do not tolerate.
type NodeTaints struct {
	policy.Scope
	// IncludePreferNoSchedule also acts on PreferNoSchedule taints.
	IncludePreferNoSchedule bool `json:"includePreferNoSchedule" harmless:"true"`
	// ExcludedTaints are ignored. Each is "key" or "key=value".
	ExcludedTaints []string `json:"excludedTaints"`
	// IncludedTaints, when present, are the only taints acted on; an empty list names none.
	IncludedTaints []string `json:"includedTaints" empty:"kept"`
}

// Check implements policy.Args.
func (s *NodeTaints) Check(r *policy.Report) {
	switch {
	case len(s.IncludedTaints) > 0 && len(s.ExcludedTaints) > 0:
		r.Refuse("includedTaints", "includedTaints and excludedTaints are both set", "keep one of them")
	case s.IncludedTaints != nil && len(s.IncludedTaints) == 0:
		r.Warn("includedTaints", "an empty includedTaints matches no taint, so nothing will move", "list the taints, or remove the key")
	}
	checkTaintPatterns(r, "excludedTaints", s.ExcludedTaints)
	checkTaintPatterns(r, "includedTaints", s.IncludedTaints)
	r.Differs("A cordon is not a drain: taints that Kubernetes, autoscalers and node agents set move pods only when includedTaints lists them.")
}

// checkTaintPatterns refuses a pattern that no taint can match, such as kubectl's key=value:Effect.
func checkTaintPatterns(r *policy.Report, field string, patterns []string) {
	for _, pattern := range patterns {
		key, value, _ := strings.Cut(pattern, "=")
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			r.Refuse(field, fmt.Sprintf("%q in %s can match no taint", pattern, field), "write key or key=value, with no effect and no wildcard")
		}
	}
}
