// This file mirrors kube-scheduler's NodeAffinity plugin.

package placement

import (
	"reseat.dev/reseat/internal/cluster"
)

// nodeAffinityFilter applies the node selector, the required node affinity and
// any that the profile adds to all its pods.
type nodeAffinityFilter struct {
	*cycle
	own, added *cluster.NodeMatches
}

func (*nodeAffinityFilter) plugin() plugin { return nodeAffinity }

func (f *nodeAffinityFilter) prepare(c *cycle) bool {
	f.cycle = c
	f.own, f.added = c.matches, nil
	if added := c.profile.addedAffinity; added != nil && added.Requires() && c.pod.PinnedTo == "" {
		f.added = c.cluster.NodeMatches(added)
	}
	return f.added != nil || c.pod.Rules.Requires()
}

func (f *nodeAffinityFilter) admits(id nodeID) bool {
	node := f.nodes[id]
	return f.own.Selects(node) && (f.added == nil || f.added.Selects(node))
}

func (f *nodeAffinityFilter) complain(reasons []string, id nodeID) []string {
	if f.added != nil && !f.added.Selects(f.nodes[id]) {
		return append(reasons, "node(s) didn't match scheduler-enforced node affinity")
	}
	return append(reasons, "node(s) didn't match Pod's node affinity/selector")
}

// nodeAffinityScorer favours the nodes that match the weightiest preferred terms.
type nodeAffinityScorer struct {
	weights []int64
}

func (*nodeAffinityScorer) plugin() plugin { return nodeAffinity }

func (s *nodeAffinityScorer) prepare(c *cycle) bool {
	s.weights = nil
	for _, rules := range [...]*cluster.NodeRules{c.pod.Rules, c.profile.addedAffinity} {
		if rules == nil || !rules.Prefers() {
			continue
		}
		if s.weights == nil {
			s.weights = c.counters(len(c.nodes))
		}
		for id, weight := range c.cluster.NodeMatches(rules).Preferences(c.cluster) {
			s.weights[id] += weight
		}
	}
	return s.weights != nil
}

func (s *nodeAffinityScorer) score(nodes []nodeID, scores []int64) {
	scaleToBest(s.weights, nodes, scores)
}
