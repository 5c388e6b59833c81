package strategies

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// Rank implements Strategy.
func (*LowNodeLoad) Rank() move.Rank { return move.Load }

// Concerns implements Strategy.
func (s *LowNodeLoad) Concerns(_ *View, change move.Change) []move.Scope {
	return usageConcerns(s, change)
}

// Covers implements Strategy.
func (s *LowNodeLoad) Covers(namespace string, labels map[string]string) bool {
	return s.EvictableScope.Covers(namespace, labels) &&
		(len(s.PodSelectors) == 0 || slices.ContainsFunc(s.PodSelectors, func(p PodSelector) bool { return p.Selector.Matches(labels) }))
}

// IsDryRun reports whether its moves are only to be reported.
func (s *LowNodeLoad) IsDryRun() bool { return s.DryRun }

func (s *LowNodeLoad) usageNeed() (cluster.UsageNeed, bool) {
	var need cluster.UsageNeed
	for _, pool := range s.pools() {
		condition := pool.condition()
		need.Wanted = max(need.Wanted, condition.ConsecutiveAbnormalities)
		// Keep enough samples to see a full run of hot ones, followed by the normal ones that would end it.
		need.Samples = max(need.Samples, 2*condition.ConsecutiveAbnormalities+condition.ConsecutiveNormalities)
	}
	return need, !s.Paused
}

// pools lists the named pools, and then the one that takes the other nodes.
func (s *LowNodeLoad) pools() []*LoadPool {
	var pools []*LoadPool
	for i := range s.NodePools {
		pools = append(pools, &s.NodePools[i].LoadPool)
	}
	return append(pools, &s.LoadPool)
}

func (s *LowNodeLoad) poolOf(node *cluster.NodeState) *LoadPool {
	for i := range s.NodePools {
		if pool := &s.NodePools[i].LoadPool; pool.NodeSelector.Matches(node.Labels) {
			return pool
		}
	}
	if s.NodeSelector.Matches(node.Labels) {
		return &s.LoadPool
	}
	return nil
}

func (p *LoadPool) condition() (condition AnomalyCondition) {
	if p.AnomalyCondition != nil {
		return *p.AnomalyCondition
	}
	condition.SetDefaults()
	return condition
}

// Balance implements ClusterStrategy.
func (s *LowNodeLoad) Balance(v *View) {
	if s.Paused {
		return
	}
	s.meter(v, false).noteUnmeasured("LowNodeLoad")
	for _, pool := range s.pools() {
		s.survey(v, pool).balance()
	}
}

// Guard implements Guard.
func (s *LowNodeLoad) Guard(v *View, pod *cluster.Pod) Objection {
	if s.Paused {
		return nil
	}
	surveys := map[*LoadPool]*poolSurvey{}
	return func(to *cluster.NodeState) (string, move.Rank) {
		pool := s.poolOf(to)
		if pool == nil || !v.Sees(to) {
			return "", 0
		}
		if surveys[pool] == nil {
			surveys[pool] = s.survey(v, pool)
		}
		if surveys[pool].ceiling.breached(to, pod) {
			return "that node would be over LowNodeLoad's highThresholds", move.Load
		}
		return "", 0
	}
}

// meter reads only the last sample, because anomalyCondition already rules out spikes.
func (s *LowNodeLoad) meter(v *View, prodOnly bool) *meter {
	return &meter{
		v: v, usage: v.Usage(""), span: 1, prodOnly: prodOnly, rawSizes: map[*cluster.Node]cluster.Amount{},
		life: time.Duration(min(s.NodeMetricExpirationSeconds, math.MaxInt32)) * time.Second, gap: cmp.Or(s.DetectorCacheTimeout, sampleLife),
	}
}

// poolSurvey is one pool's measured nodes, and its bounds on them.
type poolSurvey struct {
	*LowNodeLoad
	pool  *LoadPool
	v     *View
	nodes []*cluster.NodeState
	// tiers are the bounds on all pods and on prod pods, where they are set.
	tiers []loadTier
	// ceiling is what a node must stay under to take a pod.
	ceiling bounds
}

type loadTier struct{ low, high bounds }

func (s *LowNodeLoad) survey(v *View, pool *LoadPool) *poolSurvey {
	p, all := &poolSurvey{LowNodeLoad: s, pool: pool, v: v}, s.meter(v, false)
	for _, node := range v.Nodes() {
		if node.Up() && v.Sees(node) && s.poolOf(node) == pool && all.measures(node) {
			p.nodes = append(p.nodes, node)
		}
	}
	p.addTier(all, pool.LowThresholds, pool.HighThresholds)
	p.addTier(s.meter(v, true), pool.ProdLowThresholds, pool.ProdHighThresholds)
	return p
}

func (p *poolSurvey) addTier(m *meter, lowThresholds, highThresholds policy.Thresholds) {
	low, high := boundsOf(lowThresholds).readBy(m), boundsOf(highThresholds).readBy(m)
	if p.pool.UseDeviationThresholds {
		off := func(b bound) bool { return lowThresholds[b.resource] == 0 }
		low, high = slices.DeleteFunc(low, off).aroundMean(p.nodes, -1), slices.DeleteFunc(high, off).aroundMean(p.nodes, 1)
	}
	if len(high) > 0 {
		p.tiers, p.ceiling = append(p.tiers, loadTier{low.erring(most), high.erring(least)}), append(p.ceiling, high.erring(most)...)
	}
}

func (p *poolSurvey) balance() {
	var cool []*cluster.NodeState
	hot := make([][]*cluster.NodeState, len(p.tiers))
	for _, node := range p.nodes {
		if !node.Open() {
			continue
		}
		if tier := slices.IndexFunc(p.tiers, func(t loadTier) bool { return p.isHot(t.high, node) }); tier >= 0 {
			hot[tier] = append(hot[tier], node)
		} else if p.ceiling.excess(node, nil, 0) == 0 && slices.ContainsFunc(p.tiers, func(t loadTier) bool { return t.low.excess(node, nil, 0) == 0 }) {
			cool = append(cool, node)
		}
	}
	if !slices.ContainsFunc(hot, func(nodes []*cluster.NodeState) bool { return len(nodes) > 0 }) {
		return
	}
	targets := p.v.enlist(p.nodes, cool, p.NumberOfNodes)
	for i, tier := range p.tiers {
		overflow := overflow{
			v: p.v, high: tier.high, ceiling: p.ceiling, targets: targets, samples: p.pool.condition().ConsecutiveAbnormalities,
			admits: func(to *cluster.NodeState) bool { return p.poolOf(to) == p.pool },
			// The bias is larger than any pod's relief can be, so pods are ordered by tier first and by relief
			// second.
			bias: func(pod *cluster.Pod) float64 { return -100 * float64(pod.Tier()) },
		}
		overflow.drain(hot[i], func(node *cluster.NodeState) float64 { return p.weighted(tier.high, node) })
	}
}

func (p *poolSurvey) weighted(high bounds, node *cluster.NodeState) (sum float64) {
	for _, b := range high {
		sum += float64(weightOf(p.pool.ResourceWeights, b.resource)) * b.share(node, nil, 0)
	}
	return sum
}

func weightOf(weights map[string]int64, resource corev1.ResourceName) int64 {
	if weight, ok := weights[string(resource)]; ok {
		return weight
	}
	return 1
}

// isHot reports whether the node is over its bounds now, and has been for enough samples in a row. With fewer
// samples than that, it must have been over in all of them.
func (p *poolSurvey) isHot(high bounds, node *cluster.NodeState) bool {
	if high.excess(node, nil, 0) == 0 {
		return false
	}
	condition, m := p.pool.condition(), high[0].meter
	series := m.series(node)
	last := series[len(series)-1].At
	armed, hotRun, normalRun := false, 0, 0
	for _, e := range series {
		if slices.ContainsFunc(high, func(b bound) bool { return m.share(b.resource, node, e.Least, nil, 0)-b.limit > tolerance }) {
			hotRun, normalRun = hotRun+1, 0
		} else {
			hotRun, normalRun = 0, normalRun+1
		}
		if hotRun >= condition.ConsecutiveAbnormalities {
			armed = last.Sub(e.At) <= condition.Timeout
		} else if normalRun >= max(1, condition.ConsecutiveNormalities) {
			armed = false
		}
	}
	return armed || hotRun == len(series)
}
