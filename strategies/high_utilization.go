package strategies

import (
	"cmp"
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// OnlyThresholdingResources limits HighUtilization to pods that request a resource with a threshold.
const OnlyThresholdingResources = "OnlyThresholdingResources"

// HighUtilization empties under-used nodes, so that they can be removed.
type HighUtilization struct {
	policy.EvictableScope
	// Thresholds make a node under-used when every resource is at or below them.
	Thresholds policy.Thresholds `json:"thresholds"`
	// NumberOfNodes is the count of under-used nodes that must be exceeded.
	NumberOfNodes int `json:"numberOfNodes"`
	// EvictionModes narrows the pods that move.
	EvictionModes []string `json:"evictionModes" enum:"OnlyThresholdingResources"`
}

// Check implements policy.Args.
func (s *HighUtilization) Check(r *policy.Report) {
	if len(s.Thresholds) == 0 {
		r.Refuse("thresholds", "thresholds is missing", "set it, such as {cpu: 20, memory: 20}")
	}
	s.Thresholds.CheckMeasurable(r, "thresholds", "")
	r.Differs("HighNodeUtilization empties a node whole or not at all, and only with a packing scheduler (--scheduler-config), --pin or --steer.")
}

// Rank implements Strategy.
func (*HighUtilization) Rank() move.Rank { return move.Load }

// Concerns implements Strategy.
func (*HighUtilization) Concerns(_ *View, change move.Change) []move.Scope {
	return loadConcerns(change)
}

// Balance implements ClusterStrategy.
func (s *HighUtilization) Balance(v *View) {
	low := boundsOf(s.Thresholds)
	e := &emptying{
		View: v, rank: move.Load,
		isTenant: func(pod *cluster.Pod) bool {
			return isTenant(pod) && (!slices.Contains(s.EvictionModes, OnlyThresholdingResources) ||
				slices.ContainsFunc(low, func(b bound) bool { return pod.Requests.Get(b.resource) > 0 }))
		},
		why: func(source *cluster.NodeState) string {
			return "its node is being emptied, with only " + low.describe(source)
		},
		fuller: func(source, to *cluster.NodeState) bool { return low.peak(to) > low.peak(source)-tolerance },
	}
	e.receives = func(_, to *cluster.NodeState) bool { return low.measures(to) && e.inUse(to) }
	e.survey(low.measures)
	overThresholds := func(node *cluster.NodeState) bool { return low.excess(node, nil, 0) > 0 }
	underUsed := len(slices.DeleteFunc(slices.Concat(e.occupied, e.empty), overThresholds))
	if underUsed <= s.NumberOfNodes && !v.Goals.Begun() {
		return
	}
	e.sources = slices.DeleteFunc(slices.Clone(e.occupied), func(node *cluster.NodeState) bool {
		return overThresholds(node) || !e.allEligible(node) || underUsed <= s.NumberOfNodes && v.Steering && !e.underWay(node) && !slices.Contains(v.Effort.emptying, node.Name)
	})
	slices.SortStableFunc(e.sources, func(a, b *cluster.NodeState) int { return cmp.Compare(low.peak(a), low.peak(b)) })
	if e.most = min(len(e.sources), len(e.occupied)-1); underUsed == len(e.occupied)+len(e.empty) {
		e.most = keepUnder(low, e.occupied, e.sources[:max(0, e.most)])
	}
	e.run()
}

// keepUnder is for a cluster in which every node is under-used. It returns how many of the sources
// can go while the mean use of the other nodes stays within the thresholds, and one if none can.
func keepUnder(low bounds, occupied, sources []*cluster.NodeState) int {
	most := len(sources)
	for _, b := range low {
		var used, room int64
		for _, node := range occupied {
			used, room = used+node.Staying.Requests.Get(b.resource), room+node.Allocatable.Get(b.resource)
		}
		for i, node := range sources[:most] {
			if room -= node.Allocatable.Get(b.resource); ratio(used, room) > b.limit+tolerance {
				most = max(1, i)
				break
			}
		}
	}
	return most
}
