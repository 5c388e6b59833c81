package strategies

import (
	"iter"

	"reseat.dev/reseat/internal/cluster"
)

// byTemplate yields a workload's bound, live pods by template, for the templates
// that keep takes. What replicas have in common is then worked out once.
func (v *View) byTemplate(workload cluster.Key, keep func(*cluster.Template) bool) iter.Seq2[*cluster.Template, []cluster.Resident] {
	return func(yield func(*cluster.Template, []cluster.Resident) bool) {
		var groups map[*cluster.Template][]cluster.Resident
		var passed *cluster.Template
		for _, pod := range v.podsOf(workload) {
			if pod.Template == passed {
				continue
			}
			if groups[pod.Template] == nil && !keep(pod.Template) {
				passed = pod.Template
				continue
			}
			if groups == nil {
				groups = map[*cluster.Template][]cluster.Resident{}
			}
			if node := v.host(pod); node != nil {
				groups[pod.Template] = append(groups[pod.Template], cluster.Resident{Pod: pod, Node: node})
			}
		}
		for template, residents := range groups {
			if !yield(template, residents) {
				return
			}
		}
	}
}

// census is where the pods are that an affinity term matches. A terminating pod
// is as good as gone.
type census struct {
	term     *cluster.Term
	topology *cluster.Topology
	byDomain map[cluster.Domain][]*cluster.Pod
	total    int
}

// census counts the term's matches, or only those that also takes if it isn't nil.
func (v *View) census(term *cluster.Term, also func(*cluster.Template) bool) census {
	c := census{term: term, topology: v.Topology(term.TopologyKey), byDomain: map[cluster.Domain][]*cluster.Pod{}}
	for group := range v.SelectTerm(term) {
		if also != nil && !also(group.Template) {
			continue
		}
		for _, resident := range group.Residents {
			if domain := c.topology.Of(resident.Node); domain != cluster.NoDomain && !resident.Pod.Terminating {
				c.byDomain[domain] = append(c.byDomain[domain], resident.Pod)
				c.total++
			}
		}
	}
	return c
}

// beside returns how many matches other than the pod share the node's domain,
// and one of them.
func (c census) beside(pod *cluster.Pod, node *cluster.NodeState) (count int, one *cluster.Pod) {
	for _, other := range c.byDomain[c.topology.Of(node)] {
		if other.UID != pod.UID {
			if count++; one == nil || other.Name < one.Name {
				one = other
			}
		}
	}
	return count, one
}
