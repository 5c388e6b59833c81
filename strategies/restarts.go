package strategies

import (
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// Restarts replaces pods whose containers keep restarting.
type Restarts struct {
	policy.Scope
	// PodRestartThreshold is the sum of restarts at which a pod is replaced.
	PodRestartThreshold int32 `json:"podRestartThreshold" min:"1"`
	// IncludingInitContainers also counts init containers and sidecars.
	IncludingInitContainers bool `json:"includingInitContainers" harmless:"true"`
	// States, when set, limits it to pods in one of these states.
	States []string `json:"states" enum:"Running,CrashLoopBackOff"`
}

// Check implements policy.Args.
func (s *Restarts) Check(r *policy.Report) {
	if s.PodRestartThreshold == 0 {
		r.Refuse("podRestartThreshold", "podRestartThreshold is missing", "set it to 1 or more")
	}
}

// Rank implements Strategy.
func (*Restarts) Rank() move.Rank { return move.CleanUp }

// Concerns implements Strategy.
func (s *Restarts) Concerns(_ *View, change move.Change) []move.Scope {
	if change.Is(move.PodCreated|move.PodRestarted|move.PodState|move.PodEdited) && s.restarts(change.Pod()) >= s.PodRestartThreshold {
		return ownWorkload(change)
	}
	return nil
}

// Suspects implements Screener.
func (*Restarts) Suspects(v *View) iter.Seq[*cluster.Workload] {
	return v.Indexed(cluster.IndexRestarted)
}

// Propose implements WorkloadStrategy.
func (s *Restarts) Propose(v *View, workload cluster.Key) {
	v.offerEach(workload, func(pod *cluster.Pod) (Proposal, bool) {
		restarts := s.restarts(pod)
		if restarts < s.PodRestartThreshold || !s.inState(pod) {
			return Proposal{}, false
		}
		return Proposal{
			Rank: move.CleanUp, Severity: float64(restarts), Relapse: true,
			Why: fmt.Sprintf("it has restarted %d times", restarts),
		}, true
	})
}

func (s *Restarts) restarts(pod *cluster.Pod) int32 {
	if s.IncludingInitContainers {
		return pod.AllRestarts()
	}
	return pod.Restarts
}

func (s *Restarts) inState(pod *cluster.Pod) bool {
	return len(s.States) == 0 || pod.Phase == corev1.PodRunning && slices.Contains(s.States, string(pod.Phase)) ||
		containers{init: s.IncludingInitContainers}.stoppedFor(pod, s.States)
}
