package evictor

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

type taintsPatch struct {
	Metadata metadataPatch `json:"metadata"`
	Spec     struct {
		Taints []corev1.Taint `json:"taints"`
	} `json:"spec"`
}

// steer sets or lifts the taint, and in the same patch its Undo. A patch replaces
// all of a node's taints, so it holds only for the version that was read.
func (e *Evictor) steer(ctx context.Context, w *move.Write) error {
	var undo *string
	if w.Action == move.Steer {
		undo = new(w.Undo.String())
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := e.core.Nodes().Get(ctx, w.Node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		patch := taintsPatch{Metadata: metadataPatch{ResourceVersion: node.ResourceVersion, Annotations: map[string]*string{cluster.MarkSteered: undo}}}
		patch.Spec.Taints = cluster.WithSteerTaint(node.Spec.Taints, undo != nil)
		body, err := json.Marshal(&patch)
		if err != nil {
			return err
		}
		_, err = e.core.Nodes().Patch(ctx, w.Node, types.MergePatchType, body, metav1.PatchOptions{})
		return err
	})
}
