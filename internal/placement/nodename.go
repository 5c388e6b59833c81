// This file mirrors kube-scheduler's NodeName plugin.

package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// nodeNameFilter keeps a pod to the node that its template names.
type nodeNameFilter struct{ *cycle }

func (*nodeNameFilter) plugin() plugin { return nodeName }

func (f *nodeNameFilter) prepare(c *cycle) bool {
	f.cycle = c
	return c.pod.PinnedTo != ""
}

func (f *nodeNameFilter) admits(id nodeID) bool {
	node := f.nodes[id]
	// Of all taints, the kubelet minds only NoExecute.
	return node.Name == f.pod.PinnedTo && !slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute && !f.pod.Rules.Tolerates(&taint)
	})
}

func (f *nodeNameFilter) complain(reasons []string, id nodeID) []string {
	if f.nodes[id].Name == f.pod.PinnedTo {
		return append(reasons, "node(s) had an untolerated NoExecute taint")
	}
	return append(reasons, "node(s) didn't match the requested node name")
}
