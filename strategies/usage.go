package strategies

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

const (
	// lastingSamples is how many samples in a row tell a lasting load from a spike.
	lastingSamples = 3
	// sampleLife is the age at which a sample no longer counts.
	sampleLife = 3 * time.Minute
	// mostNamed bounds the notes about nodes that have no sample.
	mostNamed = 10
)

// measurer is a strategy that can read measured usage.
type measurer interface {
	// usageNeed reports false if its arguments tell it to go by requests.
	usageNeed() (cluster.UsageNeed, bool)
}

// UsageNeeds returns the sources of usage that a policy's strategies read, once each.
func UsageNeeds(p *policy.Policy) []cluster.UsageNeed {
	var needs []cluster.UsageNeed
	for i := range p.Profiles {
		for _, strategy := range p.Profiles[i].Strategies {
			m, ok := strategy.Args.(measurer)
			if !ok {
				continue
			}
			need, measures := m.usageNeed()
			if at := slices.IndexFunc(needs, func(n cluster.UsageNeed) bool { return n.Source == need.Source }); measures && at >= 0 {
				needs[at].Samples, needs[at].Wanted = max(needs[at].Samples, need.Samples), max(needs[at].Wanted, need.Wanted)
			} else if measures {
				needs = append(needs, need)
			}
		}
	}
	return needs
}

func needOf(argument *policy.MetricsUtilization) (cluster.UsageNeed, bool) {
	source := cluster.UsageSource(argument.Prometheus.Query)
	return cluster.UsageNeed{Source: source, Samples: lastingSamples, Wanted: lastingSamples}, argument.Source != ""
}

func usageConcerns(m measurer, change move.Change) []move.Scope {
	if usage, ok := change.New.(*cluster.Usage); ok {
		if need, measures := m.usageNeed(); measures && need.Source == usage.Source {
			return everything
		}
	}
	return loadConcerns(change)
}

// side says which of the recent usage samples a reading takes.
type side uint8

const (
	// likely is the mean of the recent samples.
	likely side = iota
	// least is the lowest of them. It decides whether a node gives up pods, so that a spike moves nothing.
	least
	// most is the highest of them. It decides whether a node takes a pod, so that a dip fills nothing.
	most
)

// meter reads measured usage. A nil meter reads requests.
type meter struct {
	v      *View
	source cluster.UsageSource
	// usage is nil until the source has been polled.
	usage *cluster.Usage
	// span is how many of the last samples a reading covers.
	span int
	// life is the age at which the last sample expires. Samples from before a silence longer than gap are ignored.
	life, gap time.Duration
	prodOnly  bool
	// rawSizes, if not nil, keeps what Koordinator's annotation says of each node.
	rawSizes map[*cluster.Node]cluster.Amount
}

func (v *View) meterFor(s measurer) *meter {
	need, measures := s.usageNeed()
	if !measures {
		return nil
	}
	return &meter{v: v, source: need.Source, usage: v.Usage(need.Source), span: lastingSamples, life: sampleLife, gap: sampleLife}
}

// series returns the node's unbroken run of samples, or nil if it has ended.
func (m *meter) series(node *cluster.NodeState) []cluster.Estimate {
	if m.usage == nil {
		return nil
	}
	series := m.v.Estimates(m.usage, node, m.prodOnly)
	if len(series) == 0 || m.v.Now.Sub(series[len(series)-1].At) > m.life {
		return nil
	}
	first := len(series) - 1
	for first > 0 && series[first].At.Sub(series[first-1].At) <= m.gap {
		first--
	}
	return series[first:]
}

func (m *meter) measures(node *cluster.NodeState) bool { return m == nil || m.series(node) != nil }

func (m *meter) used(node *cluster.NodeState, s side) cluster.Amount {
	if m == nil {
		return amountOf(&node.Staying.NonZero)
	}
	series := m.series(node)
	if series = series[max(0, len(series)-m.span):]; len(series) == 0 {
		return cluster.Amount{}
	}
	low, high, sum := series[0].Least, series[0].Most, cluster.Amount{}
	for _, e := range series {
		low, high, sum = low.Min(e.Least), high.Max(e.Most), sum.Plus(e.Likely, 1)
	}
	count := int64(len(series))
	return [...]cluster.Amount{likely: {MilliCPU: sum.MilliCPU / count, Memory: sum.Memory / count}, least: low, most: high}[s]
}

func amountOf(r *cluster.Resources) cluster.Amount {
	return cluster.Amount{MilliCPU: r.MilliCPU, Memory: r.Memory}
}

func (m *meter) counts(pod *cluster.Pod) bool { return !m.prodOnly || pod.Tier() == cluster.Prod }

// with returns what the node uses with times × pod added.
func (m *meter) with(node *cluster.NodeState, s side, pod *cluster.Pod, times int64) cluster.Amount {
	if times == 0 || m.usage == nil || !m.counts(pod) {
		return m.used(node, s)
	}
	return m.used(node, s).Plus(m.usage.Of(pod), times)
}

// size is allocatable, unless Koordinator has inflated that to overcommit the node.
func (m *meter) size(node *cluster.NodeState) cluster.Amount {
	size := node.Size
	if m.rawSizes == nil || !node.Marks.Has(cluster.MarkRawAllocatable) {
		return size
	}
	if _, known := m.rawSizes[node.Node]; !known {
		var list corev1.ResourceList
		if json.Unmarshal([]byte(node.Marks[cluster.MarkRawAllocatable]), &list) == nil {
			raw := cluster.ResourcesOf(list)
			size = cluster.Amount{MilliCPU: cmp.Or(max(0, raw.MilliCPU), size.MilliCPU), Memory: cmp.Or(max(0, raw.Memory), size.Memory)}
		}
		m.rawSizes[node.Node] = size
	}
	return m.rawSizes[node.Node]
}

func (m *meter) sizeIn(resource corev1.ResourceName, node *cluster.NodeState) int64 {
	switch resource {
	case corev1.ResourceMemory:
		return m.size(node).Memory
	case corev1.ResourcePods:
		return node.Allocatable.Pods
	default: // a query's figure is kept as CPU
		return m.size(node).MilliCPU
	}
}

// share is how much of the node's resource an amount is. Pods are counted, not
// measured, so times × pod is added to them here.
func (m *meter) share(resource corev1.ResourceName, node *cluster.NodeState, used cluster.Amount, pod *cluster.Pod, times int64) float64 {
	var amount int64
	switch resource {
	case corev1.ResourceMemory:
		amount = used.Memory
	case corev1.ResourcePods:
		for _, tenant := range node.Pods {
			if tenant.Live() && m.counts(tenant) {
				amount++
			}
		}
		if times != 0 && m.counts(pod) {
			amount += times
		}
	default:
		amount = used.MilliCPU
	}
	return ratio(amount, m.sizeIn(resource, node))
}

// load is the larger of a node's CPU and memory shares, with times × pod added.
func (m *meter) load(node *cluster.NodeState, pod *cluster.Pod, times int64) float64 {
	if m == nil {
		return load(node, pod, times)
	}
	return loadOf(node, m.with(node, likely, pod, times))
}

func loadOf(node *cluster.NodeState, used cluster.Amount) float64 {
	return max(ratio(used.MilliCPU, node.Size.MilliCPU), ratio(used.Memory, node.Size.Memory))
}

// lead is the source's lowest recent load less the target's highest.
func (m *meter) lead(source, target *cluster.NodeState) float64 {
	return loadOf(source, m.used(source, least)) - loadOf(target, m.used(target, most))
}

// wait holds a pod until its node has that many samples, and it has one itself.
func (m *meter) wait(pod *cluster.Pod, node *cluster.NodeState, samples int) *move.Hold {
	if m == nil {
		return nil
	}
	if have := len(m.series(node)); have < m.usage.Needs(samples) {
		return move.Holdf(move.UsageUnknown, move.OnUsage, "%s has given %d of the %d samples of %s that it takes to rule out a spike",
			m.source, have, samples, node.Name)
	}
	if at := m.usage.Measured(pod); !pod.Assumed && (at.IsZero() || m.source == "" && m.v.Now.Sub(at) > m.life) {
		return move.Holdf(move.UsageUnknown, move.OnUsage, "%s has no fresh sample that shows what the pod uses", m.source)
	}
	return nil
}

// noteUnmeasured names the open nodes that a strategy leaves out for want of a sample.
func (m *meter) noteUnmeasured(strategy string) {
	if m == nil {
		return
	}
	var missing []string
	seen := 0
	for _, node := range m.v.Nodes() {
		if !node.Open() || !m.v.Sees(node) {
			continue
		}
		if seen++; !m.measures(node) {
			missing = append(missing, node.Name)
		}
	}
	switch {
	case m.usage == nil: // the first poll is under way
	case len(missing) > 0 && len(missing) == seen:
		m.v.Note(fmt.Sprintf("%s moves nothing while %s has no fresh sample of any node", strategy, m.source))
	case len(missing) > mostNamed:
		m.v.Note(fmt.Sprintf("%s leaves out more than %d nodes, such as %s, while %s has no fresh sample of them", strategy, mostNamed, missing[0], m.source))
	default:
		for _, name := range missing {
			m.v.Note(fmt.Sprintf("%s leaves out node %s while %s has no fresh sample of it", strategy, name, m.source))
		}
	}
}
