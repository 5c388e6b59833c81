package strategies

import (
	"iter"

	"reseat.dev/reseat/internal/cluster"
)

// byTemplate yields a workload's bound, live pods by template, for the templates
// that keep takes. What replicas have in common is then worked out once.
func (v *View) byTemplate(workload cluster.Key, keep func(*cluster.Template) bool) iter.Seq2[*cluster.Template, []*cluster.Pod] {
	return func(yield func(*cluster.Template, []*cluster.Pod) bool) {
		var groups map[*cluster.Template][]*cluster.Pod
		var passed *cluster.Template
		for _, pod := range v.podsOf(workload) {
			if pod.Template == passed || v.host(pod) == nil {
				continue
			}
			if groups[pod.Template] == nil && !keep(pod.Template) {
				passed = pod.Template
				continue
			}
			if groups == nil {
				groups = map[*cluster.Template][]*cluster.Pod{}
			}
			groups[pod.Template] = append(groups[pod.Template], pod)
		}
		for template, pods := range groups {
			if !yield(template, pods) {
				return
			}
		}
	}
}

// census is where the pods are that an affinity term matches. A terminating pod
// is as good as gone.
type census struct {
	term     *cluster.Term
	byDomain map[string][]*cluster.Pod
	total    int
}

// census counts the term's matches, or only those that also takes if it isn't nil.
func (v *View) census(term *cluster.Term, also func(*cluster.Template) bool) census {
	c := census{term: term, byDomain: map[string][]*cluster.Pod{}}
	for group := range v.SelectTerm(term) {
		if also != nil && !also(group.Template) {
			continue
		}
		for _, resident := range group.Residents {
			if resident.Pod.Terminating || resident.Node.Node == nil {
				continue
			}
			if domain, ok := resident.Node.Labels[term.TopologyKey]; ok {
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
	domain, ok := node.Labels[c.term.TopologyKey]
	if !ok {
		return 0, nil
	}
	for _, other := range c.byDomain[domain] {
		if other.UID != pod.UID {
			if count++; one == nil || other.Name < one.Name {
				one = other
			}
		}
	}
	return count, one
}
