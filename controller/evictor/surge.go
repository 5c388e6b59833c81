package evictor

import (
	"context"
	"encoding/json"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// metadataPatch is the metadata of a patch. A nil value removes its key, and the
// UID and resource version are preconditions.
type metadataPatch struct {
	UID             types.UID               `json:"uid,omitempty"`
	ResourceVersion string                  `json:"resourceVersion,omitempty"`
	Labels          map[string]*string      `json:"labels,omitempty"`
	Annotations     map[string]*string      `json:"annotations,omitempty"`
	Owners          []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

// release removes the label by which the ReplicaSet owns the pod, and in the same
// patch records how to undo that.
func (e *Evictor) release(ctx context.Context, w *move.Write) error {
	return e.patchPod(ctx, w.Pod, &metadataPatch{
		Labels:      map[string]*string{appsv1.DefaultDeploymentUniqueLabelKey: nil, cluster.MarkReleased: new("true")},
		Annotations: map[string]*string{cluster.MarkReleased: new(w.Undo.String())},
	})
}

// putBack restores the owner along with the label. If the ReplicaSet has shrunk it
// then drops a pod, and if it is gone the garbage collector takes this one.
func (e *Evictor) putBack(ctx context.Context, w *move.Write) error {
	origin := w.Undo.ReplicaSet
	patch := &metadataPatch{
		Labels:      map[string]*string{appsv1.DefaultDeploymentUniqueLabelKey: &origin.Hash, cluster.MarkReleased: nil},
		Annotations: map[string]*string{cluster.MarkReleased: nil},
		Owners: []metav1.OwnerReference{{
			APIVersion: appsv1.SchemeGroupVersion.String(), Kind: string(cluster.KindReplicaSet), Name: origin.Name, UID: origin.UID,
			Controller: new(true), BlockOwnerDeletion: new(true),
		}},
	}
	err := e.patchPod(ctx, w.Pod, patch)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) && !wentAway(err) {
		// Some clusters guard owner references. The label is enough for the ReplicaSet to adopt it.
		patch.Owners = nil
		return e.patchPod(ctx, w.Pod, patch)
	}
	return err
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
