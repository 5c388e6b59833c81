package telemetry

import (
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"reseat.dev/reseat/internal/move"
)

// The results of an eviction that are not the reason of a refusal.
const (
	resultAccepted = "Accepted"
	resultDryRun   = "DryRun"
)

// The results of a pin.
const (
	resultHonoured = "Honoured"
	resultMissed   = "Missed"
)

// metrics are reseat's own. Every label comes from a closed or a bounded set, so their number
// does not grow with the cluster.
type metrics struct {
	triggers, writes, pins, goals       *prometheus.CounterVec
	evictions, moves, holds, downtime   teamCounter
	eventsDropped                       prometheus.Counter
	queueWait, toEviction, moveDuration prometheus.Histogram
	runDuration                         *prometheus.HistogramVec
	gauges                              *gaugeCollector
	strategies                          sync.Map
}

func newMetrics(registry prometheus.Registerer, version string, mostNamespaces int) *metrics {
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	namespaces := &namespaceLabels{most: mostNamespaces, seen: map[string]bool{}}
	byTeam := func(name, help string, labels ...string) teamCounter {
		if mostNamespaces > 0 {
			labels = append(labels, "namespace")
		}
		return teamCounter{counter(name, help, labels...), namespaces}
	}
	histogram := func(name, help string, buckets ...float64) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	m := &metrics{
		triggers:  counter("reseat_triggers_total", "Changes that made reseat look again.", "kind"),
		evictions: byTeam("reseat_evictions_total", "Evictions, by result: Accepted, DryRun or the reason of the refusal.", "strategy", "result"),
		moves:     byTeam("reseat_moves_total", "Moves that have ended.", "strategy", "outcome"),
		holds:     byTeam("reseat_holds_total", "Times that a pod became held.", "reason"),
		downtime:  byTeam("reseat_downtime_seconds_total", "Time for which moves left a workload with no available pod.", "strategy"),
		goals:     counter("reseat_goals_total", "Goals that have ended.", "kind", "outcome"),
		writes:    counter("reseat_temporary_writes_total", "Writes for surge, steer and pin, and their undoing, by result: Accepted or Refused.", "action", "result"),
		pins:      counter("reseat_pinned_moves_total", "Pinned moves whose replacement was bound, by result: Honoured or Missed.", "result"),
		eventsDropped: with.NewCounter(prometheus.CounterOpts{
			Name: "reseat_events_dropped_total", Help: "Kubernetes Events that could not be written.",
		}),
		queueWait: histogram("reseat_queue_wait_seconds", "Time from queueing a trigger to running it.",
			.001, .01, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300),
		toEviction: histogram("reseat_trigger_to_eviction_seconds", "Time from a trigger to the acceptance of an eviction that it caused.",
			.05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300),
		moveDuration: histogram("reseat_move_duration_seconds", "Time from an eviction to the move's outcome.",
			1, 2.5, 5, 10, 20, 30, 60, 120, 300),
		runDuration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "reseat_run_duration_seconds", Help: "Time that one run of a strategy took.",
			Buckets: []float64{.0001, .001, .01, .05, .1, .5, 1, 5},
		}, []string{"strategy"}),
		gauges: newGaugeCollector(),
	}
	registry.MustRegister(m.gauges)
	with.NewGauge(prometheus.GaugeOpts{
		Name: "reseat_build_info", Help: "Always 1. Its labels name the build.",
		ConstLabels: prometheus.Labels{"version": version, "goversion": runtime.Version()},
	}).Set(1)
	for _, action := range move.Actions() {
		m.writes.WithLabelValues(string(action), resultAccepted)
		m.writes.WithLabelValues(string(action), resultRefused)
	}
	for _, kind := range []move.GoalKind{move.EmptyNode, move.PlacePod} {
		for _, phase := range []move.GoalPhase{move.GoalMet, move.GoalMissed, move.GoalDropped} {
			m.goals.WithLabelValues(string(kind), string(phase))
		}
	}
	m.pins.WithLabelValues(resultHonoured)
	m.pins.WithLabelValues(resultMissed)
	for _, reason := range move.Reasons() {
		m.holds.in("", string(reason))
	}
	return m
}

func (m *metrics) ran(run *move.Run) {
	strategy := run.Key.Strategy
	// increase() misses the step by which a series appears, so each starts at zero.
	if _, known := m.strategies.LoadOrStore(strategy, struct{}{}); !known {
		m.evictions.in("", strategy, resultAccepted)
		m.downtime.in("", strategy)
		for _, outcome := range move.Outcomes() {
			m.moves.in("", strategy, string(outcome))
		}
	}
	observe(m.queueWait, run.Queued, run.Started)
	observe(m.runDuration.WithLabelValues(strategy), run.Started, run.Ended)
}

func (m *metrics) evicted(mv *move.Move, answered time.Time, refusal *move.Hold) {
	if refusal != nil {
		m.evictions.in(mv.Pod.Namespace, mv.Strategy, string(refusal.Reason)).Inc()
		return
	}
	m.evictions.in(mv.Pod.Namespace, mv.Strategy, resultAccepted).Inc()
	observe(m.toEviction, mv.Cause.At, answered)
}

func (m *metrics) ended(result *move.Result) {
	m.moves.in(result.Move.Pod.Namespace, result.Move.Strategy, string(result.Outcome)).Inc()
	m.downtime.in(result.Move.Pod.Namespace, result.Move.Strategy).Add(result.Downtime.Seconds())
	if result.Revises != "" {
		return
	}
	observe(m.moveDuration, result.Evicted, result.Ended)
	switch {
	case !result.Move.Pinned || result.Landed == "":
	case result.Landed == result.Move.To:
		m.pins.WithLabelValues(resultHonoured).Inc()
	default:
		m.pins.WithLabelValues(resultMissed).Inc()
	}
}

// observe skips a start that is unknown, as it may be for another leader's move.
func observe(seconds prometheus.Observer, from, to time.Time) {
	if !from.IsZero() {
		seconds.Observe(max(0, to.Sub(from).Seconds()))
	}
}
