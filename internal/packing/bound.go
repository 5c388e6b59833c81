package packing

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
)

// Bound says how many nodes could be emptied if pods could be cut to fit.
type Bound struct {
	scale
	isTenant func(*cluster.Pod) bool
	// tenants is by node index, so that a search goes through a node's pods only once.
	tenants []tenancy
}

// tenancy is what a node's tenants ask for. It holds until a search moves a pod to the node or off it.
type tenancy struct{ ofAll, ofTenants size }

// NewBound returns the Bound for a cluster. Tenants are the pods that would have to leave a node.
func NewBound(c *cluster.Cluster, maxLoad float64, isTenant func(*cluster.Pod) bool) *Bound {
	return &Bound{newScale(c.Nodes(), maxLoad, &cluster.Resources{}), isTenant, make([]tenancy, len(c.Nodes()))}
}

// AtBest returns how many of the sources, taken in this order, could be emptied into the other nodes.
func (b *Bound) AtBest(nodes, sources []*cluster.NodeState) (count int) {
	var spare size
	free := func(node *cluster.NodeState, times int64) {
		for i, amount := range b.room(node) {
			spare[i] += times * max(0, amount)
		}
	}
	for _, node := range nodes {
		free(node, 1)
	}
	for _, source := range sources {
		free(source, -1)
		for i, amount := range b.tenantsOf(source) {
			spare[i] -= amount
		}
		if slices.Min(spare[:]) < 0 {
			break
		}
		count++
	}
	return count
}

func (b *Bound) tenantsOf(node *cluster.NodeState) size {
	t := &b.tenants[node.Index]
	if all := b.demand(&node.Staying); t.ofAll != all {
		*t = tenancy{ofAll: all}
		for _, pod := range node.Pods {
			if b.isTenant(pod) {
				for i, amount := range b.demand(&pod.Demand) {
					t.ofTenants[i] += amount
				}
			}
		}
	}
	return t.ofTenants
}
