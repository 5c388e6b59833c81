package cluster

import "time"

// Estimate is what one sample implies about a node with the pods that it has now.
//
// A sample lags, and how much it shows of a recent move is unknown. So a node
// should give up pods only by Least, and take them only by Most.
type Estimate struct {
	At time.Time
	// Least takes off the pods that have left, Most adds those that have come, and
	// Likely does both.
	Least, Likely, Most Amount
}

type estimatesKey struct {
	source   UsageSource
	node     *NodeState
	prodOnly bool
}

type estimates struct {
	turnover uint64
	series   []Estimate
}

// Estimates returns one for each sample kept of the node, oldest first. With prodOnly
// they count only the pods of that tier. The result is shared.
func (c *Cluster) Estimates(u *Usage, node *NodeState, prodOnly bool) []Estimate {
	key := estimatesKey{u.Source, node, prodOnly}
	if known, ok := c.estimates[key]; ok && known.turnover == node.turnover {
		return known.series
	}
	record := u.nodes[node.Name]
	if record.samples == nil {
		return nil
	}
	left, came := make([]Amount, len(record.samples)), make([]Amount, len(record.samples))
	count := func(sums []Amount, pod *Pod, applies func(*nodeSample) bool) {
		for i := range sums {
			if applies(&record.samples[i]) && (!prodOnly || pod.Tier() == Prod) {
				sums[i] = sums[i].Plus(u.Of(pod), 1)
			}
		}
	}
	for _, t := range record.tenants {
		if pod := c.current(t.pod, node); pod == nil || !pod.Live() {
			count(left, t.pod, func(s *nodeSample) bool { return t.gone.IsZero() || t.gone.After(s.from()) })
		}
	}
	for _, pod := range node.Pods {
		if pod.Live() {
			count(came, pod, func(s *nodeSample) bool { return pod.Assumed || pod.Started.IsZero() || pod.Started.After(s.from()) })
		}
	}

	series := make([]Estimate, len(record.samples))
	for i, sample := range record.samples {
		if prodOnly {
			sample.Amount = sample.prod
		}
		least := sample.Plus(left[i], -1)
		series[i] = Estimate{sample.At, least, least.Plus(came[i], 1), sample.Plus(came[i], 1)}
	}
	c.estimates[key] = estimates{node.turnover, series}
	return series
}

// Of returns what a pod uses. One that has not been measured is taken to use as much
// as the pod that it stands in for, else its busiest sibling, else its requests.
func (u *Usage) Of(pod *Pod) Amount {
	if use := u.useOf(pod.original()); use.measured() {
		return use.Amount
	}
	if busiest, ok := u.workloads[pod.Workload()]; ok {
		return busiest
	}
	if u.Source != "" {
		return Amount{MilliCPU: pod.NonZero.MilliCPU}
	}
	return Amount{pod.NonZero.MilliCPU, pod.NonZero.Memory}
}

// Measured returns when the pod itself was last measured, or zero.
func (u *Usage) Measured(pod *Pod) time.Time { return u.useOf(pod).time() }

func (u *Usage) useOf(pod *Pod) podUsage {
	record := u.nodes[pod.Node]
	return record.useOf(hashOfUID(pod.UID))
}

// Latest returns the node's last sample as it was taken, if there is one.
func (u *Usage) Latest(node string) (Sample, bool) {
	samples := u.nodes[node].samples
	if len(samples) == 0 {
		return Sample{}, false
	}
	return samples[len(samples)-1].Sample, true
}
