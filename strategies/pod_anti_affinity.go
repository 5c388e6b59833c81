package strategies

import (
	"fmt"
	"iter"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// PodAntiAffinity moves pods whose required anti-affinity another pod breaks.
type PodAntiAffinity struct {
	policy.Scope
	// IncludePreferred also parts the pods that would rather be apart, as optional moves.
	IncludePreferred bool `json:"includePreferred" harmless:"true"`
}

// Check implements policy.Args.
func (*PodAntiAffinity) Check(r *policy.Report) {
	r.Differs("Anti-affinity is judged as the scheduler judges it, against pods outside the strategy's scope too.")
}

// Rank implements Strategy.
func (*PodAntiAffinity) Rank() move.Rank { return move.HardRule }

// Concerns implements Strategy.
func (s *PodAntiAffinity) Concerns(v *View, change move.Change) []move.Scope {
	switch {
	case s.IncludePreferred && change.Is(move.NodeOpened|move.NodeEased|move.NodeRelabelled):
		return everything
	case s.IncludePreferred && change.Is(move.PodLayout):
		return v.neighbours(change, func(t *cluster.PodClass) bool { return len(t.AntiAffinity) > 0 || prefersApart(t) })
	case change.Is(move.PodArrived | move.PodEdited | move.NodeRelabelled | move.NodeAdded):
		return v.neighbours(change, func(t *cluster.PodClass) bool { return len(t.AntiAffinity) > 0 })
	case change.Is(move.NamespaceEdited) && change.Old != nil:
		return everything // a term may select namespaces by their labels
	}
	return nil
}

// Suspects implements Screener.
func (s *PodAntiAffinity) Suspects(v *View) iter.Seq[*cluster.Workload] {
	if s.IncludePreferred {
		return v.Indexed(cluster.IndexAnyAntiAffinity)
	}
	return v.Indexed(cluster.IndexAntiAffinity)
}

// Propose implements WorkloadStrategy.
func (s *PodAntiAffinity) Propose(v *View, workload cluster.Key) {
	v.offerAll(func() []Proposal {
		var proposals []Proposal
		if s.IncludePreferred {
			proposals = v.unwantedNeighbours(workload)
		}
		for class, residents := range v.byClass(workload, func(t *cluster.PodClass) bool { return len(t.AntiAffinity) > 0 }) {
			for i := range class.AntiAffinity {
				term := &class.AntiAffinity[i]
				avoided := v.censusIn(v.spare.matches, term, nil)
				v.spare.matches = avoided.matches
				for _, resident := range residents {
					if count, other := avoided.beside(resident.Pod, resident.Node); count > 0 {
						proposals = append(proposals, Proposal{
							Pod: resident.Pod, Rank: move.HardRule, Severity: float64(count), Leaves: term.TopologyKey,
							Why: fmt.Sprintf("it must not share a %s with %s", term.TopologyKey, other),
						})
					}
				}
			}
		}
		return proposals
	})
}
