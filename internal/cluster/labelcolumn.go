package cluster

// LabelColumn has one label of every node, so that a pass over thousands looks nothing up in a map.
type LabelColumn []nodeLabel

type nodeLabel struct {
	value string
	set   bool
}

// mostColumns is far more than the topology keys that one cluster has in use.
const mostColumns = 32

// LabelColumn returns the nodes' values for a key. The result is shared, and holds
// until LabelEpoch changes.
func (c *Cluster) LabelColumn(key string) LabelColumn {
	column, known := c.columns[key]
	if known {
		return column
	}
	if len(c.columns) >= mostColumns {
		clear(c.columns)
	}
	column = make(LabelColumn, len(c.sorted))
	for i, node := range c.sorted {
		column[i].value, column[i].set = node.Labels[key]
	}
	c.columns[key] = column
	return column
}

// Of returns the node's value, and whether it has the label.
func (l LabelColumn) Of(node *NodeState) (string, bool) {
	return l[node.Index].value, l[node.Index].set
}
