package evictor

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// UndoAll finds every released pod and steered node, whoever wrote it, and undoes
// what it can. It is for when no controller runs.
func (e *Evictor) UndoAll(ctx context.Context) (done []*move.Write, err error) {
	putBack, podErr := e.releasedPods(ctx)
	unsteer, nodeErr := e.steeredNodes(ctx)
	failures := []error{podErr, nodeErr}
	for _, w := range append(putBack, unsteer...) {
		if err := e.write(ctx, w); err != nil {
			failures = append(failures, fmt.Errorf("restoring %s: %w", w.Subject(), err))
		} else {
			done = append(done, w)
		}
	}
	return done, errors.Join(failures...)
}

func (e *Evictor) releasedPods(ctx context.Context) ([]*move.Write, error) {
	list, err := e.core.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: cluster.MarkReleased})
	if err != nil {
		return nil, fmt.Errorf("looking for released pods: %w", err)
	}
	var writes []*move.Write
	var unusable []error
	for i := range list.Items {
		pod := cluster.ShrinkPod(&list.Items[i])
		switch undo, err := pod.Marks.Undo(cluster.MarkReleased); {
		case pod.Terminating:
		case err != nil:
			unusable = append(unusable, fmt.Errorf("pod %s is left as it is: %w", pod, err))
		default:
			writes = append(writes, &move.Write{Action: move.PutBack, Pod: pod, Undo: undo})
		}
	}
	return writes, errors.Join(unusable...)
}

// steeredNodes reads no Undo: lifting reseat's own taint is right in every version.
func (e *Evictor) steeredNodes(ctx context.Context) ([]*move.Write, error) {
	var writes []*move.Write
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return e.core.Nodes().List(ctx, options)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		if listed, ok := object.(*corev1.Node); ok {
			if node := cluster.ShrinkNode(listed); node.Steered() || node.Marks.Has(cluster.MarkSteered) {
				writes = append(writes, &move.Write{Action: move.Unsteer, Node: node.Name})
			}
		}
		return nil
	})
	if err != nil {
		err = fmt.Errorf("looking for steered nodes: %w", err)
	}
	return writes, err
}
