package strategies

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/policy"
)

// Lifetime replaces pods by age or state. A pod must pass every filter that is set.
type Lifetime struct {
	policy.Scope
	// MaxPodLifeTimeSeconds is the age, since creation, that a pod must exceed.
	MaxPodLifeTimeSeconds *int64 `json:"maxPodLifeTimeSeconds"`
	// States are phases, status reasons, and containers' waiting or terminated reasons.
	States []string `json:"states" alias:"podStatusPhases" enum:"Running,Pending,Succeeded,Failed,Unknown,NodeAffinity,NodeLost,Shutdown,UnexpectedAdmissionError,PodInitializing,ContainerCreating,ImagePullBackOff,CrashLoopBackOff,CreateContainerConfigError,ErrImagePull,CreateContainerError,InvalidImageName,OOMKilled,Error,Completed,DeadlineExceeded,Evicted,ContainerCannotRun,StartError"`
	// Conditions are filters of which a pod condition must meet one.
	Conditions []ConditionFilter `json:"conditions"`
	// ExitCodes are codes with which a container is terminated now.
	ExitCodes []int32 `json:"exitCodes" min:"-2147483648"`
	// OwnerKinds limits it by the kinds of a pod's owners.
	OwnerKinds policy.Filter `json:"ownerKinds"`
	// IncludingInitContainers extends states and exitCodes to init containers and sidecars.
	IncludingInitContainers bool `json:"includingInitContainers" harmless:"true"`
	// IncludingEphemeralContainers extends states to ephemeral containers.
	IncludingEphemeralContainers bool `json:"includingEphemeralContainers" harmless:"true"`
}

// ConditionFilter matches a pod condition that meets every field that is set.
type ConditionFilter struct {
	Type   corev1.PodConditionType `json:"type"`
	Status corev1.ConditionStatus  `json:"status" enum:"True,False,Unknown"`
	Reason string                  `json:"reason"`
	// MinTimeSinceLastTransitionSeconds is how long the condition must have held.
	MinTimeSinceLastTransitionSeconds *int64 `json:"minTimeSinceLastTransitionSeconds"`
}

// Check implements policy.Args.
func (s *Lifetime) Check(r *policy.Report) {
	if s.MaxPodLifeTimeSeconds == nil && len(s.States)+len(s.Conditions)+len(s.ExitCodes) == 0 {
		r.Refuse("maxPodLifeTimeSeconds", "no filter is set, so every pod would match", "set maxPodLifeTimeSeconds, states, conditions or exitCodes")
	}
	for i, c := range s.Conditions {
		if c == (ConditionFilter{}) {
			r.Refuse(fmt.Sprint("conditions.", i), "an empty condition would match every pod", "set its type, status, reason or minTimeSinceLastTransitionSeconds")
		}
	}
	r.Differs("PodLifeTime also reaches pods that are unscheduled or on a NotReady node.")
}
