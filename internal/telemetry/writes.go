package telemetry

import (
	"cmp"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

const resultRefused = "Refused"

var writeSpans = map[move.Action]string{move.Release: "release", move.PutBack: "put-back", move.Steer: "steer", move.Unsteer: "unsteer", move.SetPin: "pin", move.Unpin: "unpin"}

// Wrote records the answer to a temporary write, or to its undoing. refusal is nil
// if it was accepted.
func (r *Recorder) Wrote(w *move.Write, sent, answered time.Time, refusal *move.Hold) {
	result := resultAccepted
	if refusal != nil {
		result = resultRefused
	}
	r.metrics.writes.WithLabelValues(string(w.Action), result).Inc()
	if r.tracing != nil {
		r.tracing.write(w, sent, answered, refusal)
	}
	if r.events != nil && w.Action == move.Release && refusal == nil {
		surging := onWorkload(w.Pod, w.Move.WorkloadUID, "Surge", "Surging", answered)
		surging.note = fmt.Sprintf("%s is starting a replacement for pod %s, before it leaves node %s: %s", w.Move.Strategy, w.Pod.Name, w.Pod.Node, w.Move.Why)
		r.events.enqueue(r.events.ofMoves, surging)
	}
}

func (t *Tracing) write(w *move.Write, sent, answered time.Time, refusal *move.Hold) {
	s := &span{name: writeSpans[w.Action], start: sent, end: answered}
	if w.Move != nil {
		s.parent, s.attributes = w.Move.Span, moveAttributes(w.Move)
	}
	s.attributes = append(s.attributes, attribute.String("reseat.write.subject", w.Subject().String()))
	if refusal != nil {
		s.failure = cmp.Or(refusal.Detail, string(refusal.Reason))
	}
	t.emit(s)
}

// WindowUnreadable records the mistake in a namespace's window.
func (r *Recorder) WindowUnreadable(namespace, mistake string) {
	const reason = "WindowUnreadable"
	now := time.Now()
	if r.events == nil || r.events.repeats(topic{cluster.Key{Kind: cluster.KindNamespace, Name: namespace}, reason, mistake}, now) {
		return
	}
	r.events.enqueue(r.events.ofHolds, &event{
		// Naming a namespace for the namespace puts the Event where its users look.
		regarding:  corev1.ObjectReference{APIVersion: "v1", Kind: string(cluster.KindNamespace), Namespace: namespace, Name: namespace},
		controller: ownController, action: "Hold", reason: reason, warning: true, at: now,
		note: "No pod is moved, because " + mistake,
	})
}
