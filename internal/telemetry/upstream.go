package telemetry

import (
	"runtime"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"reseat.dev/reseat/internal/move"
)

// upstreamMetrics are those of kubernetes-sigs/descheduler, each under its name
// since 0.34 and its name before, so that existing dashboards keep working.
type upstreamMetrics struct {
	evictions  []*prometheus.CounterVec
	loops      []prometheus.Histogram
	strategies []*prometheus.HistogramVec
}

func newUpstreamMetrics(registry prometheus.Registerer, version string) *upstreamMetrics {
	with := promauto.With(registry)
	u := &upstreamMetrics{}
	for _, name := range []string{"descheduler_pods_evicted_total", "descheduler_pods_evicted"} {
		u.evictions = append(u.evictions, with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: "Evictions, by result."},
			[]string{"result", "strategy", "profile", "namespace", "node"}))
	}
	buckets := []float64{.01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 25, 50, 100}
	for _, prefix := range []string{"descheduler_", "descheduler_descheduler_"} {
		u.loops = append(u.loops, with.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "loop_duration_seconds", Help: "Time that a run over the whole cluster took.",
			Buckets: slices.Concat(buckets, []float64{250, 500}),
		}))
		u.strategies = append(u.strategies, with.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "strategy_duration_seconds", Help: "Time that one run of a strategy took.", Buckets: buckets,
		}, []string{"strategy", "profile"}))
	}
	with.NewGauge(prometheus.GaugeOpts{
		Name: "descheduler_build_info", Help: "Always 1. Its labels name the build.",
		ConstLabels: prometheus.Labels{
			"GoVersion": runtime.Version(), "AppVersion": version, "DeschedulerVersion": version, "GitBranch": "", "GitSha1": "",
		},
	}).Set(1)
	return u
}

func (u *upstreamMetrics) ran(run *move.Run) {
	for _, strategies := range u.strategies {
		observe(strategies.WithLabelValues(run.Key.Strategy, run.Key.Profile), run.Started, run.Ended)
	}
	if run.Key.Scope == move.Everything {
		for _, loops := range u.loops {
			observe(loops, run.Started, run.Ended)
		}
	}
}

func (u *upstreamMetrics) evicted(m *move.Move, refusal *move.Hold) {
	result := "success"
	if refusal != nil {
		result = "error"
	}
	for _, evictions := range u.evictions {
		evictions.WithLabelValues(result, m.Strategy, m.Profile, m.Pod.Namespace, m.Pod.Node).Inc()
	}
}
