package strategies

import (
	"cmp"
	"fmt"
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
	r.Differs("HighNodeUtilization empties a node whole or not at all, and only with a packing scheduler (--scheduler-config) or --steer.")
}

// Rank implements Strategy.
func (*HighUtilization) Rank() move.Rank { return move.Load }

// Concerns implements Strategy.
func (*HighUtilization) Concerns(_ *View, change move.Change) []move.Scope {
	return loadConcerns(change)
}

// maxEmptiedTogether bounds the nodes that one round of steering plans to empty.
const maxEmptiedTogether = 24

// Balance implements ClusterStrategy. Emptying a node is a goal, and it pursues one at a time.
func (s *HighUtilization) Balance(v *View) {
	c := s.survey(v)
	if c.underUsed <= s.NumberOfNodes && !v.Goals.Begun() {
		return
	}
	sources := c.sources
	if v.Steering {
		sources = c.plan()
	}
	for _, source := range sources {
		if !c.emptiable(source) {
			continue // an earlier source's pods have come to it
		}
		if answer := v.Goals.Pursue(c.emptying(source, c.proposer(sources))); answer == Later || answer == Stop {
			return
		}
	}
}

func (c *consolidation) emptying(node *cluster.NodeState, propose func(*cluster.Pod) Proposal) Goal {
	return Goal{Goal: move.Emptying(node.Name), Pods: c.tenants(node), Propose: propose}
}

func (c *consolidation) underWay(node *cluster.NodeState) bool {
	return c.Goals.Active(move.Emptying(node.Name))
}

// consolidation is one run's picture of the open nodes.
type consolidation struct {
	*View
	args *HighUtilization
	low  bounds
	// occupied and empty are the nodes with tenants, and without. A tenant is a pod that must leave for its node to be empty.
	occupied  []*cluster.NodeState
	empty     []string
	underUsed int
	// sources could be emptied: those under way first, then the least used.
	sources []*cluster.NodeState
}

func (s *HighUtilization) survey(v *View) *consolidation {
	c := &consolidation{View: v, args: s, low: boundsOf(s.Thresholds)}
	for _, node := range v.measurable(c.low) {
		if !node.Open() {
			continue
		}
		if c.inUse(node) {
			c.occupied = append(c.occupied, node)
		} else {
			c.empty = append(c.empty, node.Name)
		}
		if c.low.excess(node, nil, 0) > 0 {
			continue
		}
		if c.underUsed++; c.emptiable(node) {
			c.sources = append(c.sources, node)
		}
	}
	slices.SortStableFunc(c.sources, func(a, b *cluster.NodeState) int {
		return cmp.Or(falseFirst(c.underWay(b), c.underWay(a)), cmp.Compare(c.low.peak(a), c.low.peak(b)))
	})
	return c
}

func (c *consolidation) isTenant(pod *cluster.Pod) bool {
	return pod.Live() && !pod.BelongsToNode() && (!slices.Contains(c.args.EvictionModes, OnlyThresholdingResources) ||
		slices.ContainsFunc(c.low, func(b bound) bool { return pod.Requests.Get(b.resource) > 0 }))
}

func (c *consolidation) inUse(node *cluster.NodeState) bool {
	return slices.ContainsFunc(node.Pods, c.isTenant)
}

// tenants returns a node's tenants, largest first. One that was only just moved there
// comes before them all, because it will be held and that ends the check early.
func (c *consolidation) tenants(node *cluster.NodeState) []*cluster.Pod {
	pods := slices.DeleteFunc(slices.Clone(node.Pods), func(pod *cluster.Pod) bool { return !c.isTenant(pod) })
	slices.SortFunc(pods, func(a, b *cluster.Pod) int {
		return cmp.Or(falseFirst(c.Moved(b), c.Moved(a)), cmp.Compare(load(node, a, -1), load(node, b, -1)), cmp.Compare(a.UID, b.UID))
	})
	return pods
}

func (c *consolidation) emptiable(node *cluster.NodeState) bool {
	return c.inUse(node) && c.low.excess(node, nil, 0) == 0 &&
		!slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return c.isTenant(pod) && !c.Eligible(pod) })
}

// plan settles which nodes go before any pod moves. A scheduler that spreads would
// otherwise fill the very node that is next, and its pods would move twice.
func (c *consolidation) plan() []*cluster.NodeState {
	underWay := slices.DeleteFunc(slices.Clone(c.sources), func(node *cluster.NodeState) bool { return !c.underWay(node) })
	if len(underWay) > 0 || c.underUsed <= c.args.NumberOfNodes {
		return underWay
	}
	for candidates := c.sources; ; {
		chosen := candidates[:c.spare(candidates)]
		if len(chosen) == 0 {
			return nil
		}
		goals, propose := make([]Goal, len(chosen)), c.proposer(chosen)
		for i, node := range chosen {
			goals[i] = c.emptying(node, propose)
		}
		switch answer, blocked := c.Goals.Adopt(goals...); answer {
		case Accepted:
			return chosen
		case Refused:
			candidates = slices.DeleteFunc(candidates, func(node *cluster.NodeState) bool { return node.Name == blocked.Subject.Name })
		case Later, Stop:
			return nil
		}
	}
}

// spare returns how many of the candidates one round should try to empty. If every node is under-used, it leaves
// enough of them that their mean use stays within the thresholds.
func (c *consolidation) spare(candidates []*cluster.NodeState) int {
	most := min(len(candidates), len(c.occupied)-1, maxEmptiedTogether)
	if most <= 1 || c.underUsed < len(c.occupied)+len(c.empty) {
		return max(0, most)
	}
	for _, b := range c.low {
		var used, room int64
		for _, node := range c.occupied {
			used, room = used+node.Staying.Requests.Get(b.resource), room+node.Allocatable.Get(b.resource)
		}
		for i, node := range candidates[:most] {
			if room -= node.Allocatable.Get(b.resource); ratio(used, room) > b.limit+tolerance {
				most = max(1, i)
				break
			}
		}
	}
	return most
}

// proposer makes the proposals of a round. A landing must have tenants already, so
// the number of nodes in use only ever falls.
func (c *consolidation) proposer(chosen []*cluster.NodeState) func(*cluster.Pod) Proposal {
	var vacating []string
	if c.Steering {
		vacating = slices.Clone(c.empty)
		for _, node := range chosen {
			vacating = append(vacating, node.Name)
		}
	}
	return func(pod *cluster.Pod) Proposal {
		source := c.Node(pod.Node)
		return Proposal{
			Pod: pod, Rank: move.Load, Why: fmt.Sprintf("its node is being emptied, with only %s", c.low.describe(source)),
			Consolidates: true, Vacating: vacating,
			Helps: func(to *cluster.NodeState) bool {
				if !to.Open() || !c.Sees(to) || !c.low.measures(to) || !c.inUse(to) {
					return false
				}
				if c.Steering {
					return !slices.Contains(vacating, to.Name)
				}
				return c.low.peak(to) > c.low.peak(source)-tolerance
			},
		}
	}
}
