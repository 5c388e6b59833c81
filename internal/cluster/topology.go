package cluster

// Domain numbers one value of a node label.
type Domain int32

// NoDomain is where the nodes without the label are.
const NoDomain Domain = 0

// Topology has one label of every node, so that a pass over thousands looks up no string.
type Topology struct {
	Key string
	// DomainOf is by the nodes' indexes.
	DomainOf []Domain
	// Values has the label's value in each Domain.
	Values []string
}

// mostTopologies is far more than the topology keys that one cluster has in use.
const mostTopologies = 128

// Topology returns the nodes' domains for a key. The result is shared, and holds
// until LabelEpoch changes.
func (c *Cluster) Topology(key string) *Topology {
	if t := c.topologies[key]; t != nil {
		return t
	}
	t := &Topology{Key: key, DomainOf: make([]Domain, len(c.sorted)), Values: []string{NoDomain: ""}}
	numbers, last := map[string]Domain{}, NoDomain
	for i, node := range c.sorted {
		value, labelled := node.Labels[key]
		if !labelled {
			continue
		}
		if numbers[value] == NoDomain {
			last++
			numbers[value], t.Values = last, append(t.Values, value)
		}
		t.DomainOf[i] = numbers[value]
	}
	if len(c.topologies) >= mostTopologies {
		clear(c.topologies)
	}
	c.topologies[key] = t
	return t
}

// Covers reports whether the node with that index has the label.
func (t *Topology) Covers(index int) bool { return t.DomainOf[index] != NoDomain }

// Of returns the node's domain. A node whose object is gone is in none.
func (t *Topology) Of(node *NodeState) Domain {
	if node.Node == nil {
		return NoDomain
	}
	return t.DomainOf[node.Index]
}
