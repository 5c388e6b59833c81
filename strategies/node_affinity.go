package strategies

import (
	"fmt"
	"iter"
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// NodeAffinityType is a kind of node affinity.
type NodeAffinityType string

// The kinds of node affinity.
const (
	RequiredAffinity  NodeAffinityType = "requiredDuringSchedulingIgnoredDuringExecution"
	PreferredAffinity NodeAffinityType = "preferredDuringSchedulingIgnoredDuringExecution"
)

// NodeAffinity moves pods whose node no longer meets their node affinity or
// selector, or that prefer another node.
type NodeAffinity struct {
	policy.Scope
	// NodeAffinityType lists the kinds of affinity to act on.
	NodeAffinityType []NodeAffinityType `json:"nodeAffinityType" harmless:"true" enum:"requiredDuringSchedulingIgnoredDuringExecution,preferredDuringSchedulingIgnoredDuringExecution"`
}

// Check implements policy.Args.
func (s *NodeAffinity) Check(r *policy.Report) {
	if len(s.NodeAffinityType) == 0 {
		r.Refuse("nodeAffinityType", "nodeAffinityType is missing", "set it to ["+string(RequiredAffinity)+"]")
	}
	r.Differs("Required node affinity also covers pods that have only a nodeSelector.")
}

// Rank implements Strategy.
func (s *NodeAffinity) Rank() move.Rank {
	if s.acts(RequiredAffinity) {
		return move.HardRule
	}
	return move.Preference
}

func (s *NodeAffinity) acts(on NodeAffinityType) bool { return slices.Contains(s.NodeAffinityType, on) }

// Concerns implements Strategy.
func (s *NodeAffinity) Concerns(v *View, change move.Change) []move.Scope {
	switch {
	case s.acts(PreferredAffinity) && change.Is(move.NodeOpened|move.NodeEased|move.NodeRelabelled):
		return everything
	case change.Is(move.NodeRelabelled | move.NodeAdded):
		return v.ownNode(change)
	case change.Is(move.PodArrived|move.PodEdited) && (change.Pod().Rules.Requires() || change.Pod().Rules.Prefers()):
		return ownWorkload(change)
	}
	return nil
}

// Suspects implements Screener.
func (*NodeAffinity) Suspects(v *View) iter.Seq[*cluster.Workload] {
	return v.Indexed(cluster.IndexChoosesNodes)
}

// Propose implements WorkloadStrategy.
func (s *NodeAffinity) Propose(v *View, workload cluster.Key) {
	v.offerEach(workload, func(pod *cluster.Pod) (Proposal, bool) {
		if !pod.Rules.Requires() && !pod.Rules.Prefers() {
			return Proposal{}, false
		}
		switch node := v.host(pod); {
		case node == nil:
		case s.acts(RequiredAffinity) && !pod.Rules.Selects(node.Node):
			return Proposal{Rank: move.HardRule, Why: "its node no longer matches its node selector or affinity"}, true
		case s.acts(PreferredAffinity):
			return preferElsewhere(v, pod, node)
		}
		return Proposal{}, false
	})
}

func preferElsewhere(v *View, pod *cluster.Pod, node *cluster.NodeState) (Proposal, bool) {
	if !pod.Rules.Prefers() {
		return Proposal{}, false
	}
	matches := v.NodeMatches(pod.Rules)
	weights := matches.Preferences(v.Cluster)
	here := weights[node.Index]
	for _, favourite := range matches.Favourites(v.Cluster) {
		gain := weights[favourite.Index] - here
		if gain <= 0 {
			break
		}
		if v.takes(matches, favourite) {
			return Proposal{
				Rank: move.Preference, Severity: float64(gain), Why: fmt.Sprintf("it prefers node %s by a weight of %d", favourite.Name, gain),
				Helps: func(to *cluster.NodeState) bool { return weights[to.Index] > here },
			}, true
		}
	}
	return Proposal{}, false
}

// Guard implements Guard.
func (s *NodeAffinity) Guard(v *View, pod *cluster.Pod) Objection {
	if !s.acts(PreferredAffinity) || !pod.Rules.Prefers() {
		return nil
	}
	weights := v.NodeMatches(pod.Rules).Preferences(v.Cluster)
	here := weights[v.Node(pod.Node).Index]
	return func(to *cluster.NodeState) (string, move.Rank) {
		if weights[to.Index] < here {
			return "it prefers the node that it is on", move.Preference
		}
		return "", 0
	}
}
