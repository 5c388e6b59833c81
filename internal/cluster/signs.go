package cluster

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Sign is something that few workloads show, and without which some kind of fault
// can't be. Signs are indexed as pods change, so a search for faults skips the rest.
type Sign uint8

// The signs. A workload shows one if any of its pods does, in whatever phase.
const (
	// SignFailed is a pod in phase Failed.
	SignFailed Sign = iota
	// SignRestarted is a restart of any container.
	SignRestarted
	// SignChoosesNodes is a node selector, or a node affinity of either kind.
	SignChoosesNodes
	// SignAffinity and SignAntiAffinity are required terms about other pods.
	SignAffinity
	SignAntiAffinity
	// SignSpread is a topology spread constraint of the pod's own.
	SignSpread
	// SignMoveMark is MarkMove, with any value.
	SignMoveMark
	// SignSharesNode is two of the workload's pods on one node.
	SignSharesNode
	signCount
)

// signs has a flag for each Sign.
type signs [signCount]bool

// signIndex has the workloads that show each Sign.
type signIndex [signCount]map[*Workload]struct{}

// Showing yields the workloads that show the sign, in no order.
func (c *Cluster) Showing(sign Sign) iter.Seq[*Workload] { return maps.Keys(c.showing[sign]) }

// ownSigns are those that the pod shows whatever the other pods do.
func (p *Pod) ownSigns() signs {
	return signs{
		SignFailed: p.Phase == corev1.PodFailed, SignRestarted: p.AllRestarts() > 0,
		SignChoosesNodes: p.Rules.Requires() || p.Rules.Prefers(),
		SignAffinity:     len(p.Affinity) > 0, SignAntiAffinity: len(p.AntiAffinity) > 0, SignSpread: len(p.Spread) > 0,
		SignMoveMark: p.Marks.Has(MarkMove),
	}
}

// countSigns follows a pod into or out of its workload.
func (c *Cluster) countSigns(workload *Workload, pod *Pod, by int32) {
	shown := pod.ownSigns()
	shown[SignSharesNode] = c.sharesNode(workload, pod)
	for sign, shows := range shown {
		if !shows {
			continue
		}
		switch workload.signs[sign] += by; {
		case workload.signs[sign] == 0:
			delete(c.showing[sign], workload)
		case c.showing[sign] == nil:
			c.showing[sign] = map[*Workload]struct{}{workload: {}}
		case workload.signs[sign] == by:
			c.showing[sign][workload] = struct{}{}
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
