// This file mirrors kube-scheduler's PodTopologySpread plugin.

package placement

import (
	"iter"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"reseat.dev/reseat/internal/cluster"
)

// countedSpread is a constraint with the number of its pods in each domain.
type countedSpread struct {
	*cluster.Spread
	tally
}

// countedSpreads are all of a pod's hard constraints, or all of its soft ones.
type countedSpreads []countedSpread

func (cs countedSpreads) reset(c *cycle, hard bool) countedSpreads {
	cs = cs[:0]
	for i := range c.spread {
		if constraint := &c.spread[i]; constraint.Hard == hard {
			cs = append(cs, countedSpread{constraint, c.newTally(constraint.TopologyKey)})
		}
	}
	return cs
}

// cover reports whether the node has every constraint's key.
func (cs countedSpreads) cover(node nodeID) bool {
	for i := range cs {
		if !cs[i].Covers(node) {
			return false
		}
	}
	return true
}

// hosts yields the node of each pod that a constraint counts. This is the one
// place where the scheduler overlooks a terminating pod.
func (c *cycle) hosts(constraint *cluster.Spread) iter.Seq[*cluster.NodeState] {
	return func(yield func(*cluster.NodeState) bool) {
		if constraint.Selector.Empty() {
			return
		}
		for group := range c.cluster.Select(c.pod.Namespace, constraint.Selector) {
			for _, resident := range group.Residents {
				if !resident.Pod.Terminating && resident.Node.Node != nil && !yield(resident.Node) {
					return
				}
			}
		}
	}
}

// spreadFilter refuses a node whose domain the pod would put too far ahead of the emptiest.
type spreadFilter struct {
	constraints countedSpreads
	// most is, for each constraint, how many pods a domain may have before this one.
	most []int64
}

func (*spreadFilter) plugin() plugin { return podTopologySpread }

func (f *spreadFilter) prepare(c *cycle) bool {
	f.constraints, f.most = f.constraints.reset(c, true), f.most[:0]
	for _, constraint := range f.constraints {
		for node := range c.hosts(constraint.Spread) {
			if f.counts(c, constraint.Spread, node) {
				constraint.add(node, 1)
			}
		}
		most := f.emptiest(c, constraint) + int64(constraint.MaxSkew)
		if constraint.Selector.Matches(labels.Set(c.pod.Labels)) {
			most--
		}
		f.most = append(f.most, most)
	}
	return len(f.constraints) > 0
}

func (f *spreadFilter) counts(c *cycle, constraint *cluster.Spread, node *cluster.NodeState) bool {
	return f.constraints.cover(node.Index) && c.matches.Counts(constraint, node)
}

func (f *spreadFilter) emptiest(c *cycle, constraint countedSpread) int64 {
	seen, domains, fewest := c.counters(len(constraint.Values)), 0, int64(math.MaxInt32)
	for id, domain := range constraint.DomainOf {
		if seen[domain] == 0 && f.counts(c, constraint.Spread, c.nodes[id]) {
			seen[domain] = 1
			domains++
			if fewest = min(fewest, constraint.sums[domain]); fewest == 0 || domains == len(constraint.Values)-1 {
				break
			}
		}
	}
	if domains < constraint.MinDomains {
		return 0
	}
	return fewest
}

// broken returns the first constraint that refuses the node, or nil.
func (f *spreadFilter) broken(node nodeID) *countedSpread {
	for i := range f.constraints {
		if constraint := &f.constraints[i]; !constraint.Covers(node) || constraint.at(node) > f.most[i] {
			return constraint
		}
	}
	return nil
}

func (f *spreadFilter) admits(id nodeID) bool { return f.broken(id) == nil }

func (f *spreadFilter) complain(reasons []string, id nodeID) []string {
	if !f.broken(id).Covers(id) {
		return append(reasons, "node(s) didn't match pod topology spread constraints (missing required label)")
	}
	return append(reasons, "node(s) didn't match pod topology spread constraints")
}

// spreadScorer favours the domains with the fewest of the pods that soft constraints count.
type spreadScorer struct {
	constraints countedSpreads
	// pods has, for each constraint, the count that each node answers for.
	pods [][]int64
	// ignored is 1 for a node that scores nothing because it lacks a key.
	ignored []int64

	raw  []float64
	seen []bool
}

func (*spreadScorer) plugin() plugin { return podTopologySpread }

func (s *spreadScorer) prepare(c *cycle) bool {
	if s.constraints, s.pods = s.constraints.reset(c, false), s.pods[:0]; len(s.constraints) == 0 {
		return false
	}
	s.ignored = c.counters(len(c.nodes))
	// The system's defaults must also serve clusters that have no zones.
	if len(c.pod.Spread) > 0 || !c.profile.systemSpread {
		for id := range s.ignored {
			if !s.constraints.cover(id) {
				s.ignored[id] = 1
			}
		}
	}
	for _, constraint := range s.constraints {
		s.pods = append(s.pods, s.count(c, constraint))
	}
	return true
}

func (s *spreadScorer) count(c *cycle, constraint countedSpread) []int64 {
	pods := c.counters(len(c.nodes))
	if constraint.Key == corev1.LabelHostname {
		for node := range c.hosts(constraint.Spread) {
			pods[node.Index]++
		}
		return pods
	}
	for node := range c.hosts(constraint.Spread) {
		if s.ignored[node.Index] == 0 && c.matches.Counts(constraint.Spread, node) {
			constraint.add(node, 1)
		}
	}
	for id := range pods {
		pods[id] = constraint.at(id)
	}
	return pods
}

func (s *spreadScorer) score(nodes []nodeID, scores []int64) {
	s.raw = zeroed(s.raw, len(nodes))
	for n, constraint := range s.constraints {
		// A pod weighs more in a topology with more domains to choose from.
		weight, slack := math.Log(float64(s.domains(constraint.Topology, nodes)+2)), float64(constraint.MaxSkew-1)
		pods := s.pods[n]
		for i, id := range nodes {
			if constraint.Covers(id) {
				s.raw[i] += float64(pods[id])*weight + slack
			}
		}
	}
	least, most := int64(math.MaxInt64), int64(0)
	for i, id := range nodes {
		if scores[i] = int64(s.raw[i] + 0.5); s.ignored[id] == 0 {
			least, most = min(least, scores[i]), max(most, scores[i])
		}
	}
	for i, id := range nodes {
		switch {
		case s.ignored[id] != 0:
			scores[i] = 0
		case scores[i] == least:
			scores[i] = maxScore
		default:
			scores[i] = maxScore * (most + least - scores[i]) / most
		}
	}
}

// domains counts those of the scored nodes. Having no value is one too.
func (s *spreadScorer) domains(t *cluster.Topology, nodes []nodeID) (count int) {
	if t.Key == corev1.LabelHostname {
		for _, id := range nodes {
			count += int(1 - s.ignored[id])
		}
		return count
	}
	s.seen = zeroed(s.seen, len(t.Values))
	for _, id := range nodes {
		if domain := t.DomainOf[id]; !s.seen[domain] && s.ignored[id] == 0 {
			s.seen[domain] = true
			count++
		}
	}
	return count
}
