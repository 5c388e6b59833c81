// This file mirrors kube-scheduler's InterPodAffinity plugin.

package placement

import (
	"math"

	"reseat.dev/reseat/internal/cluster"
)

// podAffinityFilter applies the pod's required affinity and anti-affinity, and the
// required anti-affinity of the pods already there.
type podAffinityFilter struct {
	// needed counts the pods that match all of the affinity terms at once.
	needed tallies
	// first lets the first of a set of pods that need each other go anywhere.
	first             bool
	avoided, avoiding tallies
}

func (*podAffinityFilter) plugin() plugin { return interPodAffinity }

func (f *podAffinityFilter) prepare(c *cycle) bool {
	f.needed, f.avoided, f.avoiding = f.needed[:0], f.avoided[:0], f.avoiding[:0]
	if len(c.pod.Affinity) > 0 {
		f.first = !f.countNeeded(c) && matchesAll(c.cluster, c.pod.Affinity, c.pod)
	}
	for i := range c.pod.AntiAffinity {
		term := &c.pod.AntiAffinity[i]
		for group := range c.cluster.SelectTerm(term) {
			f.avoided.add(c, term.TopologyKey, group, 1)
		}
	}
	for _, group := range c.seekers {
		for i := range group.AntiAffinity {
			if term := &group.AntiAffinity[i]; c.cluster.Matches(term, c.pod) {
				f.avoiding.add(c, term.TopologyKey, group, 1)
			}
		}
	}
	return len(f.needed)+len(f.avoided)+len(f.avoiding) > 0
}

func (f *podAffinityFilter) countNeeded(c *cycle) (found bool) {
	terms := c.pod.Affinity
	for i := range terms {
		f.needed.of(c, terms[i].TopologyKey)
	}
	for group := range c.cluster.SelectTerm(&terms[0]) {
		if matchesAll(c.cluster, terms[1:], group.PodClass) {
			for i := range terms {
				found = f.needed.add(c, terms[i].TopologyKey, group, 1) || found
			}
		}
	}
	return found
}

func matchesAll(c *cluster.Cluster, terms []cluster.Term, t *cluster.PodClass) bool {
	for i := range terms {
		if !c.Matches(&terms[i], t) {
			return false
		}
	}
	return true
}

func (f *podAffinityFilter) hasNeeded(node nodeID) bool {
	for _, t := range f.needed {
		if !t.Covers(node) || t.at(node) == 0 && !f.first {
			return false
		}
	}
	return true
}

func (f *podAffinityFilter) admits(id nodeID) bool {
	return f.hasNeeded(id) && f.avoided.at(id) == 0 && f.avoiding.at(id) == 0
}

func (f *podAffinityFilter) complain(reasons []string, id nodeID) []string {
	switch {
	case !f.hasNeeded(id):
		return append(reasons, "node(s) didn't match pod affinity rules")
	case f.avoided.at(id) > 0:
		return append(reasons, "node(s) didn't match pod anti-affinity rules")
	default:
		return append(reasons, "node(s) didn't satisfy existing pods anti-affinity rules")
	}
}

// podAffinityScorer weighs the pod's preferences for other pods, and theirs for it.
type podAffinityScorer struct {
	pulls tallies
	raw   []int64
}

func (*podAffinityScorer) plugin() plugin { return interPodAffinity }

func (s *podAffinityScorer) prepare(c *cycle) bool {
	if len(c.pod.Preferred) == 0 && c.profile.ignoreOthersPreferences {
		return false
	}
	s.pulls = s.pulls[:0]
	for i := range c.pod.Preferred {
		term := &c.pod.Preferred[i]
		for group := range c.cluster.SelectTerm(term) {
			s.pulls.add(c, term.TopologyKey, group, int64(term.Weight))
		}
	}
	for _, group := range c.seekers {
		for i := range group.Affinity {
			if term := &group.Affinity[i]; c.cluster.Matches(term, c.pod) {
				s.pulls.add(c, term.TopologyKey, group, c.profile.hardAffinityWeight)
			}
		}
		for i := range group.Preferred {
			if term := &group.Preferred[i]; c.cluster.Matches(term, c.pod) {
				s.pulls.add(c, term.TopologyKey, group, int64(term.Weight))
			}
		}
	}
	if len(s.pulls) == 0 {
		return false
	}
	s.raw = c.counters(len(c.nodes))
	for id := range s.raw {
		s.raw[id] = s.pulls.at(id)
	}
	return true
}

func (s *podAffinityScorer) score(nodes []nodeID, scores []int64) {
	least, most := int64(math.MaxInt64), int64(math.MinInt64)
	for _, id := range nodes {
		least, most = min(least, s.raw[id]), max(most, s.raw[id])
	}
	for i, id := range nodes {
		if scores[i] = 0; most > least {
			scores[i] = int64(maxScore * (float64(s.raw[id]-least) / float64(most-least)))
		}
	}
}
