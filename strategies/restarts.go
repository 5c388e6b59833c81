package strategies

import "reseat.dev/reseat/internal/policy"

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
