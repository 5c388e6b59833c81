package strategies

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// CustomPriority is Koordinator's strategy: it moves pods from dearer kinds of node to cheaper ones.
type CustomPriority struct {
	policy.EvictableScope
	// Paused turns the strategy off.
	Paused bool `json:"paused"`
	// DryRun reports its moves without making them.
	DryRun bool `json:"dryRun"`
	// NodeSelector picks the nodes that it weighs.
	NodeSelector policy.Selector `json:"nodeSelector" of:"nodes"`
	// PodSelectors, when set, limit it to pods that match one of them.
	PodSelectors []PodSelector `json:"podSelectors"`
	// NodeFit is always in effect: a pod moves only where it fits.
	NodeFit bool `json:"nodeFit" harmless:"true"`
	// EvictionOrder lists the kinds of node, the dearest first.
	EvictionOrder []NodeTier `json:"evictionOrder"`
	// Mode DrainNode empties a node whole or not at all. BestEffort moves each pod that can go.
	Mode string `json:"mode" enum:"BestEffort,DrainNode"`
	// AutoCordon keeps new pods off a drained node for an hour, with a taint in place of a cordon. It needs --steer.
	AutoCordon bool `json:"autoCordon" harmless:"true"`
}

// NodeTier is an entry of evictionOrder.
type NodeTier struct {
	Name         string          `json:"name" harmless:"true"`
	NodeSelector policy.Selector `json:"nodeSelector" of:"nodes"`
}

// Check implements policy.Args.
func (s *CustomPriority) Check(r *policy.Report) {
	if len(s.EvictionOrder) < 2 {
		r.Refuse("evictionOrder", "evictionOrder needs at least two kinds of node", "list them with the dearest first, each with a nodeSelector")
	}
	r.Differs("CustomPriority moves a pod only if it will land on a cheaper node, which mostly takes --pin. autoCordon sets a taint for an hour, and no cordon.")
}

// Rank implements Strategy.
func (*CustomPriority) Rank() move.Rank { return move.Packing }

// IsDryRun reports whether its moves are only reported.
func (s *CustomPriority) IsDryRun() bool { return s.DryRun }

// Covers implements Strategy.
func (s *CustomPriority) Covers(namespace string, labels map[string]string) bool {
	return s.EvictableScope.Covers(namespace, labels) &&
		(len(s.PodSelectors) == 0 || slices.ContainsFunc(s.PodSelectors, func(p PodSelector) bool { return p.Selector.Matches(labels) }))
}

// Concerns implements Strategy.
func (*CustomPriority) Concerns(_ *View, change move.Change) []move.Scope {
	return loadConcerns(change)
}

// tierOf returns the node's place in EvictionOrder, or -1.
func (s *CustomPriority) tierOf(node *cluster.NodeState) int {
	if !s.NodeSelector.Matches(node.Labels) {
		return -1
	}
	return slices.IndexFunc(s.EvictionOrder, func(tier NodeTier) bool { return tier.NodeSelector.Matches(node.Labels) })
}

// Balance implements ClusterStrategy.
func (s *CustomPriority) Balance(v *View) {
	if s.Paused {
		return
	}
	tiers := make([]int, len(v.Nodes()))
	cheaper := func(source, to *cluster.NodeState) bool { return tiers[to.Index] > tiers[source.Index] }
	e := &emptying{View: v, rank: move.Packing, isTenant: isTenant, receives: cheaper, fuller: cheaper, keep: new(time.Duration)}
	e.why = func(source *cluster.NodeState) string {
		return fmt.Sprintf("its node is of the kind %q, and a cheaper kind has room", s.EvictionOrder[tiers[source.Index]].Name)
	}
	e.survey(func(node *cluster.NodeState) bool { tiers[node.Index] = s.tierOf(node); return tiers[node.Index] >= 0 })
	e.sources = slices.DeleteFunc(slices.Clone(e.occupied), func(node *cluster.NodeState) bool { return tiers[node.Index] == len(s.EvictionOrder)-1 })
	slices.SortStableFunc(e.sources, func(a, b *cluster.NodeState) int {
		return cmp.Or(tiers[a.Index]-tiers[b.Index], cmp.Compare(Load(a), Load(b)))
	})
	if e.most = len(e.sources); s.AutoCordon {
		*e.keep = time.Hour
	}
	if s.Mode == "DrainNode" {
		e.run()
		return
	}
	v.relieve(func() []*cluster.NodeState { return e.sources }, func(source *cluster.NodeState, _ bool) (proposals []Proposal) {
		for _, pod := range source.Pods {
			if isTenant(pod) && v.Eligible(pod) {
				proposal := e.proposal(pod, nil)
				proposal.Consolidates = false
				proposals = append(proposals, proposal)
			}
		}
		return proposals
	})
}

// Guard implements Guard.
func (s *CustomPriority) Guard(v *View, pod *cluster.Pod) Objection {
	from := s.tierOf(v.Node(pod.Node))
	return func(to *cluster.NodeState) (string, move.Rank) {
		if tier := s.tierOf(to); !s.Paused && tier >= 0 && tier < from {
			return "it would go to a dearer kind of node", move.Packing
		}
		return "", 0
	}
}
