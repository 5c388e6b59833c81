package evictor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// metadataPatch is the metadata of a patch. A nil value removes its key, and the
// UID and resource version are preconditions.
type metadataPatch struct {
	UID             types.UID          `json:"uid,omitempty"`
	ResourceVersion string             `json:"resourceVersion,omitempty"`
	Labels          map[string]*string `json:"labels,omitempty"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
	Owners          []ownerPatch       `json:"ownerReferences,omitempty"`
}

// ownerPatch adds or removes one owner reference in a strategic merge patch.
type ownerPatch struct {
	metav1.OwnerReference
	Directive string `json:"$patch,omitempty"`
}

func removeOwner(uid types.UID) ownerPatch {
	return ownerPatch{metav1.OwnerReference{UID: uid}, "delete"}
}

func addController(kind cluster.Kind, name string, uid types.UID) ownerPatch {
	return ownerPatch{OwnerReference: metav1.OwnerReference{
		APIVersion: appsv1.SchemeGroupVersion.String(), Kind: string(kind), Name: name, UID: uid, Controller: new(true), BlockOwnerDeletion: new(true),
	}}
}

// release removes the label by which the ReplicaSet owns the pod, and in the same patch records how to undo that.
// It hands the pod to the Deployment, because kubectl drain refuses a pod with no controller, and Argo CD prunes it.
func (e *Evictor) release(ctx context.Context, w *move.Write) error {
	patch := &metadataPatch{
		Labels:      map[string]*string{appsv1.DefaultDeploymentUniqueLabelKey: nil, cluster.MarkReleased: new("true")},
		Annotations: map[string]*string{cluster.MarkReleased: new(w.Undo.String())},
	}
	if deployment := w.Undo.Deployment; deployment.UID != "" {
		patch.Owners = []ownerPatch{removeOwner(w.Undo.ReplicaSet.UID), addController(cluster.KindDeployment, deployment.Name, deployment.UID)}
	}
	err := e.patchPod(ctx, w.Pod, patch)
	if ownersGuarded(err) && patch.Owners != nil {
		patch.Owners = nil
		return e.patchPod(ctx, w.Pod, patch)
	}
	return err
}

// putBack restores the owner along with the label. If the ReplicaSet has a replacement by
// then it drops that, and if it is gone the garbage collector takes this pod.
func (e *Evictor) putBack(ctx context.Context, w *move.Write) error {
	if err := e.offerReplacement(ctx, w); err != nil {
		klog.FromContext(ctx).Info("Warning: the ReplicaSet may drop another pod than the replacement", "pod", klog.KRef(w.Pod.Namespace, w.Pod.Name), "err", err)
	}
	origin := w.Undo.ReplicaSet
	patch := &metadataPatch{
		Labels:      map[string]*string{appsv1.DefaultDeploymentUniqueLabelKey: &origin.Hash, cluster.MarkReleased: nil},
		Annotations: map[string]*string{cluster.MarkReleased: nil},
	}
	if uid := w.Undo.Deployment.UID; uid != "" {
		patch.Owners = []ownerPatch{removeOwner(uid)}
	}
	patch.Owners = append(patch.Owners, addController(cluster.KindReplicaSet, origin.Name, origin.UID))
	err := e.patchPod(ctx, w.Pod, patch)
	if ownersGuarded(err) {
		// The label is enough for the ReplicaSet to adopt a pod that has no controller.
		patch.Owners = patch.Owners[:len(patch.Owners)-1]
		return e.patchPod(ctx, w.Pod, patch)
	}
	return err
}

// ownersGuarded reports whether a patch may have been refused because the cluster guards owner references.
func ownersGuarded(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) && !wentAway(err)
}

// offerReplacement has the ReplicaSet drop the replacement once it has a pod too many. Left
// to itself it drops one of those that share a node, which may be a pod that had to stay.
func (e *Evictor) offerReplacement(ctx context.Context, w *move.Write) error {
	ctx, cancel := context.WithTimeout(ctx, offerTimeout)
	defer cancel()
	siblings, err := e.core.Pods(w.Pod.Namespace).List(ctx, metav1.ListOptions{
		LabelSelector: labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: w.Undo.ReplicaSet.Hash}.String(),
	})
	if err != nil {
		return err
	}
	replacement := replacementAmong(siblings.Items, w)
	if replacement == nil {
		return nil
	}
	err = e.patchPod(ctx, replacement, &metadataPatch{Annotations: map[string]*string{cluster.MarkDeletionCost: new(strconv.Itoa(math.MinInt32))}})
	if wentAway(err) {
		return nil
	}
	return err
}

const (
	// offerTimeout leaves time for the undo itself, also in a shutdown.
	offerTimeout = 2 * time.Second
	// clockSlack is how far the API server's clock may be behind reseat's.
	clockSlack = 10 * time.Second
)

// replacementAmong returns the ReplicaSet's newest pod, or nil if it has made none since the
// release, or has the released pod back already.
func replacementAmong(pods []corev1.Pod, w *move.Write) *cluster.Pod {
	since := w.Pod.Created
	if !w.Undo.Since.IsZero() {
		since = w.Undo.Since.Add(-clockSlack)
	}
	var made []*cluster.Pod
	for i := range pods {
		switch pod := cluster.ShrinkPod(&pods[i]); {
		case pod.UID == w.Pod.UID:
			return nil
		case pod.Live() && pod.Owner.UID == w.Undo.ReplicaSet.UID && !pod.Created.Before(since):
			made = append(made, pod)
		}
	}
	if len(made) == 0 {
		return nil
	}
	// Creation times are whole seconds. Of two that tie, the one beside the released pod is the less likely.
	beside := func(pod *cluster.Pod) int {
		if pod.Node == w.Pod.Node {
			return 1
		}
		return 0
	}
	return slices.MaxFunc(made, func(a, b *cluster.Pod) int { return cmp.Or(a.Created.Compare(b.Created), beside(b)-beside(a)) })
}

func (e *Evictor) patchPod(ctx context.Context, pod *cluster.Pod, metadata *metadataPatch) error {
	metadata.UID = pod.UID
	body, err := json.Marshal(map[string]*metadataPatch{"metadata": metadata})
	if err != nil {
		return err
	}
	return e.core.RESTClient().Patch(types.StrategicMergePatchType).
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).Body(body).MaxRetries(0).Do(ctx).Error()
}

func wentAway(err error) bool {
	var failure *apierrors.StatusError
	return errors.As(err, &failure) && isGone(failure)
}
