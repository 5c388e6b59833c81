package telemetry

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"reseat.dev/reseat/internal/move"
)

// Gauges are the controller's current values.
type Gauges struct {
	QueueDepth int
	// Tokens is how many evictions the throttle would allow at once.
	Tokens   float64
	InFlight int
	// Holds counts the held pods by reason.
	Holds map[move.Reason]int
	// Imbalance is the load of the fullest node less that of the emptiest, from 0 to 1.
	Imbalance float64
	// OptedIn counts the namespaces whose pods may move.
	OptedIn int
	// OldestGate is when the oldest pod that has reseat's scheduling gate was created, or zero.
	OldestGate time.Time

	Leader         bool
	Paused         bool
	BreakerOpen    bool
	WatchesHealthy bool
	PolicyRejected bool
	DryRun         bool
	PinsFailing    bool
}

type gauge struct {
	desc *prometheus.Desc
	read func(*Gauges) float64
}

// gaugeCollector reads the last published Gauges at each scrape, so that
// publishing costs one pointer and a scrape sees values of one moment.
type gaugeCollector struct {
	current atomic.Pointer[Gauges]
	plain   []gauge
	held    *prometheus.Desc
}

func newGaugeCollector() *gaugeCollector {
	c := &gaugeCollector{held: prometheus.NewDesc("reseat_held_pods", "Pods that a strategy would move and a rule holds.", []string{"reason"}, nil)}
	c.current.Store(&Gauges{})
	number := func(name, help string, read func(*Gauges) float64) {
		c.plain = append(c.plain, gauge{prometheus.NewDesc(name, help, nil, nil), read})
	}
	flag := func(name, help string, read func(*Gauges) bool) {
		number(name, help, func(g *Gauges) float64 {
			if read(g) {
				return 1
			}
			return 0
		})
	}
	number("reseat_queue_depth", "Triggers waiting to run.", func(g *Gauges) float64 { return float64(g.QueueDepth) })
	number("reseat_throttle_tokens", "Evictions that the throttle would allow at once.", func(g *Gauges) float64 { return g.Tokens })
	number("reseat_moves_in_flight", "Moves that have started and have no outcome yet.", func(g *Gauges) float64 { return float64(g.InFlight) })
	number("reseat_imbalance_ratio", "Load of the fullest node less that of the emptiest.", func(g *Gauges) float64 { return g.Imbalance })
	number("reseat_opted_in_namespaces", "Namespaces whose pods may move.", func(g *Gauges) float64 { return float64(g.OptedIn) })
	number("reseat_oldest_gate_seconds", "Age of the oldest pod that has reseat's scheduling gate, or 0.", func(g *Gauges) float64 {
		if g.OldestGate.IsZero() {
			return 0
		}
		return max(0, time.Since(g.OldestGate).Seconds())
	})
	flag("reseat_pins_failing", "1 while --pin is set, and the leader can't count on pins.", func(g *Gauges) bool { return g.PinsFailing })
	flag("reseat_leader", "1 if this process is the one that evicts.", func(g *Gauges) bool { return g.Leader })
	flag("reseat_paused", "1 while evictions are paused.", func(g *Gauges) bool { return g.Paused })
	flag("reseat_breaker_open", "1 while failed replacements keep Ready pods from moving.", func(g *Gauges) bool { return g.BreakerOpen })
	flag("reseat_watches_healthy", "1 while every watch is connected.", func(g *Gauges) bool { return g.WatchesHealthy })
	flag("reseat_policy_rejected", "1 while the latest policy is refused and an earlier one is in force.", func(g *Gauges) bool { return g.PolicyRejected })
	flag("reseat_dry_run", "1 in a dry run.", func(g *Gauges) bool { return g.DryRun })
	return c
}

// Describe implements prometheus.Collector.
func (c *gaugeCollector) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(c, out) }

// Collect implements prometheus.Collector.
func (c *gaugeCollector) Collect(out chan<- prometheus.Metric) {
	current := c.current.Load()
	for _, g := range c.plain {
		out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, g.read(current))
	}
	for _, reason := range move.Reasons() {
		out <- prometheus.MustNewConstMetric(c.held, prometheus.GaugeValue, float64(current.Holds[reason]), string(reason))
	}
}
