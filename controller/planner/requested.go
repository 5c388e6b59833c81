package planner

import (
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

// noProfile stands in for the profile of a policy that has none.
var noProfile = policy.Profile{Name: "default", Evictor: policy.Evictor{Protect: policy.Protections{
	EmptyDir: true, HostPath: true, DaemonSetPods: true, SystemCriticalPods: true, BarePods: true, FailedBarePods: true,
}}}

// addRequested gives every profile the strategy that no policy has to enable.
func (p *Planner) addRequested() {
	add := func(profile *policy.Profile) {
		p.entries = append(p.entries, p.newEntry(strategies.Requested{}, move.Requested, profile))
	}
	for i := range p.policy.Profiles {
		add(&p.policy.Profiles[i])
	}
	if len(p.policy.Profiles) == 0 {
		add(&noProfile)
	}
}

// requestInScope answers a request that the policy's selectors rule out. Other
// strategies pass such a pod over in silence, but here somebody is waiting.
func (r *run) requestInScope(c *candidate) *move.Hold {
	if r.entry.name != move.Requested {
		return nil
	}
	if obstacle := r.exclusion(c.Pod); obstacle != nil {
		return move.Holdf(move.Protected, move.OnNodes, "%s", obstacle.Detail).Fixf("%s", obstacle.Fix)
	}
	return nil
}

func (p *Planner) requestWithdrawn(f *flight, pod *cluster.Pod) bool {
	return f.Strategy == move.Requested && !strategies.AskedToMove(pod, p.cluster.Node(pod.Node))
}
