package telemetry

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

const (
	ownController      = "reseat.dev/reseat"
	upstreamController = "sigs.k8s.io.descheduler"

	// repeatAfter is a little under the hour for which the API server keeps an Event.
	repeatAfter = 50 * time.Minute
)

// event is a Kubernetes Event before it is sent.
type event struct {
	regarding                  corev1.ObjectReference
	related                    *corev1.ObjectReference
	controller, action, reason string
	note                       string
	warning                    bool
	at                         time.Time
}

// topic is what repeated Events have in common. Replicas that are held for one
// reason share one.
type topic struct {
	subject       cluster.Key
	event, reason string
}

func (e *events) evicted(m *move.Move, at time.Time, refusal *move.Hold) {
	pod := m.Pod
	onPod := &event{regarding: podReference(pod), controller: ownController, action: "Evict", reason: "Descheduled", at: at,
		note: fmt.Sprintf("%s evicted pod %s from node %s: %s", m.Strategy, pod.Name, nodeName(pod.Node), m.Why)}
	if e.upstream {
		onPod.controller, onPod.action, onPod.reason = upstreamController, "Descheduled", m.Strategy
		onPod.note = fmt.Sprintf("pod eviction from %s node by sigs.k8s.io/descheduler", pod.Node)
	}
	if refusal != nil {
		if !e.notifyFailures.Load() || e.repeats(topic{pod.Key(), "EvictionFailed", string(refusal.Reason)}, at) {
			return
		}
		if !e.upstream {
			onPod.note = fmt.Sprintf("%s's eviction of pod %s from node %s", m.Strategy, pod.Name, nodeName(pod.Node))
		}
		onPod.warning, onPod.reason, onPod.note = true, "EvictionFailed", onPod.note+" failed: "+refusal.Detail
		e.enqueue(e.ofHolds, onPod)
		return
	}
	e.enqueue(e.ofMoves, onPod)

	evicting := onWorkload(pod, m.WorkloadUID, "Evict", "Evicting", at)
	evicting.note = fmt.Sprintf("%s is moving pod %s off node %s: %s", m.Strategy, pod.Name, nodeName(pod.Node), m.Why)
	if m.AskedBy != "" {
		evicting.note += "; asked for by " + m.AskedBy
	}
	if m.Pinned {
		evicting.note += "; its replacement is pinned to node " + m.To
	} else if m.To != "" {
		evicting.note += "; its replacement should land on node " + m.To
	}
	e.enqueue(e.ofMoves, evicting)
}

func (e *events) ended(result *move.Result) {
	m := result.Move
	complete := onWorkload(m.Pod, m.WorkloadUID, "Evict", "EvictComplete", result.Ended)
	complete.warning = result.Outcome.Failed() || result.Outcome == move.DidNotHelp
	complete.note = fmt.Sprintf("%s moved pod %s off node %s: %s", m.Strategy, m.Pod.Name, nodeName(m.Pod.Node), result.Outcome)
	if result.PutBack {
		complete.note = fmt.Sprintf("%s gave up the surge, and pod %s stays on node %s: %s", m.Strategy, m.Pod.Name, m.Pod.Node, result.Outcome)
	} else if result.Landed != "" {
		complete.note += fmt.Sprintf("; pod %s is on node %s", result.Replacement, result.Landed)
	}
	if result.Detail != "" {
		complete.note += "; " + result.Detail
	}
	e.enqueue(e.ofMoves, complete)
}

func (e *events) held(held *move.Held) {
	// A namespace that has not opted in is not written to, and a pause would mark every workload.
	if held.Reason.Passing() || held.Reason == move.NotOptedIn || held.Reason == move.Paused || held.Reason == move.StateForbidden {
		return
	}
	pod, now := held.Pod, time.Now()
	if e.repeats(topic{pod.Workload(), "Held", string(held.Reason)}, now) {
		return
	}
	stays := onWorkload(pod, held.WorkloadUID, "Hold", "Held", now)
	stays.note = fmt.Sprintf("%s would move pod %s off node %s, but it is held (%s): %s",
		held.Strategy, pod.Name, nodeName(pod.Node), held.Reason, held.Detail)
	if held.Fix != "" {
		stays.note += "; to change that: " + held.Fix
	}
	e.enqueue(e.ofHolds, stays)
}

// repeats reports whether the topic had an Event lately, and notes it if not.
func (e *events) repeats(about topic, now time.Time) bool {
	if seen, ok := e.recent.Get(about); ok {
		if last, _ := seen.(time.Time); now.Sub(last) < repeatAfter {
			return true
		}
	}
	e.recent.Add(about, now)
	return false
}

func nodeName(name string) string { return cmp.Or(name, "<none>") }

func podReference(pod *cluster.Pod) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

var apiVersions = map[cluster.Kind]string{
	cluster.KindDeployment: "apps/v1", cluster.KindReplicaSet: "apps/v1", cluster.KindStatefulSet: "apps/v1",
	cluster.KindDaemonSet: "apps/v1", cluster.KindJob: "batch/v1", cluster.KindReplicationController: "v1",
}

// onWorkload needs the UID because kubectl describe finds Events by it.
func onWorkload(pod *cluster.Pod, uid types.UID, action, reason string, at time.Time) *event {
	e := &event{regarding: podReference(pod), controller: ownController, action: action, reason: reason, at: at}
	if workload := pod.Workload(); workload != pod.Key() {
		e.related = new(e.regarding)
		e.regarding = corev1.ObjectReference{
			APIVersion: apiVersions[workload.Kind], Kind: string(workload.Kind), Namespace: workload.Namespace, Name: workload.Name, UID: uid,
		}
		if pod.Owner.Kind == workload.Kind {
			e.regarding.UID = pod.Owner.UID
		}
	}
	return e
}
