package packing

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
)

// Blocker is a pod that a required anti-affinity sets against another, in a domain that is wider than a node.
type Blocker struct {
	Pod *cluster.Pod
	// Key is the label that makes the domain.
	Key string
}

// Blockers returns the pods that keep a Pending pod off other nodes than their own.
func Blockers(c *cluster.Cluster, pod *cluster.Pod) (blockers []Blocker) {
	add := func(terms []cluster.Term, selected *cluster.PodClass, other *cluster.Pod) {
		for i := range terms {
			if term := &terms[i]; term.TopologyKey != corev1.LabelHostname && other.Live() && other.Node != "" && other.UID != pod.UID && c.Matches(term, selected) {
				blockers = append(blockers, Blocker{other, term.TopologyKey})
			}
		}
	}
	for workload := range c.Indexed(cluster.IndexAntiAffinity) {
		for _, other := range workload.Pods {
			add(other.AntiAffinity, pod.PodClass, other)
		}
	}
	if slices.ContainsFunc(pod.AntiAffinity, func(term cluster.Term) bool { return term.TopologyKey != corev1.LabelHostname }) {
		for _, node := range c.Nodes() {
			for _, other := range node.Pods {
				add(pod.AntiAffinity, other.PodClass, other)
			}
		}
	}
	slices.SortFunc(blockers, func(a, b Blocker) int { return a.Pod.Key().Compare(b.Pod.Key()) })
	return slices.Compact(blockers)
}

// Blocks reports whether the blocker would keep the pod off the host, if it ran on that other node.
func (b *Blocker) Blocks(host, on *cluster.NodeState) bool {
	domain, labelled := host.Labels[b.Key]
	return labelled && on != nil && on.Labels[b.Key] == domain
}
