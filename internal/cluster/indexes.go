package cluster

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Index lists the workloads that have some uncommon feature. It is kept up to date as
// pods change, so that a strategy's full pass can skip all the other workloads.
type Index uint8

// The indexes. A workload is in one if any of its pods has the feature, in whatever phase.
const (
	// IndexFailed is a pod in phase Failed.
	IndexFailed Index = iota
	// IndexRestarted is a restart of any container.
	IndexRestarted
	// IndexChoosesNodes is a node selector, or a node affinity of either kind.
	IndexChoosesNodes
	// IndexAffinity and IndexAntiAffinity are required terms about other pods.
	IndexAffinity
	IndexAntiAffinity
	// IndexSpread is a topology spread constraint of the pod's own.
	IndexSpread
	// IndexMoveMark is a request to move.
	IndexMoveMark
	// IndexSharesNode is two of the workload's pods on one node.
	IndexSharesNode
	// IndexAnyAntiAffinity is an anti-affinity term, required or preferred.
	IndexAnyAntiAffinity
	indexCount
)

// indexes says of each Index whether a pod belongs in it.
type indexes [indexCount]bool

// workloadIndexes has the workloads in each Index.
type workloadIndexes [indexCount]map[*Workload]struct{}

// Indexed yields the workloads in the index, in no order.
func (c *Cluster) Indexed(index Index) iter.Seq[*Workload] { return maps.Keys(c.indexed[index]) }

// ownIndexes are those that the pod belongs in by itself, whatever its siblings do.
func (p *Pod) ownIndexes() indexes {
	return indexes{
		IndexFailed: p.Phase == corev1.PodFailed, IndexRestarted: p.AllRestarts() > 0,
		IndexChoosesNodes: p.Rules.Requires() || p.Rules.Prefers(),
		IndexAffinity:     len(p.Affinity) > 0, IndexAntiAffinity: len(p.AntiAffinity) > 0, IndexSpread: len(p.Spread) > 0,
		IndexMoveMark: p.Marks.AsksForMove(), IndexAnyAntiAffinity: len(p.AntiAffinity) > 0 || p.PrefersApart(),
	}
}

// countIndexes updates the indexes when a pod joins its workload (by is 1) or leaves it (-1).
func (c *Cluster) countIndexes(workload *Workload, pod *Pod, by int32) {
	member := pod.ownIndexes()
	member[IndexSharesNode] = c.sharesNode(workload, pod)
	for index, belongs := range member {
		if !belongs {
			continue
		}
		switch workload.indexes[index] += by; {
		case workload.indexes[index] == 0:
			delete(c.indexed[index], workload)
		case c.indexed[index] == nil:
			c.indexed[index] = map[*Workload]struct{}{workload: {}}
		case workload.indexes[index] == by:
			c.indexed[index][workload] = struct{}{}
		}
	}
}

// sharesNode searches the shorter list, since a workload may have thousands of pods.
func (c *Cluster) sharesNode(workload *Workload, pod *Pod) bool {
	node := c.states[pod.Node]
	if node == nil {
		return false
	}
	others := workload.Pods
	if len(node.Pods) < len(others) {
		others = node.Pods
	}
	return slices.ContainsFunc(others, func(other *Pod) bool {
		return other.Node == pod.Node && other.Name != pod.Name && other.Workload() == workload.Key
	})
}
