package pin

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/move"
)

// nowhere is the node of the pod that wakes the scheduler. No machine has a name in this domain, so nothing runs that pod.
const nowhere = "reseat.invalid"

// writeRoom holds room for a Pending pod, or lets go of it. The moves that make the room go on even if it can't be held.
func (p *Pinner) writeRoom(ctx context.Context, w *move.Write) *move.Hold {
	pin := w.Pin
	warn := func(message string, err error) {
		if err != nil {
			klog.FromContext(ctx).Info("Warning: "+message, "pod", klog.KRef(pin.Namespace, pin.Name), "node", pin.Node, "err", err)
		}
	}
	if w.Action == move.SetPin {
		p.own.Store(pin.ID, true)
		warn("other pods may take the room that is being made", p.createPlaceholder(ctx, pin))
		return nil
	}
	// The placeholder keeps its own pod off the node too. That pod is nominated first, so that the room is held throughout.
	pending := podRef{pin.Namespace, pin.Name, pin.ID}
	if w.HandOver != nil {
		warn("other pods may take the room that was made", p.nominate(ctx, pending, pin.Node))
	}
	if err := p.deletePlaceholder(ctx, pin); err != nil {
		return move.Holdf(move.CannotPin, 0, "the placeholder could not be deleted: %v", err)
	}
	p.own.Delete(pin.ID)
	if w.HandOver != nil {
		// An attempt that still met the placeholder has cleared the nomination. This one fails only if the pod is bound by now.
		_ = p.nominate(ctx, pending, pin.Node)
	}
	warn("the scheduler may take five minutes to notice the room", p.wakeScheduler(ctx))
	return nil
}

// wakeScheduler has the scheduler try the pods again that lacked room. It does that when a bound
// pod is deleted, but in the versions that reseat is tested on, not when a nominated one is.
func (p *Pinner) wakeScheduler(ctx context.Context) error {
	pod := p.inertPod("", corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("1Mi")})
	pod.GenerateName, pod.Spec.SchedulingGates, pod.Spec.NodeName, pod.Spec.TerminationGracePeriodSeconds = "reseat-wake-", nil, nowhere, new(int64(0))
	pod, err := p.core.Pods(p.namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return p.deletePod(ctx, refOf(pod)) // failing this, Kubernetes removes the pods of a node that doesn't exist
}
