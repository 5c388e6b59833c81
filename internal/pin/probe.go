package pin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

const (
	// probeLabel has the API server ask the webhook about a pod that has no controller.
	probeLabel   = "reseat.dev/probe"
	probeAnswer  = "reseat's webhook was reached"
	probeTimeout = 5 * time.Second
)

// Probe fails unless the API server reaches the webhook. It asks for a pod in a dry run, and the webhook
// answers with a warning, which gets through even if a quota or a policy then refuses the pod.
func (p *Pinner) Probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	pod := p.inertPod("reseat-probe", nil)
	pod.Labels[probeLabel] = "true"
	result := p.core.RESTClient().Post().Namespace(p.namespace).Resource("pods").Param("dryRun", metav1.DryRunAll).Body(pod).MaxRetries(0).Do(ctx)
	switch {
	case slices.ContainsFunc(result.Warnings(), func(w utilnet.WarningHeader) bool { return w.Text == probeAnswer }):
		return nil
	case !p.store.watched.Load():
		return fmt.Errorf("ConfigMap %s/%s is not being watched", p.namespace, ConfigMap)
	case result.Error() != nil:
		return fmt.Errorf("the API server does not reach reseat's webhook, and refused a trial pod: %w", result.Error())
	}
	return errors.New("the API server does not reach reseat's webhook")
}
