// Package telemetry shows what the controller does, as spans, Prometheus metrics
// and Kubernetes Events.
package telemetry

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"reseat.dev/reseat/internal/kube"
	"reseat.dev/reseat/internal/move"
)

// flushTimeout is all that a dead collector or API server can add to a shutdown.
const flushTimeout = time.Second

// Options configure a Recorder. The zero value sends nothing anywhere.
type Options struct {
	Version string
	// Client writes the Events. With none, or in a dry run, there are no Events.
	Client kube.Client
	DryRun bool
	// Upstream adds the metrics and Events of kubernetes-sigs/descheduler.
	Upstream bool
	// Namespaces is how many get a label of their own in the metrics. With zero there is no such label.
	Namespaces int
	// Tracing is nil when tracing is off. The Recorder shuts it down.
	Tracing *Tracing
}

// Recorder is told what happens. Its methods are safe for concurrent use, and
// only Close ever waits.
type Recorder struct {
	registry *prometheus.Registry
	metrics  *metrics
	// Each of these is nil when it is off.
	upstream *upstreamMetrics
	tracing  *Tracing
	events   *events
}

// New makes a Recorder, which runs until Close. It takes only its logger from
// ctx, so that what happens during a shutdown is still recorded.
func New(ctx context.Context, options Options) *Recorder {
	r := &Recorder{registry: prometheus.NewRegistry(), tracing: options.Tracing}
	r.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	r.metrics = newMetrics(r.registry, options.Version, options.Namespaces)
	if options.Upstream {
		r.upstream = newUpstreamMetrics(r.registry, options.Version)
	}
	if options.Client != nil && !options.DryRun {
		r.events = startEvents(ctx, options.Client, options.Upstream, r.metrics.eventsDropped)
	}
	return r
}

// Discard makes a Recorder that sends nothing and needs no Close.
func Discard() *Recorder { return New(context.Background(), Options{}) }

// Metrics serves the Prometheus metrics.
func (r *Recorder) Metrics() http.Handler {
	// A gzip writer costs a megabyte, to save a few kilobytes.
	return promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{DisableCompression: true, MaxRequestsInFlight: 4})
}

// Close sends what is still queued, for at most a second.
func (r *Recorder) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	flushed := make(chan struct{})
	go func() {
		defer close(flushed)
		if r.tracing != nil {
			r.tracing.shutdown(ctx)
		}
	}()
	if r.events != nil {
		r.events.close(ctx)
	}
	<-flushed
}

// Triggered counts a trigger, and points cause.Span at a new span: a child of
// the one it pointed at, if any.
func (r *Recorder) Triggered(cause *move.Cause) {
	r.metrics.triggers.WithLabelValues(string(cause.Kind)).Inc()
	if r.tracing != nil {
		cause.Span = r.tracing.trigger(cause)
	}
}

// Ran records a run that has ended, and returns the span that its moves belong to.
func (r *Recorder) Ran(run *move.Run) move.SpanRef {
	r.metrics.ran(run)
	if r.upstream != nil {
		r.upstream.ran(run)
	}
	if r.tracing == nil {
		return move.SpanRef{}
	}
	return r.tracing.run(run)
}

// Evicted records the API server's answer to an eviction. refusal is nil if it
// was accepted.
func (r *Recorder) Evicted(m *move.Move, sent, answered time.Time, refusal *move.Hold) {
	r.metrics.evicted(m, answered, refusal)
	if r.upstream != nil {
		r.upstream.evicted(m, refusal)
	}
	if r.tracing != nil {
		r.tracing.evict(m, sent, answered, refusal)
	}
	if r.events != nil {
		r.events.evicted(m, answered, refusal)
	}
}

// WouldEvict records a move that a dry run only reported.
func (r *Recorder) WouldEvict(m *move.Move) {
	r.metrics.evictions.in(m.Pod.Namespace, m.Strategy, resultDryRun).Inc()
	if r.upstream != nil {
		r.upstream.evicted(m, nil)
	}
}

// Ended records how a move turned out.
func (r *Recorder) Ended(result *move.Result) {
	r.metrics.ended(result)
	if r.tracing != nil {
		r.tracing.replacement(result)
	}
	if r.events != nil {
		r.events.ended(result)
	}
}

// GoalEnded records how a goal turned out.
func (r *Recorder) GoalEnded(result move.GoalResult) {
	r.metrics.goals.WithLabelValues(string(result.Goal.Kind), string(result.Phase)).Inc()
	if pod := result.Pod; r.events != nil && pod != nil {
		r.events.enqueue(r.events.ofMoves, &event{
			regarding: podReference(pod), controller: ownController, action: "MakeRoom", reason: "Room" + string(result.Phase), at: time.Now(),
			warning: result.Phase == move.GoalMissed, note: result.Strategy + " moved other pods for the sake of this one: " + result.Detail,
		})
	}
}

// Held records a pod that is newly held, or held for a new reason.
func (r *Recorder) Held(held *move.Held) {
	r.metrics.holds.in(held.Pod.Namespace, string(held.Reason)).Inc()
	if r.events != nil {
		r.events.held(held)
	}
}

// NotifyFailures switches the EvictionFailed Event on or off, as a policy's
// evictionFailureEventNotification asks.
func (r *Recorder) NotifyFailures(on bool) {
	if r.events != nil {
		r.events.notifyFailures.Store(on)
	}
}

// Publish replaces the values that scrapes report. It keeps gauges.Holds, so the
// caller must not change that map afterwards.
func (r *Recorder) Publish(gauges Gauges) { r.metrics.gauges.current.Store(&gauges) }
