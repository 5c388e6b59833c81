package telemetry

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"reseat.dev/reseat/internal/move"
)

// span describes something that has already happened. Spans are made after the
// fact, so that the code that decides holds none open.
type span struct {
	name       string
	parent     move.SpanRef
	start, end time.Time
	attributes []attribute.KeyValue
	links      []trace.Link
	// failure is "" if it went well.
	failure string
}

func (t *Tracing) emit(s *span) move.SpanRef {
	known := slices.DeleteFunc(s.attributes, func(a attribute.KeyValue) bool {
		return a.Value.Type() == attribute.STRING && a.Value.AsString() == ""
	})
	ctx := trace.ContextWithSpanContext(context.Background(), spanContext(s.parent))
	_, made := t.tracer.Start(ctx, s.name,
		trace.WithTimestamp(cmp.Or(s.start, s.end)), trace.WithAttributes(known...), trace.WithLinks(s.links...))
	if s.failure != "" {
		made.SetStatus(codes.Error, s.failure)
	}
	made.End(trace.WithTimestamp(s.end))
	id := made.SpanContext()
	return move.SpanRef{TraceID: id.TraceID(), SpanID: id.SpanID(), Sampled: id.IsSampled()}
}

func spanContext(ref move.SpanRef) trace.SpanContext {
	return trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: ref.TraceID, SpanID: ref.SpanID, TraceFlags: trace.TraceFlags(0).WithSampled(ref.Sampled),
	})
}

func (t *Tracing) trigger(cause *move.Cause) move.SpanRef {
	subject := ""
	if cause.Subject.Name != "" {
		subject = cause.Subject.String()
	}
	return t.emit(&span{name: "trigger", parent: cause.Span, start: cause.At, end: cause.At, attributes: []attribute.KeyValue{
		attribute.String("reseat.trigger.kind", string(cause.Kind)),
		attribute.String("reseat.trigger.subject", subject),
		attribute.String("reseat.trigger.detail", cause.Detail),
		attribute.String("k8s.node.name", cause.Node),
	}})
}

func (t *Tracing) run(run *move.Run) move.SpanRef {
	if run.Moves == 0 && run.Holds == 0 && !slices.ContainsFunc(run.Causes, remarkable) {
		return move.SpanRef{}
	}
	var merged []trace.Link
	for i := range run.Causes[1:] {
		merged = appendLink(merged, run.Causes[i+1].Span, "merged")
	}
	strategy := attribute.String("reseat.strategy", run.Key.Strategy)
	queue := t.emit(&span{
		name: "queue", parent: run.Causes[0].Span, start: run.Queued, end: run.Started, links: merged,
		attributes: []attribute.KeyValue{strategy, attribute.Int("reseat.triggers", len(run.Causes))},
	})
	return t.emit(&span{
		name: "strategy", parent: queue, start: run.Started, end: run.Ended, links: appendLink(nil, run.Origin.Span, "origin"),
		attributes: []attribute.KeyValue{
			strategy,
			attribute.String("reseat.profile", run.Key.Profile),
			attribute.String("reseat.scope", run.Key.Scope.String()),
			attribute.Int("reseat.moves", run.Moves),
			attribute.Int("reseat.holds", run.Holds),
			attribute.StringSlice("reseat.hold.reasons", run.Reasons),
		},
	})
}

// remarkable tells the triggers whose runs are worth seeing even when they find
// nothing from those that come all day.
func remarkable(cause move.Cause) bool {
	return cause.Kind != move.Timer && cause.Kind != move.MoveEnded && cause.Kind != move.PodChanged
}

func appendLink(links []trace.Link, to move.SpanRef, relation string) []trace.Link {
	if to == (move.SpanRef{}) {
		return links
	}
	return append(links, trace.Link{SpanContext: spanContext(to), Attributes: []attribute.KeyValue{attribute.String("reseat.link", relation)}})
}

func (t *Tracing) evict(m *move.Move, sent, answered time.Time, refusal *move.Hold) {
	s := &span{name: "evict", parent: m.Span, start: sent, end: answered, attributes: append(moveAttributes(m),
		attribute.String("reseat.why", m.Why), attribute.String("reseat.method", string(m.Method)),
		attribute.String("reseat.steer", strings.Join(m.Steer, ",")))}
	if m.Pinned {
		s.attributes = append(s.attributes, attribute.Bool("reseat.pinned", true))
	}
	if refusal != nil {
		s.failure = cmp.Or(refusal.Detail, string(refusal.Reason))
		s.attributes = append(s.attributes, attribute.String("reseat.hold.reason", string(refusal.Reason)))
	}
	t.emit(s)
}

func (t *Tracing) replacement(result *move.Result) {
	s := &span{name: "replacement", parent: result.Move.Span, start: result.Evicted, end: result.Ended, attributes: append(moveAttributes(result.Move),
		attribute.String("reseat.replacement", result.Replacement),
		attribute.String("reseat.node.landed", result.Landed),
		attribute.String("reseat.outcome", string(result.Outcome)))}
	if result.Outcome.Failed() {
		s.failure = cmp.Or(result.Detail, string(result.Outcome))
	}
	t.emit(s)
}

func moveAttributes(m *move.Move) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("k8s.namespace.name", m.Pod.Namespace),
		attribute.String("k8s.pod.name", m.Pod.Name),
		attribute.String("k8s.node.name", m.Pod.Node),
		attribute.String("reseat.workload", m.Pod.Workload().String()),
		attribute.String("reseat.strategy", m.Strategy),
		attribute.String("reseat.node.predicted", m.To),
	}
}
