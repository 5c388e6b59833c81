package strategies

import (
	"cmp"
	"fmt"
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// enlist returns the open nodes that are to be filled. Filling begins once more than fewest nodes are under-used.
// Each of those then stays a target until the effort ends.
func (v *View) enlist(nodes, under []*cluster.NodeState, fewest int) (targets []*cluster.NodeState) {
	if len(under) > fewest {
		for _, node := range under {
			v.Effort.Targets[node.Name] = true
		}
	}
	for _, node := range nodes {
		if v.Effort.Targets[node.Name] && node.Open() {
			targets = append(targets, node)
		}
	}
	return targets
}

// overflow moves pods off the nodes that are over a bound, onto nodes that stay under one.
type overflow struct {
	v             *View
	high, ceiling bounds
	targets       []*cluster.NodeState
	// samples is how many usage samples a source needs before a pod leaves it, if usage is measured.
	samples int
	// admits narrows the nodes that may take a pod, and bias is added to a pod's
	// severity. Either may be nil.
	admits func(*cluster.NodeState) bool
	bias   func(*cluster.Pod) float64
	// roomiest has, for each ceiling, the target with the most room under it. It is worked out when a pod first
	// finds no target, and forgotten after each move.
	roomiest []*cluster.NodeState
}

// drain moves pods off the sources, starting with the one whose badness is highest.
func (o *overflow) drain(sources []*cluster.NodeState, badness func(*cluster.NodeState) float64) {
	if len(o.targets) == 0 || len(sources) == 0 {
		return
	}
	keys := make([]float64, len(o.v.Nodes()))
	sortBy := func(nodes []*cluster.NodeState, key func(*cluster.NodeState) float64, direction int) {
		for _, node := range nodes {
			keys[node.Index] = key(node)
		}
		slices.SortStableFunc(nodes, func(a, b *cluster.NodeState) int { return direction * cmp.Compare(keys[a.Index], keys[b.Index]) })
	}
	o.v.relieve(func() []*cluster.NodeState {
		o.roomiest = nil
		sortBy(o.targets, o.ceiling.peak, 1)
		sortBy(sources, badness, -1)
		return sources
	}, o.propose)
}

func (o *overflow) propose(source *cluster.NodeState, _ bool) []Proposal {
	var proposals []Proposal
	excess := o.high.excess(source, nil, 0)
	for _, pod := range source.Pods {
		relief := excess - o.high.excess(source, pod, -1)
		if !pod.Live() || relief <= 0 || !o.v.Eligible(pod) || o.tooLarge(pod) {
			continue
		}
		hasRoom := func(to *cluster.NodeState) bool {
			return to.Open() && o.v.Sees(to) && (o.admits == nil || o.admits(to)) && o.ceiling.measures(to) && o.ceiling.excess(to, pod, 1) == 0
		}
		matches := o.v.NodeMatches(pod.Rules)
		at := slices.IndexFunc(o.targets, func(to *cluster.NodeState) bool { return matches.Admits(to) && hasRoom(to) })
		if at < 0 {
			o.findRoomiest()
			continue
		}
		if o.bias != nil {
			relief += o.bias(pod)
		}
		proposals = append(proposals, Proposal{
			Pod: pod, Rank: move.Load, Severity: relief, Toward: o.targets[at], Helps: hasRoom,
			Why:  fmt.Sprintf("its node is over its target, with %s", o.high.describe(source)),
			Wait: o.high[0].meter.wait(pod, source, o.samples),
		})
	}
	return proposals
}

func (o *overflow) findRoomiest() {
	for _, b := range o.ceiling[len(o.roomiest):] {
		o.roomiest = append(o.roomiest, slices.MaxFunc(o.targets, func(x, y *cluster.NodeState) int { return cmp.Compare(b.room(x), b.room(y)) }))
	}
}

// tooLarge reports whether the pod would not even fit the roomiest target, which saves trying all the others.
func (o *overflow) tooLarge(pod *cluster.Pod) bool {
	for i, node := range o.roomiest {
		if o.ceiling[i:i+1].excess(node, pod, 1) > 0 {
			return true
		}
	}
	return false
}
