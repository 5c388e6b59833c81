// This file mirrors kube-scheduler's NodeResourcesBalancedAllocation plugin.

package placement

import (
	"math"
	"slices"
)

// balanceScorer favours nodes whose resources the pod would leave equally full.
type balanceScorer struct {
	*cycle
	gauges []gauge
	shares []float64
}

func (*balanceScorer) plugin() plugin { return balancedAllocation }

func (s *balanceScorer) prepare(c *cycle) bool {
	s.cycle, s.gauges = c, gaugesFor(s.gauges[:0], c.profile.balanced, &c.pod.Fresh, false)
	return c.minor < skipsBestEffortSince || slices.ContainsFunc(s.gauges, func(g gauge) bool { return g.wanted > 0 })
}

func (s *balanceScorer) score(nodes []nodeID, scores []int64) {
	for i, id := range nodes {
		scores[i] = s.balance(id, 1)
		if s.minor >= scoresImprovementSince {
			scores[i] = maxScore/2 + (maxScore/2+scores[i]-s.balance(id, 0))/2
		}
	}
}

// balance scores the node with that many of the pod added.
func (s *balanceScorer) balance(id nodeID, pods int64) int64 {
	s.shares = s.shares[:0]
	for i := range s.gauges {
		g := &s.gauges[i]
		if used, allocatable := g.read(s.cycle, id); allocatable > 0 {
			s.shares = append(s.shares, float64(min(used+pods*g.wanted, allocatable))/float64(allocatable))
		}
	}
	return int64((1 - deviation(s.shares)) * maxScore)
}

func deviation(shares []float64) float64 {
	switch len(shares) {
	case 0, 1:
		return 0
	case 2:
		return math.Abs(shares[0]-shares[1]) / 2
	}
	var sum, squares float64
	for _, share := range shares {
		sum += share
	}
	mean := sum / float64(len(shares))
	for _, share := range shares {
		squares += (share - mean) * (share - mean)
	}
	return math.Sqrt(squares / float64(len(shares)))
}
