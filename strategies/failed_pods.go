package strategies

import "reseat.dev/reseat/internal/policy"

// FailedPods removes pods in phase Failed. A pod must pass every filter that is set.
type FailedPods struct {
	policy.Scope
	// MinPodLifetimeSeconds is the age, since creation, that a pod must have reached.
	MinPodLifetimeSeconds int64 `json:"minPodLifetimeSeconds"`
	// ExcludeOwnerKinds leaves pods that have an owner of one of these kinds.
	ExcludeOwnerKinds []string `json:"excludeOwnerKinds"`
	// Reasons are status reasons, and containers' waiting or terminated reasons.
	Reasons []string `json:"reasons"`
	// ExitCodes are codes with which a container terminated.
	ExitCodes []int32 `json:"exitCodes" min:"-2147483648"`
	// IncludingInitContainers extends reasons and exitCodes to init containers.
	IncludingInitContainers bool `json:"includingInitContainers" harmless:"true"`
}

// SetDefaults leaves a failed pod for people to look at until it is an hour old.
func (s *FailedPods) SetDefaults() { s.MinPodLifetimeSeconds = 3600 }

// Check implements policy.Args. Reasons are free text.
func (*FailedPods) Check(*policy.Report) {}
