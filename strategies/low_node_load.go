package strategies

import (
	"fmt"
	"time"

	"reseat.dev/reseat/internal/policy"
)

// LowNodeLoad is Koordinator's strategy: it moves pods from nodes whose
// measured usage stays high to nodes where it is low.
type LowNodeLoad struct {
	policy.EvictableScope
	// LoadPool is the pool of the nodes that no entry of NodePools selects.
	LoadPool
	// Paused turns the strategy off.
	Paused bool `json:"paused"`
	// DryRun reports its moves without making them.
	DryRun bool `json:"dryRun"`
	// NodeFit is always in effect: a pod moves only where it fits.
	NodeFit bool `json:"nodeFit" harmless:"true"`
	// PodSelectors, when set, limit it to pods that match one of them.
	PodSelectors []PodSelector `json:"podSelectors"`
	// NumberOfNodes is the count of cool nodes that must be exceeded.
	NumberOfNodes int `json:"numberOfNodes"`
	// NodeMetricExpirationSeconds is the age at which a node's sample no longer counts.
	NodeMetricExpirationSeconds int64 `json:"nodeMetricExpirationSeconds" min:"1"`
	// DetectorCacheTimeout is how long after a node was last hot its count is forgotten.
	DetectorCacheTimeout time.Duration `json:"detectorCacheTimeout"`
	// NodePools are balanced each on its own. Unset thresholds, weights and anomalyCondition are inherited.
	NodePools []NamedLoadPool `json:"nodePools"`
}

// LoadPool is a set of nodes and the bounds on their usage.
type LoadPool struct {
	// NodeSelector picks the pool's nodes.
	NodeSelector policy.Selector `json:"nodeSelector" of:"nodes"`
	// UseDeviationThresholds reads the thresholds as distances from the pool's mean.
	UseDeviationThresholds bool `json:"useDeviationThresholds"`
	// LowThresholds make a node cool when every resource is at or below them.
	LowThresholds policy.Thresholds `json:"lowThresholds"`
	// HighThresholds make a node hot when any resource is above them.
	HighThresholds policy.Thresholds `json:"highThresholds"`
	// ProdLowThresholds are LowThresholds for the usage of prod-tier pods.
	ProdLowThresholds policy.Thresholds `json:"prodLowThresholds"`
	// ProdHighThresholds are HighThresholds for the usage of prod-tier pods.
	ProdHighThresholds policy.Thresholds `json:"prodHighThresholds"`
	// ResourceWeights rank hot nodes. A resource that is not listed weighs 1.
	ResourceWeights map[string]int64 `json:"resourceWeights" harmless:"true"`
	// AnomalyCondition says how long a node must be hot.
	AnomalyCondition *AnomalyCondition `json:"anomalyCondition"`
}

// NamedLoadPool is an entry of nodePools.
type NamedLoadPool struct {
	Name string `json:"name" harmless:"true"`
	LoadPool
}

// PodSelector is an entry of podSelectors.
type PodSelector struct {
	Name     string          `json:"name" harmless:"true"`
	Selector policy.Selector `json:"selector"`
}

// AnomalyCondition tells a lasting hot spot from a spike.
type AnomalyCondition struct {
	// ConsecutiveAbnormalities is the number of hot samples in a row that make a node hot.
	ConsecutiveAbnormalities int `json:"consecutiveAbnormalities" min:"1"`
	// ConsecutiveNormalities is the number of normal samples in a row that end that.
	ConsecutiveNormalities int `json:"consecutiveNormalities"`
	// Timeout is how long a node counts as hot before it is counted afresh.
	Timeout time.Duration `json:"timeout"`
}

// SetDefaults sets Koordinator's defaults.
func (c *AnomalyCondition) SetDefaults() {
	*c = AnomalyCondition{ConsecutiveAbnormalities: 5, ConsecutiveNormalities: 3, Timeout: time.Minute}
}

// SetDefaults sets Koordinator's defaults.
func (s *LowNodeLoad) SetDefaults() {
	s.NodeFit = true
	s.NodeMetricExpirationSeconds = 180
	s.DetectorCacheTimeout = 5 * time.Minute
	s.AnomalyCondition = new(AnomalyCondition)
	s.AnomalyCondition.SetDefaults()
}

// Check implements policy.Args. It also fills in what each pool inherits.
func (s *LowNodeLoad) Check(r *policy.Report) {
	r.NeedKubernetesMetrics()
	s.NodeFit = true
	s.check(r, "")
	bounds := len(s.HighThresholds) + len(s.ProdHighThresholds)
	for i := range s.NodePools {
		pool := &s.NodePools[i].LoadPool
		pool.inherit(&s.LoadPool)
		pool.check(r, fmt.Sprint("nodePools.", i, "."))
		bounds += len(pool.HighThresholds) + len(pool.ProdHighThresholds)
	}
	if bounds == 0 {
		r.Warn("highThresholds", "no thresholds are set, so nothing will move", "set lowThresholds and highThresholds")
	}
	r.Differs("LowNodeLoad reads metrics.k8s.io in place of NodeMetric objects, and a node belongs to one pool only.")
}

func (p *LoadPool) inherit(from *LoadPool) {
	for own, inherited := range map[*policy.Thresholds]policy.Thresholds{
		&p.LowThresholds: from.LowThresholds, &p.HighThresholds: from.HighThresholds,
		&p.ProdLowThresholds: from.ProdLowThresholds, &p.ProdHighThresholds: from.ProdHighThresholds,
	} {
		if *own == nil {
			*own = inherited
		}
	}
	if p.ResourceWeights == nil {
		p.ResourceWeights = from.ResourceWeights
	}
	if p.AnomalyCondition == nil {
		p.AnomalyCondition = from.AnomalyCondition
	}
}

func (p *LoadPool) check(r *policy.Report, at string) {
	ordered := !p.UseDeviationThresholds
	policy.CheckPairs(r, at+"lowThresholds", p.LowThresholds, at+"highThresholds", p.HighThresholds, ordered)
	policy.CheckPairs(r, at+"prodLowThresholds", p.ProdLowThresholds, at+"prodHighThresholds", p.ProdHighThresholds, ordered)
	p.HighThresholds.CheckMeasurable(r, at+"highThresholds", policy.KubernetesMetrics)
	p.ProdHighThresholds.CheckMeasurable(r, at+"prodHighThresholds", policy.KubernetesMetrics)
	for _, name := range p.ProdHighThresholds.Resources() {
		if high, ok := p.HighThresholds[name]; ok && p.ProdHighThresholds[name] > high {
			r.Refuse(at+"prodHighThresholds."+string(name), fmt.Sprintf("prodHighThresholds.%s is above highThresholds.%[1]s", name), "lower it: prod pods are a part of the node's usage")
		}
	}
	if p.UseDeviationThresholds {
		policy.CheckDeviations(r, at+"useDeviationThresholds", p.LowThresholds, p.HighThresholds)
	}
}
