package strategies

import (
	"fmt"
	"iter"
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// PodAffinity moves pods whose required affinity to other pods no longer holds.
type PodAffinity struct {
	policy.Scope
}

// Check implements policy.Args. A scope needs no further checks.
func (*PodAffinity) Check(*policy.Report) {}

// Rank implements Strategy.
func (*PodAffinity) Rank() move.Rank { return move.HardRule }

func hasAffinity(t *cluster.PodClass) bool { return len(t.Affinity) > 0 }

// Concerns implements Strategy.
func (*PodAffinity) Concerns(v *View, change move.Change) []move.Scope {
	switch {
	case change.Is(move.PodLayout | move.NodeRelabelled | move.NodeAdded):
		return v.neighbours(change, hasAffinity)
	case change.Is(move.NodeRemoved), change.Is(move.NamespaceEdited) && change.Old != nil:
		return everything
	}
	return nil
}

// Suspects implements Screener.
func (*PodAffinity) Suspects(v *View) iter.Seq[*cluster.Workload] {
	return v.Indexed(cluster.IndexAffinity)
}

// Propose implements WorkloadStrategy.
func (*PodAffinity) Propose(v *View, workload cluster.Key) {
	v.offerAll(func() []Proposal {
		var proposals []Proposal
		for class, residents := range v.byClass(workload, hasAffinity) {
			needs := v.needsOf(class)
			for _, resident := range residents {
				pod := resident.Pod
				if term := needs.unmet(pod, resident.Node); term != nil {
					proposals = append(proposals, Proposal{
						Pod: pod, Rank: move.HardRule, Leaves: term.TopologyKey,
						Why: fmt.Sprintf("it must share a %s with a pod that has %s", term.TopologyKey, term.Selector),
						// The scheduler would still be drawn to a pod that is terminating.
						Helps: func(to *cluster.NodeState) bool { return needs.unmet(pod, to) == nil },
						Wait:  needs.unlanded(),
					})
				}
			}
		}
		return proposals
	})
}

// needs has, for each term of a class's required affinity, where the pods that it asks for are.
type needs struct {
	byTerm []census
	// matchesItself says that the class matches its own terms, so the scheduler lets its first pod go anywhere.
	matchesItself bool
}

// needsOf counts as the scheduler does: a pod counts for a term only if it matches all the other terms too.
func (v *View) needsOf(t *cluster.PodClass) needs {
	matchesAll := func(other *cluster.PodClass) bool {
		return !slices.ContainsFunc(t.Affinity, func(term cluster.Term) bool { return !v.Matches(&term, other) })
	}
	n := needs{matchesItself: matchesAll(t)}
	for i := range t.Affinity {
		n.byTerm = append(n.byTerm, v.census(&t.Affinity[i], matchesAll))
	}
	return n
}

// unmet returns a term that would not hold for the pod on that node, or nil.
func (n needs) unmet(pod *cluster.Pod, node *cluster.NodeState) *cluster.Term {
	for _, c := range n.byTerm {
		if count, _ := c.beside(pod, node); count == 0 && (!n.matchesItself || len(c.matches) > 1) {
			return c.term
		}
	}
	return nil
}

// unlanded holds a move while the pod that it would follow is only assumed on its new node. Until that pod is
// bound, the scheduler would not put this one beside it.
func (n needs) unlanded() *move.Hold {
	if slices.ContainsFunc(n.byTerm[0].matches, func(m match) bool { return m.pod.Assumed && !m.pod.Ready }) {
		return move.Holdf(move.RoomReserved, move.OnMoves, "a pod that it must be near is being moved, and has yet to land")
	}
	return nil
}

// Dependant returns a pod whose required affinity only this pod meets, or nil.
func Dependant(c *cluster.Cluster, pod *cluster.Pod) *cluster.Pod {
	v := &View{Cluster: c}
	node := c.Node(pod.Node)
	for _, group := range c.Seeking(pod.PodClass) {
		if !hasAffinity(group.PodClass) || node == nil {
			continue
		}
		needs := v.needsOf(group.PodClass)
		for _, other := range group.Residents {
			if other.Pod == pod || other.Pod.Terminating || other.Node.Node == nil {
				continue
			}
			for _, census := range needs.byTerm {
				if count, sole := census.beside(other.Pod, other.Node); count == 1 && sole == pod {
					return other.Pod
				}
			}
		}
	}
	return nil
}
