package strategies

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// tolerance keeps rounding from deciding between equal loads.
const tolerance = 1e-9

func loadConcerns(change move.Change) []move.Scope {
	if change.Is(move.NodeLayout | move.NodeMarked | move.PodLayout) {
		return everything
	}
	return nil
}

func ratio(part, whole int64) float64 { return float64(part) / float64(max(1, whole)) }

// load is the larger of a node's CPU and memory shares. Here and below, times is 1 to add the pod to the node, -1
// to take it away, and 0 to ignore it.
func load(node *cluster.NodeState, pod *cluster.Pod, times int64) float64 {
	cpu, memory := node.Staying.NonZero.MilliCPU, node.Staying.NonZero.Memory
	if times != 0 {
		cpu, memory = cpu+times*pod.NonZero.MilliCPU, memory+times*pod.NonZero.Memory
	}
	return max(ratio(cpu, node.Size.MilliCPU), ratio(memory, node.Size.Memory))
}

// Load is a node's load as Rebalance sees it, from 0 to 1.
func Load(node *cluster.NodeState) float64 { return load(node, nil, 0) }

// bound is a threshold on one resource, as a share from 0 to 1.
type bound struct {
	resource corev1.ResourceName
	limit    float64
	// meter is nil for a bound on requests.
	meter *meter
	side  side
}

// share is what the node's pods request or use of the resource, with times × pod added.
func (b bound) share(node *cluster.NodeState, pod *cluster.Pod, times int64) float64 {
	if b.meter != nil {
		return b.meter.share(b.resource, node, b.meter.with(node, b.side, pod, times), pod, times)
	}
	used := node.Staying.Requests.Get(b.resource)
	if times != 0 {
		used += times * pod.Requests.Get(b.resource)
	}
	return ratio(used, node.Allocatable.Get(b.resource))
}

// room is how much more of the resource the node could take, in the resource's own unit.
func (b bound) room(node *cluster.NodeState) float64 {
	size := node.Allocatable.Get(b.resource)
	if b.meter != nil {
		size = b.meter.sizeIn(b.resource, node)
	}
	return (b.limit + tolerance - b.share(node, nil, 0)) * float64(max(1, size))
}

type bounds []bound

func boundsOf(thresholds policy.Thresholds) bounds {
	var all bounds
	for _, resource := range thresholds.Resources() {
		all = append(all, bound{resource: resource, limit: thresholds[resource] / 100})
	}
	return all
}

func (bs bounds) readBy(m *meter) bounds {
	for i := range bs {
		bs[i].meter = m
	}
	return bs
}

// erring returns the same bounds, applied to the lowest, the mean or the highest of the recent usage samples.
func (bs bounds) erring(s side) bounds {
	bs = slices.Clone(bs)
	for i := range bs {
		bs[i].side = s
	}
	return bs
}

// aroundMean reads each limit as a distance below or above the nodes' mean.
func (bs bounds) aroundMean(nodes []*cluster.NodeState, direction float64) bounds {
	around := slices.Clone(bs)
	for i, b := range bs {
		var sum float64
		for _, node := range nodes {
			sum += b.share(node, nil, 0)
		}
		around[i].limit = min(1, max(0, sum/float64(max(1, len(nodes)))+direction*b.limit))
	}
	return around
}

// measures reports whether the node has every resource, and a usage sample if one is needed. A node without a GPU
// is left out, and does not count as using 0% of one.
func (bs bounds) measures(node *cluster.NodeState) bool {
	return !slices.ContainsFunc(bs, func(b bound) bool {
		return b.resource != policy.MetricResource && node.Allocatable.Get(b.resource) == 0 || !b.meter.measures(node)
	})
}

// measurable returns the live nodes that the strategy sees and the bounds can measure.
func (v *View) measurable(bs bounds) []*cluster.NodeState {
	var nodes []*cluster.NodeState
	for _, node := range v.Nodes() {
		if node.Up() && v.Sees(node) && bs.measures(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// excess sums how far the node is above each limit, with times × pod added.
func (bs bounds) excess(node *cluster.NodeState, pod *cluster.Pod, times int64) float64 {
	var sum float64
	for _, b := range bs {
		if over := b.share(node, pod, times) - b.limit; over > tolerance {
			sum += over
		}
	}
	return sum
}

// breached reports whether the pod would put a node above the bounds, or further above.
func (bs bounds) breached(to *cluster.NodeState, pod *cluster.Pod) bool {
	return bs.measures(to) && bs.excess(to, pod, 1) > bs.excess(to, pod, 0)
}

// peak is the node's highest share.
func (bs bounds) peak(node *cluster.NodeState) float64 {
	var peak float64
	for _, b := range bs {
		peak = max(peak, b.share(node, nil, 0))
	}
	return peak
}

func (bs bounds) describe(node *cluster.NodeState) string {
	parts := make([]string, len(bs))
	for i, b := range bs {
		parts[i] = fmt.Sprintf("%s at %.0f%%", b.resource, 100*b.share(node, nil, 0))
	}
	return strings.Join(parts, ", ")
}

// Gap is the largest difference in load between two open nodes of which the emptier could take one of the other's pods.
func Gap(c *cluster.Cluster) (gap float64) {
	type loaded struct {
		*cluster.NodeState
		load float64
	}
	nodes := make([]loaded, 0, len(c.Nodes()))
	for _, node := range c.Nodes() {
		if node.Open() && len(node.Problems) == 0 {
			nodes = append(nodes, loaded{node, Load(node)})
		}
	}
	slices.SortFunc(nodes, func(a, b loaded) int { return cmp.Compare(a.load, b.load) })
	emptiest := map[*cluster.NodeRules]int{}
	for _, source := range slices.Backward(nodes) {
		if source.load-nodes[0].load <= gap {
			break
		}
		for _, pool := range source.Pools {
			if !c.Admits(pool.Rules, source.NodeState) {
				continue // those pods are to leave, whatever the load
			}
			i, known := emptiest[pool.Rules]
			if !known {
				i = slices.IndexFunc(nodes, func(node loaded) bool { return c.Admits(pool.Rules, node.NodeState) })
				emptiest[pool.Rules] = i
			}
			gap = max(gap, source.load-nodes[i].load)
		}
	}
	return gap
}
