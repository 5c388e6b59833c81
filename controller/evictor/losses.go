package evictor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Under upstream's RBAC reseat can neither keep a state nor read an owner's size, so each run would take one more pod
// from an owner that makes no replacement. Events are all that it may write, and it may not read them. So before an
// eviction it writes an Event whose name follows from the pods that stay. If a later run finds that name taken for
// the pods that it sees, no replacement has come.

// recordLoss only logs a failure: a reseat that may write nothing still does its work.
func (e *Evictor) recordLoss(ctx context.Context, m *move.Move) {
	_, err := e.events.Events(m.Pod.Namespace).Create(ctx, lossEvent(m, m.Siblings.Pods), metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		klog.FromContext(ctx).V(1).Info("The next run will not know that this pod's owner lost it", "pod", klog.KRef(m.Pod.Namespace, m.Pod.Name), "err", err)
	}
}

// checkLastLoss holds a pod whose owner has just the pods that an earlier eviction left it.
func (e *Evictor) checkLastLoss(ctx context.Context, m *move.Move) *move.Hold {
	if m.Siblings.Replacing {
		return nil
	}
	events, event := e.events.Events(m.Pod.Namespace), lossEvent(m, append(slices.Clone(m.Siblings.Pods), m.Pod))
	if _, err := events.Create(ctx, event, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); !apierrors.IsAlreadyExists(err) {
		return nil
	}
	// An Event expires an hour after its last change.
	event.Series = &eventsv1.EventSeries{Count: 2, LastObservedTime: metav1.NowMicro()}
	if _, err := events.Update(ctx, event, metav1.UpdateOptions{}); err != nil {
		klog.FromContext(ctx).V(1).Info("An Event could not be renewed", "event", klog.KObj(event), "err", err)
	}
	return move.Holdf(move.Scaling, 0, "%s has made no replacement for a pod that an earlier run evicted", m.Pod.Workload()).
		Fixf("if it was scaled down, run: kubectl delete event -n %s %s", event.Namespace, event.Name)
}

// lossEvent is the same in every run for the same pods, because an update may change nothing but its series.
func lossEvent(m *move.Move, staying []*cluster.Pod) *eventsv1.Event {
	var uids []types.UID
	var newest time.Time
	for _, pod := range staying {
		if uids = append(uids, pod.UID); pod.Created.After(newest) {
			newest = pod.Created
		}
	}
	slices.Sort(uids)
	name := fmt.Sprintf("reseat.%.16x", sha256.Sum256(fmt.Append(nil, uids)))
	workload := m.Pod.Workload()
	return &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: workload.Namespace, Name: name},
		Regarding:  corev1.ObjectReference{Kind: string(workload.Kind), Namespace: workload.Namespace, Name: workload.Name},
		Type:       corev1.EventTypeNormal, Action: "Evict", Reason: "AwaitingReplacement",
		Note:                "reseat is evicting one pod, and will evict no other until that is replaced",
		ReportingController: "reseat.dev/reseat", ReportingInstance: "reseat", EventTime: metav1.NewMicroTime(newest),
	}
}
