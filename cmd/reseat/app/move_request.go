package app

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/kube"
)

// request is the annotation that asks for a pod to move, or a node to be cleared.
type request struct {
	client kube.Client
	// namespace is "" for a node.
	namespace, name string
	uid             types.UID
	// to is the node that a pod is to move to, or "" for any. by is who asks.
	to, by string
	// cordon says that the request cordons its node, which was not cordoned before.
	cordon bool
}

type requestPatch struct {
	Metadata struct {
		UID         types.UID          `json:"uid,omitempty"`
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Unschedulable *bool `json:"unschedulable,omitempty"`
	} `json:"spec,omitzero"`
}

func (r *request) ofNode() bool { return r.namespace == "" }

func (r *request) String() string {
	if r.ofNode() {
		return "node " + r.name
	}
	return "pod " + r.namespace + "/" + r.name
}

func (r *request) withdrawCommand() string { return "reseat move " + r.String() + " --withdraw" }

// check refuses a request that could mean nothing, before anything is written.
func (r *request) check(ctx context.Context) error {
	if r.ofNode() {
		node, err := r.client.CoreV1().Nodes().Get(ctx, r.name, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("can't read %s: %w", r, err)
		}
		r.uid, r.cordon = node.UID, r.cordon && !node.Spec.Unschedulable
		return nil
	}
	found, err := r.client.CoreV1().Pods(r.namespace).Get(ctx, r.name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("can't read %s: %w", r, err)
	}
	switch pod := cluster.ShrinkPod(found); {
	case pod.Terminating:
		return fmt.Errorf("%s is terminating already", r)
	case pod.Finished():
		return fmt.Errorf("%s has finished, so there is nothing to move", r)
	case pod.Node == "":
		return fmt.Errorf("%s has no node to leave: 'reseat explain pod' says why", r)
	case pod.Node == r.to:
		return fmt.Errorf("%s is on node %s already", r, r.to)
	}
	r.uid = found.UID
	if r.to == "" {
		return nil
	}
	// Someone who may not read nodes is told by the controller.
	if _, err := r.client.CoreV1().Nodes().Get(ctx, r.to, metav1.GetOptions{}); err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("--to: %w", err)
	}
	return nil
}

func (r *request) make(ctx context.Context, out io.Writer) error {
	if err := r.patch(ctx, r.marks(), r.cordon); err != nil {
		return fmt.Errorf("can't annotate %s: %w", r, err)
	}
	if r.cordon {
		fmt.Fprintf(out, "Cordoned %s.\n", r)
	}
	switch {
	case r.ofNode():
		fmt.Fprintf(out, "Asked for %s to be cleared.\n", r)
	case r.to != "":
		fmt.Fprintf(out, "Asked for %s to move to node %s.\n", r, r.to)
	default:
		fmt.Fprintf(out, "Asked for %s to move.\n", r)
	}
	return nil
}

// marks has only one of the two requests, so that a controller too old to know a destination leaves the pod alone.
func (r *request) marks() cluster.Marks {
	if r.to != "" {
		return cluster.Marks{cluster.MarkMoveTo: r.to, cluster.MarkMoveBy: r.by}
	}
	return cluster.Marks{cluster.MarkMove: "true", cluster.MarkMoveBy: r.by}
}

// withdraw also lifts a cordon, if this process set it.
func (r *request) withdraw(ctx context.Context, out io.Writer) error {
	if err := r.patch(ctx, nil, r.cordon); err != nil {
		return fmt.Errorf("can't withdraw the request for %s: %w", r, err)
	}
	fmt.Fprintf(out, "Withdrew the request for %s.\n", r)
	if r.cordon {
		fmt.Fprintf(out, "Uncordoned %s.\n", r)
	}
	return nil
}

// fulfil takes the annotation from a node that is clear. Left there, it would move
// every pod that came later.
func (r *request) fulfil(ctx context.Context) error {
	if !r.ofNode() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	if err := r.patch(ctx, nil, false); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("%s is clear, but still has the annotation (%w): run %s", r, err, r.withdrawCommand())
	}
	return nil
}

// patch replaces a request's annotations, or removes them for nil. With cordon, the node's cordon follows.
func (r *request) patch(ctx context.Context, marks cluster.Marks, cordon bool) error {
	var patch requestPatch
	patch.Metadata.UID, patch.Metadata.Annotations = r.uid, map[string]*string{}
	for _, key := range []string{cluster.MarkMove, cluster.MarkMoveTo, cluster.MarkMoveBy} {
		if patch.Metadata.Annotations[key] = nil; marks[key] != "" {
			patch.Metadata.Annotations[key] = new(marks[key])
		}
	}
	if cordon {
		patch.Spec.Unschedulable = new(marks != nil)
	}
	body, err := json.Marshal(&patch)
	switch {
	case err != nil:
	case r.ofNode():
		_, err = r.client.CoreV1().Nodes().Patch(ctx, r.name, types.MergePatchType, body, metav1.PatchOptions{})
	default:
		_, err = r.client.CoreV1().Pods(r.namespace).Patch(ctx, r.name, types.MergePatchType, body, metav1.PatchOptions{})
	}
	return err
}

// pods returns the pods that have yet to leave, and whether the request still stands.
func (r *request) pods(ctx context.Context) (pods []*cluster.Pod, stands bool, err error) {
	if !r.ofNode() {
		found, err := r.client.CoreV1().Pods(r.namespace).Get(ctx, r.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && found.UID != r.uid {
			return nil, true, nil
		} else if err != nil {
			return nil, false, err
		}
		pod := cluster.ShrinkPod(found)
		if pod.Finished() {
			return nil, true, nil
		}
		return []*cluster.Pod{pod}, pod.Marks.AsksForMove(), nil
	}
	node, err := r.client.CoreV1().Nodes().Get(ctx, r.name, metav1.GetOptions{})
	if err != nil {
		return nil, false, err
	}
	list, err := r.client.CoreV1().Pods(corev1.NamespaceAll).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("spec.nodeName", r.name).String(),
	})
	if err != nil {
		return nil, false, err
	}
	for i := range list.Items {
		if pod := cluster.ShrinkPod(&list.Items[i]); pod.Node == r.name && !pod.Finished() && !pod.BelongsToNode() {
			pods = append(pods, pod)
		}
	}
	return pods, cluster.Marks(node.Annotations).Is(cluster.MarkMove, "true"), nil
}
