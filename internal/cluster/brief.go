package cluster

// Brief repeats the part of a NodeState that a prediction reads of every node. Briefs
// lie side by side, so a pass over thousands of them follows no pointer.
type Brief struct {
	// Allocatable and Requested leave out the extended resources.
	Allocatable, Requested Basics
	// NonZero is Used.NonZero.
	NonZero Amount

	Tainted, Cordoned bool
	// Dependable says that the node is up, and not virtual.
	Dependable bool
}

// Basics are the resources that every node has.
type Basics struct{ MilliCPU, Memory, Ephemeral, Pods int64 }

// Briefs returns every node's, in the order of Nodes. The slice is the model's own.
func (c *Cluster) Briefs() []Brief { return c.briefs }

func (r *Resources) basics() Basics { return Basics{r.MilliCPU, r.Memory, r.Ephemeral, r.Pods} }

// rebrief follows every change to a NodeState.
func (c *Cluster) rebrief(n *NodeState) {
	if n.Node != nil {
		c.briefs[n.Index] = Brief{
			Allocatable: n.Allocatable.basics(), Requested: n.Used.Requests.basics(),
			NonZero: Amount{n.Used.NonZero.MilliCPU, n.Used.NonZero.Memory},
			Tainted: len(n.Taints) > 0, Cordoned: n.Cordoned, Dependable: n.Up() && !n.Virtual,
		}
	}
}
