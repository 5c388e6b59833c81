// This file mirrors kube-scheduler's NodeDeclaredFeatures plugin.

package placement

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
)

// featureFilter refuses a node that doesn't declare a feature that the pod uses.
type featureFilter struct{ *cycle }

func (*featureFilter) plugin() plugin { return nodeDeclaredFeatures }

func (f *featureFilter) prepare(c *cycle) bool {
	f.cycle = c
	// In an earlier version the filter is behind a feature gate, which also makes the nodes declare.
	return len(c.pod.Features) > 0 && (c.minor >= checksFeaturesSince ||
		slices.ContainsFunc(c.nodes, func(node *cluster.NodeState) bool { return len(node.Features) > 0 }))
}

func (f *featureFilter) admits(id nodeID) bool { return f.nodes[id].Declares(f.pod.Features) }

func (*featureFilter) complain(reasons []string, _ nodeID) []string {
	return append(reasons, "node(s) didn't match Pod's required features")
}
