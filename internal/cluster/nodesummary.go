package cluster

// NodeSummary repeats the part of a NodeState that a prediction reads of every node. Summaries
// lie side by side, so a pass over thousands of them follows no pointer.
type NodeSummary struct {
	// Allocatable and Requested leave out the extended resources.
	Allocatable, Requested Basics
	// NonZero is Used.NonZero.
	NonZero Amount

	Tainted, Cordoned bool
	// Dependable says that the node is up, has no problem, and is not virtual.
	Dependable bool
}

// Basics are the resources that every node has.
type Basics struct{ MilliCPU, Memory, Ephemeral, Pods int64 }

// NodeSummaries returns every node's, in the order of Nodes. The slice is the model's own.
func (c *Cluster) NodeSummaries() []NodeSummary { return c.summaries }

func (r *Resources) basics() Basics { return Basics{r.MilliCPU, r.Memory, r.Ephemeral, r.Pods} }

// summarize follows every change to a NodeState.
func (c *Cluster) summarize(n *NodeState) {
	if n.Node != nil {
		c.summaries[n.Index] = NodeSummary{
			Allocatable: n.Allocatable.basics(), Requested: n.Used.Requests.basics(),
			NonZero: Amount{n.Used.NonZero.MilliCPU, n.Used.NonZero.Memory},
			Tainted: len(n.Taints) > 0, Cordoned: n.Cordoned, Dependable: n.Up() && len(n.Problems) == 0 && !n.Virtual,
		}
	}
}
