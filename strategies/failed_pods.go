package strategies

import (
	"cmp"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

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

// Rank implements Strategy.
func (*FailedPods) Rank() move.Rank { return move.CleanUp }

// Concerns implements Strategy.
func (*FailedPods) Concerns(_ *View, change move.Change) []move.Scope {
	if change.Is(move.PodCreated|move.PodState|move.PodEdited) && change.Pod().Phase == corev1.PodFailed {
		return ownWorkload(change)
	}
	return nil
}

// Suspects implements Screener.
func (*FailedPods) Suspects(v *View) iter.Seq[*cluster.Workload] {
	return v.Indexed(cluster.IndexFailed)
}

// Propose implements WorkloadStrategy.
func (s *FailedPods) Propose(v *View, workload cluster.Key) {
	v.offerEach(workload, func(pod *cluster.Pod) (Proposal, bool) {
		if !s.matches(pod) || !v.reached(pod.Created.Add(seconds(s.MinPodLifetimeSeconds))) {
			return Proposal{}, false
		}
		return Proposal{
			Rank: move.CleanUp, Severity: v.Now.Sub(pod.Created).Round(time.Second).Seconds(),
			Why: "it has failed: " + cmp.Or(pod.StatusReason(), "no reason given"),
		}, true
	})
}

func (s *FailedPods) matches(pod *cluster.Pod) bool {
	counted := containers{init: s.IncludingInitContainers}
	return pod.Phase == corev1.PodFailed && !pod.OwnedBy(s.ExcludeOwnerKinds...) &&
		(len(s.Reasons) == 0 || slices.Contains(s.Reasons, pod.StatusReason()) || counted.stoppedFor(pod, s.Reasons)) &&
		(len(s.ExitCodes) == 0 || counted.exitedWith(pod, s.ExitCodes))
}
