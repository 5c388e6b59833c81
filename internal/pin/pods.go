package pin

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"reseat.dev/reseat/internal/cluster"
)

// unbound is the field selector for the pods that have no node, as every gated pod is.
const unbound = "spec.nodeName="

// podRef names one pod. Its UID may be "", where no other pod can take the name.
type podRef struct {
	namespace, name string
	uid             types.UID
}

func refOf(pod *corev1.Pod) podRef { return podRef{pod.Namespace, pod.Name, pod.UID} }

type podPatch struct {
	Metadata struct {
		// A UID can't be changed, so it serves as a precondition.
		UID types.UID `json:"uid,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Gates []map[string]string `json:"schedulingGates"`
	} `json:"spec,omitzero"`
	Status struct {
		Nominated string `json:"nominatedNodeName"`
	} `json:"status,omitzero"`
}

func (p *Pinner) nominate(ctx context.Context, pod podRef, node string) error {
	var patch podPatch
	patch.Status.Nominated = node
	return p.patch(ctx, pod, &patch, "status")
}

// liftGate leaves the pod's other gates. It succeeds if the gate or the pod is gone.
func (p *Pinner) liftGate(ctx context.Context, pod podRef) error {
	var patch podPatch
	patch.Spec.Gates = []map[string]string{{"name": cluster.PinGate, "$patch": "delete"}}
	err := p.patch(ctx, pod, &patch)
	if cause, _ := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid); apierrors.IsNotFound(err) || cause.Field == "metadata.uid" {
		return nil
	}
	return err
}

func (p *Pinner) patch(ctx context.Context, pod podRef, patch *podPatch, subresource ...string) error {
	patch.Metadata.UID = pod.uid
	body, err := json.Marshal(patch)
	if err == nil {
		_, err = p.core.Pods(pod.namespace).Patch(ctx, pod.name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, subresource...)
	}
	return err
}

func (p *Pinner) deletePod(ctx context.Context, pod podRef) error {
	var options metav1.DeleteOptions
	if pod.uid != "" {
		options.Preconditions = metav1.NewUIDPreconditions(string(pod.uid))
	}
	if err := p.core.Pods(pod.namespace).Delete(ctx, pod.name, options); !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return err
	}
	return nil
}

// listGated lists the pods that have any scheduling gate.
func (p *Pinner) listGated(ctx context.Context, namespace string) (*corev1.PodList, error) {
	gated := &corev1.PodList{}
	_, _, err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := p.core.Pods(namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			if pod := &page.Items[i]; len(pod.Spec.SchedulingGates) > 0 {
				gated.Items = append(gated.Items, *shrink(pod))
			}
		}
		gated.ResourceVersion = page.ResourceVersion
		return &corev1.PodList{ListMeta: page.ListMeta}, nil
	}).List(ctx, metav1.ListOptions{FieldSelector: unbound})
	return gated, err
}

// shrink keeps what the gatekeeper reads, because a cluster may have thousands of Pending pods.
func shrink(pod *corev1.Pod) *corev1.Pod {
	small := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion}}
	if small.Spec.SchedulingGates = pod.Spec.SchedulingGates; len(pod.Spec.SchedulingGates) > 0 {
		small.OwnerReferences, small.Annotations = pod.OwnerReferences, map[string]string{placeholderMark: pod.Annotations[placeholderMark]}
	}
	return small
}
