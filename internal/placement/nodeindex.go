// This file mirrors no kube-scheduler plugin. It lays the nodes out for the plugins to read.

package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
)

// nodeID is a node's cluster.NodeState.Index.
type nodeID = int

// cacheLimit bounds each cache that has an entry for every node.
const cacheLimit = 128

// nodeIndex is what follows from the nodes' labels and taints alone, laid out so
// that a pass over all nodes looks nothing up in a map.
type nodeIndex struct {
	epoch, labelEpoch uint64
	nodes             []*cluster.NodeState
	// order is the order in which the scheduler tries nodes.
	order []nodeID
	// discouraging are the nodes with a PreferNoSchedule taint.
	discouraging []*cluster.NodeState
	anyCordoned  bool
	anyTainted   bool
}

func (x *nodeIndex) refresh(c *cluster.Cluster) {
	if x.epoch == c.NodeEpoch() {
		return
	}
	if x.labelEpoch != c.LabelEpoch() {
		x.nodes, x.order = c.Nodes(), zonesInTurn(c.Nodes())
	}
	x.epoch, x.labelEpoch = c.NodeEpoch(), c.LabelEpoch()
	x.discouraging, x.anyCordoned, x.anyTainted = nil, false, false
	summaries := c.NodeSummaries()
	for id := range summaries {
		summary := &summaries[id]
		x.anyCordoned, x.anyTainted = x.anyCordoned || summary.Cordoned, x.anyTainted || summary.Tainted
		if summary.Tainted && slices.ContainsFunc(x.nodes[id].Taints, discourages) {
			x.discouraging = append(x.discouraging, x.nodes[id])
		}
	}
}

// zonesInTurn takes one node from each zone in turn. Within a zone the scheduler
// keeps nodes as it learnt of them, which is by name for those older than itself.
func zonesInTurn(nodes []*cluster.NodeState) []nodeID {
	type place struct{ region, zone string }
	var zones [][]nodeID
	numbers := map[place]int{}
	for id, node := range nodes {
		at := place{
			cmp.Or(node.Labels[corev1.LabelFailureDomainBetaRegion], node.Labels[corev1.LabelTopologyRegion]),
			cmp.Or(node.Labels[corev1.LabelFailureDomainBetaZone], node.Zone()),
		}
		number, known := numbers[at]
		if !known {
			number, numbers[at] = len(zones), len(zones)
			zones = append(zones, nil)
		}
		zones[number] = append(zones[number], id)
	}
	order := make([]nodeID, 0, len(nodes))
	for len(zones) > 0 {
		for i, zone := range zones {
			order, zones[i] = append(order, zone[0]), zone[1:]
		}
		zones = slices.DeleteFunc(zones, func(zone []nodeID) bool { return len(zone) == 0 })
	}
	return order
}

// perNode remembers a value for every node under each of a few keys.
type perNode[K comparable, V any] struct {
	version uint64
	values  map[K][]V
}

// get computes the values anew if version is not the one they were made at.
func (p *perNode[K, V]) get(version uint64, key K, nodes []*cluster.NodeState, compute func(*cluster.NodeState) V) []V {
	if values, ok := p.values[key]; ok && p.version == version {
		return values
	}
	if p.values == nil || p.version != version || len(p.values) >= cacheLimit {
		p.version, p.values = version, map[K][]V{}
	}
	values := make([]V, len(nodes))
	for id, node := range nodes {
		values[id] = compute(node)
	}
	p.values[key] = values
	return values
}
