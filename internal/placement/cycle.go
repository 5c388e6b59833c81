// This file mirrors no kube-scheduler plugin. It stands for the scheduling framework's CycleState.

package placement

import (
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// cycle is what the plugins share during one prediction.
type cycle struct {
	cluster *cluster.Cluster
	minor   int
	index   nodeIndex
	storage storageIndex
	spreads selectorCache

	pod       *cluster.PodClass
	profile   *profile
	nodes     []*cluster.NodeState
	summaries []cluster.NodeSummary
	matches   *cluster.NodeMatches
	mounts    []mount
	// spread is the pod's own constraints, or else the profile's.
	spread []cluster.Spread
	// seekers are the groups with a term that may select the pod.
	seekers []*cluster.Group

	buffers [][]int64
	lent    int
}

// begin starts a prediction, unless something rules out every node or hides the answer.
func (c *cycle) begin(t *cluster.PodClass, profile *profile) *move.Hold {
	if hold := unpredictable(c.cluster, t, profile); hold != nil {
		return hold
	}
	c.pod, c.profile, c.nodes, c.summaries, c.lent = t, profile, c.cluster.Nodes(), c.cluster.NodeSummaries(), 0
	c.index.refresh(c.cluster)
	if hold := c.resolveMounts(); hold != nil {
		return hold
	}
	c.matches, c.seekers, c.spread = c.cluster.NodeMatches(t.Rules), c.cluster.Seeking(t), t.Spread
	if len(t.Spread) == 0 {
		c.spread = c.spreads.defaults(c.cluster, t, profile)
	}
	return nil
}

// runs reports whether a plugin's filter applies to the pod.
func (c *cycle) runs(p plugin) bool {
	if c.pod.PinnedTo != "" {
		// Such a pod skips the scheduler, and meets only the kubelet's own checks.
		return p == nodeName || p == nodeAffinity || p == nodePorts || p == nodeResourcesFit
	}
	return !c.profile.filterOff[p]
}

// counters lends size zeroed numbers until the next prediction.
func (c *cycle) counters(size int) []int64 {
	if c.lent == len(c.buffers) {
		c.buffers = append(c.buffers, nil)
	}
	c.buffers[c.lent] = zeroed(c.buffers[c.lent], size)
	c.lent++
	return c.buffers[c.lent-1]
}

// tally is a number for each domain of a topology.
type tally struct {
	*cluster.Topology
	sums []int64
}

func (c *cycle) newTally(key string) tally {
	topology := c.cluster.Topology(key)
	return tally{topology, c.counters(len(topology.Values))}
}

// add counts toward the node's domain, and reports whether it has one.
func (t tally) add(node *cluster.NodeState, amount int64) bool {
	domain := t.Of(node)
	if domain == cluster.NoDomain {
		return false
	}
	t.sums[domain] += amount
	return true
}

// at returns the sum for the node's domain, or 0 if it is in none.
func (t tally) at(node nodeID) int64 { return t.sums[t.DomainOf[node]] }

// tallies has at most one tally for each topology key.
type tallies []tally

func (ts *tallies) of(c *cycle, key string) tally {
	for _, t := range *ts {
		if t.Key == key {
			return t
		}
	}
	*ts = append(*ts, c.newTally(key))
	return (*ts)[len(*ts)-1]
}

// add counts each of a group's pods, terminating or not, toward its domain.
func (ts *tallies) add(c *cycle, key string, group *cluster.Group, amount int64) (counted bool) {
	t := ts.of(c, key)
	for _, resident := range group.Residents {
		counted = t.add(resident.Node, amount) || counted
	}
	return counted
}

func (ts *tallies) at(node nodeID) (sum int64) {
	for _, t := range *ts {
		sum += t.at(node)
	}
	return sum
}
