package strategies

import (
	"fmt"
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

func prefersApart(t *cluster.PodClass) bool {
	return t.PrefersApart()
}

// preferences has, for each preferred term of a class, where the pods that it selects are.
type preferences []census

func (v *View) preferencesOf(t *cluster.PodClass) (p preferences) {
	for i := range t.Preferred {
		p = append(p, v.census(&t.Preferred[i], nil))
	}
	return p
}

// score weighs a node as the scheduler does. Preferred affinity counts too, so that mending one term never breaks a heavier one.
func (p preferences) score(pod *cluster.Pod, node *cluster.NodeState) (sum int) {
	for _, c := range p {
		count, _ := c.beside(pod, node)
		sum += count * int(c.term.Weight)
	}
	return sum
}

// broken returns an anti-affinity term that doesn't hold on the node, and a pod that breaks it.
func (p preferences) broken(pod *cluster.Pod, node *cluster.NodeState) (*cluster.Term, *cluster.Pod) {
	for _, c := range p {
		if _, other := c.beside(pod, node); other != nil && c.term.Weight < 0 {
			return c.term, other
		}
	}
	return nil, nil
}

// unwantedNeighbours proposes the pods that some node would suit better.
func (v *View) unwantedNeighbours(workload cluster.Key) (proposals []Proposal) {
	for class, residents := range v.byClass(workload, prefersApart) {
		p, matches := v.preferencesOf(class), v.NodeMatches(class.Rules)
		for _, resident := range residents {
			pod := resident.Pod
			term, other := p.broken(pod, resident.Node)
			if term == nil {
				continue
			}
			here := p.score(pod, resident.Node)
			// A node that lacks the topology label scores well, and is in no domain at all.
			helps := func(to *cluster.NodeState) bool {
				return v.Sees(to) && v.Topology(term.TopologyKey).Of(to) != cluster.NoDomain && p.score(pod, to) > here
			}
			if slices.ContainsFunc(v.Nodes(), func(to *cluster.NodeState) bool { return v.takes(matches, to) && helps(to) }) {
				proposals = append(proposals, Proposal{
					Pod: pod, Rank: move.SoftSpread, Severity: float64(-here), Leaves: term.TopologyKey, Helps: helps,
					Why: fmt.Sprintf("it would rather not share a %s with %s", term.TopologyKey, other),
				})
			}
		}
	}
	return proposals
}

// Guard implements Guard.
func (s *PodAntiAffinity) Guard(v *View, pod *cluster.Pod) Objection {
	if !s.IncludePreferred {
		return nil
	}
	type objector struct {
		weight   int
		topology *cluster.Topology
		domain   cluster.Domain
	}
	// These are the pods of other workloads that would rather not be beside this one.
	var others []objector
	for _, group := range v.Seeking(pod.PodClass) {
		for i := range group.Preferred {
			if term := &group.Preferred[i]; term.Weight < 0 && group.Owner != pod.Owner && v.Matches(term, pod.PodClass) {
				topology := v.Topology(term.TopologyKey)
				for _, resident := range group.Residents {
					if domain := topology.Of(resident.Node); domain != cluster.NoDomain && !resident.Pod.Terminating {
						others = append(others, objector{int(term.Weight), topology, domain})
					}
				}
			}
		}
	}
	if !prefersApart(pod.PodClass) && len(others) == 0 {
		return nil
	}
	p, from := v.preferencesOf(pod.PodClass), v.Node(pod.Node)
	annoyed := func(node *cluster.NodeState) (weight int) {
		for _, other := range others {
			if other.topology.Of(node) == other.domain {
				weight += other.weight
			}
		}
		return weight
	}
	here := p.score(pod, from) + annoyed(from)
	return func(to *cluster.NodeState) (string, move.Rank) {
		if p.score(pod, to)+annoyed(to) < here {
			return "that would go against a preferred pod anti-affinity", move.SoftSpread
		}
		return "", 0
	}
}
