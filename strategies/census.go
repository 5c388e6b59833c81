package strategies

import (
	"cmp"
	"iter"
	"slices"

	"reseat.dev/reseat/internal/cluster"
)

// byClass groups a workload's bound, live pods by class, so that what replicas have in common is worked out once.
// It leaves out the classes for which keep is false. The next call overwrites the pods that it yields.
func (v *View) byClass(workload cluster.Key, keep func(*cluster.PodClass) bool) iter.Seq2[*cluster.PodClass, []cluster.Resident] {
	return func(yield func(*cluster.PodClass, []cluster.Resident) bool) {
		residents := v.appendResidents(v.spare.residents[:0], workload, keep)
		if v.spare.residents = residents; len(residents) == 0 {
			return
		}
		first := residents[0].Pod.PodClass
		if !slices.ContainsFunc(residents, func(r cluster.Resident) bool { return r.Pod.PodClass != first }) {
			yield(first, residents)
			return
		}
		groups := map[*cluster.PodClass][]cluster.Resident{}
		for _, resident := range residents {
			groups[resident.Pod.PodClass] = append(groups[resident.Pod.PodClass], resident)
		}
		for class, residents := range groups {
			if !yield(class, residents) {
				return
			}
		}
	}
}

func (v *View) appendResidents(residents []cluster.Resident, workload cluster.Key, keep func(*cluster.PodClass) bool) []cluster.Resident {
	var last *cluster.PodClass
	var kept bool
	pods := v.podsOf(workload)
	for i, pod := range pods {
		if pod.PodClass != last {
			last, kept = pod.PodClass, keep(pod.PodClass)
		}
		if !kept {
			continue
		}
		if node := v.host(pod); node != nil {
			residents = append(slices.Grow(residents, len(pods)-i), cluster.Resident{Pod: pod, Node: node})
		}
	}
	return residents
}

// census lists the pods that an affinity term matches, with the topology domain of each. It leaves out terminating
// pods.
type census struct {
	term     *cluster.Term
	topology *cluster.Topology
	// matches are sorted by domain.
	matches []match
}

type match struct {
	domain cluster.Domain
	pod    *cluster.Pod
}

// census finds the term's matches. If also is not nil, a pod's class must pass that too.
func (v *View) census(term *cluster.Term, also func(*cluster.PodClass) bool) census {
	return v.censusIn(nil, term, also)
}

// censusIn is census in the memory of an earlier one's matches.
func (v *View) censusIn(spare []match, term *cluster.Term, also func(*cluster.PodClass) bool) census {
	c := census{term: term, topology: v.Topology(term.TopologyKey), matches: spare[:0]}
	for group := range v.SelectTerm(term) {
		if also != nil && !also(group.PodClass) {
			continue
		}
		c.matches = slices.Grow(c.matches, len(group.Residents))
		for _, resident := range group.Residents {
			if domain := c.topology.Of(resident.Node); domain != cluster.NoDomain && !resident.Pod.Terminating {
				c.matches = append(c.matches, match{domain, resident.Pod})
			}
		}
	}
	slices.SortFunc(c.matches, func(a, b match) int { return cmp.Compare(a.domain, b.domain) })
	return c
}

// beside returns how many matches other than the pod share the node's domain,
// and one of them.
func (c census) beside(pod *cluster.Pod, node *cluster.NodeState) (count int, one *cluster.Pod) {
	domain := c.topology.Of(node)
	start, _ := slices.BinarySearchFunc(c.matches, domain, func(m match, domain cluster.Domain) int { return cmp.Compare(m.domain, domain) })
	for _, m := range c.matches[start:] {
		if m.domain != domain {
			break
		}
		if m.pod.UID != pod.UID {
			if count++; one == nil || m.pod.Name < one.Name {
				one = m.pod
			}
		}
	}
	return count, one
}
