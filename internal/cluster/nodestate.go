package cluster

import (
	"cmp"
	"maps"
	"slices"
	"unique"
)

// NodeState is a node together with the pods on it. What a load strategy reads of every node comes first, side by side.
type NodeState struct {
	*Node
	Traits
	// Silent says that the node's Lease has expired, although it may read Ready.
	Silent bool
	// Index is the node's position in Cluster.Nodes.
	Index int
	// Pools has an entry for each NodeRules among the live pods that could run elsewhere.
	Pools []Pool
	// Staying is Used without the terminating pods.
	Staying Demand
	// Used is what the scheduler counts: every pod that has not finished.
	Used Demand
	// Pods are all the pods bound to the node, finished ones too, in no order.
	Pods []*Pod
	// Sidecars sums the Sidecars of the pods in Used.
	Sidecars Amount
	// PortUsers are the unfinished pods that take a host port.
	PortUsers []*Pod
	// Mounts counts the claims and disks of the unfinished pods, shared ones repeatedly.
	Mounts int
	// turnover counts the changes to Used.
	turnover uint64
}

// Pool counts a node's pods that have the same nodes to go to.
type Pool struct {
	Rules *NodeRules
	pods  int64
}

// PooledPods counts the pods in the node's Pools.
func (n *NodeState) PooledPods() (count int) {
	for _, pool := range n.Pools {
		count += int(pool.pods)
	}
	return count
}

// Up reports whether the node is alive.
func (n *NodeState) Up() bool { return n.Ready && !n.Silent }

// Open reports whether the node is up, booted and not being drained.
func (n *NodeState) Open() bool { return n.inService && !n.Silent }

type nodeIndex struct {
	// states also has an entry, with a nil Node, for a node known only from pods.
	states    map[string]*NodeState
	sorted    []*NodeState
	summaries []NodeSummary
	// roster is nil until it is needed, and again when a node comes or goes.
	roster      *roster
	imageCounts map[unique.Handle[string]]int
	// deviceUsers counts the bound pods that have each of the DeviceResources.
	deviceUsers map[string]int
	nodeEpoch   uint64
	labelEpoch  uint64
	// openEpoch changes whenever a node opens or closes.
	openEpoch   uint64
	nodeMatches map[*NodeRules]*NodeMatches
	domains     map[domainsKey]Domains
	topologies  map[string]*Topology
}

func newNodeIndex() nodeIndex {
	return nodeIndex{
		states: map[string]*NodeState{}, imageCounts: map[unique.Handle[string]]int{}, deviceUsers: map[string]int{},
		nodeMatches: map[*NodeRules]*NodeMatches{}, domains: map[domainsKey]Domains{}, topologies: map[string]*Topology{},
	}
}

// Nodes returns every node, sorted by name. The slice is the model's own.
func (c *Cluster) Nodes() []*NodeState { return c.sorted }

// Node returns the named node, or nil.
func (c *Cluster) Node(name string) *NodeState {
	if state := c.states[name]; state != nil && state.Node != nil {
		return state
	}
	return nil
}

// NodeEpoch changes whenever a node comes or goes, or its labels, taints or
// cordon change. Whatever was derived from those holds until then.
func (c *Cluster) NodeEpoch() uint64 { return c.nodeEpoch }

// LabelEpoch is a NodeEpoch that taints and cordons leave alone.
func (c *Cluster) LabelEpoch() uint64 { return c.labelEpoch }

// NodesWithImage returns how many nodes have pulled the image.
func (c *Cluster) NodesWithImage(name unique.Handle[string]) int { return c.imageCounts[name] }

func (c *Cluster) stateOf(name string) *NodeState {
	state := c.states[name]
	if state == nil {
		state = &NodeState{}
		c.states[name] = state
	}
	return state
}

func (c *Cluster) dropIfUnused(name string, state *NodeState) {
	if state.Node == nil && len(state.Pods) == 0 && !state.Silent {
		delete(c.states, name)
	}
}

func (c *Cluster) indexNode(name string, node *Node) {
	state := c.stateOf(name)
	old := state.Node
	switch {
	case old == nil || node == nil || !maps.Equal(old.Labels, node.Labels):
		c.nodeEpoch, c.labelEpoch = c.nodeEpoch+1, c.labelEpoch+1
		clear(c.nodeMatches)
		clear(c.domains)
		clear(c.topologies)
	case !old.repelsLike(node):
		c.nodeEpoch++
		for _, matches := range c.nodeMatches {
			matches.verdicts[state.Index], matches.favourites = 0, nil
		}
		maps.DeleteFunc(c.domains, func(key domainsKey, _ Domains) bool { return key.honorTaints })
	}
	if old == nil || node == nil || !slices.Equal(old.Images, node.Images) {
		c.countImages(old, -1)
		c.countImages(node, 1)
	}
	wasOpen := state.Open()
	if state.Node, state.Traits = node, traitsOf(node); state.Open() != wasOpen {
		c.openEpoch++
	}
	switch {
	case old == nil:
		at, _ := slices.BinarySearchFunc(c.sorted, name, func(n *NodeState, name string) int { return cmp.Compare(n.Name, name) })
		c.sorted, c.summaries = slices.Insert(c.sorted, at, state), slices.Insert(c.summaries, at, NodeSummary{})
		c.renumber(at)
	case node == nil:
		c.sorted = slices.Delete(c.sorted, state.Index, state.Index+1)
		c.summaries = slices.Delete(c.summaries, state.Index, state.Index+1)
		c.renumber(state.Index)
		c.dropIfUnused(name, state)
	}
	c.summarize(state)
}

func (c *Cluster) renumber(from int) {
	c.roster = nil
	for i := from; i < len(c.sorted); i++ {
		c.sorted[i].Index = i
	}
}

func (c *Cluster) countImages(node *Node, by int) {
	if node == nil {
		return
	}
	for _, image := range node.Images {
		if c.imageCounts[image.Name] += by; c.imageCounts[image.Name] == 0 {
			delete(c.imageCounts, image.Name)
		}
	}
}

func (c *Cluster) indexLease(node string, expired bool) {
	state := c.stateOf(node)
	state.Silent = expired
	c.openEpoch++
	c.summarize(state)
	c.dropIfUnused(node, state)
}

func (c *Cluster) seat(pod *Pod) *NodeState {
	state := c.stateOf(pod.Node)
	state.Pods = append(state.Pods, pod)
	state.count(pod, 1)
	c.countDeviceUser(pod, 1)
	c.summarize(state)
	if len(pod.Ports) > 0 && !pod.Finished() {
		state.PortUsers = append(state.PortUsers, pod)
	}
	return state
}

func (c *Cluster) unseat(pod *Pod) {
	state := c.states[pod.Node]
	state.Pods = without(state.Pods, pod)
	state.PortUsers = without(state.PortUsers, pod)
	state.count(pod, -1)
	c.countDeviceUser(pod, -1)
	c.summarize(state)
	c.dropIfUnused(pod.Node, state)
}

func (n *NodeState) count(pod *Pod, times int64) {
	if pod.Finished() {
		return
	}
	n.turnover++
	n.Used.add(&pod.Demand, times)
	n.Sidecars = Amount{n.Sidecars.MilliCPU + times*pod.Sidecars.MilliCPU, n.Sidecars.Memory + times*pod.Sidecars.Memory}
	n.Mounts += int(times) * (len(pod.Volumes.Claims) + len(pod.Volumes.Ephemeral) + len(pod.Volumes.Disks))
	if !pod.Terminating {
		n.Staying.add(&pod.Demand, times)
	}
	if pod.Live() && !pod.BelongsToNode() {
		n.countInPool(pod.Rules, times)
	}
}

func (n *NodeState) countInPool(rules *NodeRules, times int64) {
	i := slices.IndexFunc(n.Pools, func(pool Pool) bool { return pool.Rules == rules })
	if i < 0 {
		i, n.Pools = len(n.Pools), append(n.Pools, Pool{Rules: rules})
	}
	if n.Pools[i].pods += times; n.Pools[i].pods == 0 {
		n.Pools = slices.Delete(n.Pools, i, i+1)
	}
}
