package strategies

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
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

// Rank implements Strategy.
func (*Lifetime) Rank() move.Rank { return move.CleanUp }

// Concerns implements Strategy.
func (s *Lifetime) Concerns(_ *View, change move.Change) []move.Scope {
	what := move.PodCreated | move.PodArrived | move.PodEdited
	if len(s.States)+len(s.Conditions)+len(s.ExitCodes) > 0 {
		what |= move.PodState | move.PodRestarted
	}
	if change.Is(what) && s.Covers(change.Pod().Namespace, change.Pod().Labels) {
		return ownWorkload(change)
	}
	return nil
}

// Propose implements WorkloadStrategy.
func (s *Lifetime) Propose(v *View, workload cluster.Key) {
	v.offerEach(workload, func(pod *cluster.Pod) (Proposal, bool) {
		if !s.matches(pod) || !s.Covers(pod.Namespace, pod.Labels) {
			return Proposal{}, false
		}
		if due, ok := s.due(pod); !ok || !v.reached(due) {
			return Proposal{}, false
		}
		age := v.Now.Sub(pod.Created).Truncate(time.Second)
		return Proposal{
			Rank: move.CleanUp, Severity: age.Seconds(), Why: fmt.Sprintf("it is %s and %s old", pod.Phase, age),
			// Growing old is expected of a replacement. Being picked out for its state while it is not Ready is not.
			Relapse: !pod.Ready && len(s.States)+len(s.Conditions)+len(s.ExitCodes) > 0,
		}, true
	})
}

// matches applies the filters that time doesn't change.
func (s *Lifetime) matches(pod *cluster.Pod) bool {
	if len(s.OwnerKinds.Include) > 0 && !pod.OwnedBy(s.OwnerKinds.Include...) || pod.OwnedBy(s.OwnerKinds.Exclude...) {
		return false
	}
	if len(s.ExitCodes) > 0 && !(containers{init: s.IncludingInitContainers}).exitedWith(pod, s.ExitCodes) {
		return false
	}
	return len(s.States) == 0 || slices.Contains(s.States, string(pod.Phase)) || slices.Contains(s.States, pod.StatusReason()) ||
		containers{init: s.IncludingInitContainers, ephemeral: s.IncludingEphemeralContainers}.stoppedFor(pod, s.States)
}

// due returns when the pod, as it is now, will meet the filters on time.
func (s *Lifetime) due(pod *cluster.Pod) (time.Time, bool) {
	var conditionDue time.Time
	for _, filter := range s.Conditions {
		for _, condition := range pod.Conditions {
			conditionDue = move.Earliest(conditionDue, filter.due(condition))
		}
	}
	if len(s.Conditions) > 0 && conditionDue.IsZero() {
		return time.Time{}, false
	}
	if s.MaxPodLifeTimeSeconds != nil {
		// The age, in whole seconds, must be above the limit.
		if ageDue := pod.Created.Add(seconds(*s.MaxPodLifeTimeSeconds) + time.Second); ageDue.After(conditionDue) {
			return ageDue, true
		}
	}
	return conditionDue, true
}

// due returns from when the condition meets the filter, or zero for never.
func (f *ConditionFilter) due(condition cluster.Condition) time.Time {
	state := condition.State()
	switch {
	case f.Type != "" && f.Type != state.Type, f.Status != "" && f.Status != state.Status, f.Reason != "" && f.Reason != state.Reason:
		return time.Time{}
	case f.MinTimeSinceLastTransitionSeconds == nil:
		return time.Unix(0, 0)
	case condition.Since().IsZero():
		return time.Time{}
	}
	return condition.Since().Add(seconds(*f.MinTimeSinceLastTransitionSeconds))
}
