package pin

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
)

// LiftGates lets every pod go that has a pin's gate, and says in a line each what it did.
func (p *Pinner) LiftGates(ctx context.Context) (done []string, err error) {
	list, err := p.listGated(ctx, metav1.NamespaceAll)
	if err != nil {
		return nil, fmt.Errorf("looking for gated pods: %w", err)
	}
	var failures []error
	for i := range list.Items {
		pod := &list.Items[i]
		if !cluster.HasGate(pod, cluster.PinGate) {
			continue
		}
		if err := p.liftGate(ctx, refOf(pod)); err != nil {
			failures = append(failures, fmt.Errorf("lifting the gate of pod %s/%s: %w", pod.Namespace, pod.Name, err))
		} else {
			done = append(done, fmt.Sprintf("Lifted the scheduling gate of Pod %s/%s.", pod.Namespace, pod.Name))
		}
	}
	return done, errors.Join(failures...)
}

// RemoveAll deletes the pins and every placeholder. It is for when no controller runs.
func (p *Pinner) RemoveAll(ctx context.Context) (done []string, err error) {
	placeholders, err := p.deletePlaceholders(ctx, func(types.UID) bool { return true })
	for _, name := range placeholders {
		done = append(done, fmt.Sprintf("Deleted the placeholder Pod %s/%s.", p.namespace, name))
	}
	switch failure := p.core.ConfigMaps(p.namespace).Delete(ctx, ConfigMap, metav1.DeleteOptions{}); {
	case failure == nil:
		done = append(done, fmt.Sprintf("Deleted ConfigMap %s/%s.", p.namespace, ConfigMap))
	case apierrors.IsForbidden(failure): // an account that was set up before pins, or without them, has no such right
	case !apierrors.IsNotFound(failure):
		err = errors.Join(err, fmt.Errorf("deleting the pins: %w", failure))
	}
	return done, err
}
