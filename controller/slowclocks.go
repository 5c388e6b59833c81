package controller

import (
	"context"
	"time"

	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/cluster"
)

// renewalCheckInterval is how often the wait for slow clocks looks at the model.
const renewalCheckInterval = 250 * time.Millisecond

// awaitSlowClocks gives the nodes that read Ready the time to renew their expired Leases.
// A controller that keeps running needs no such wait, because it acts on each renewal.
func (c *Controller) awaitSlowClocks(ctx context.Context) {
	for deadline := time.Now().Add(cluster.RenewalTime); ; {
		var silent []string
		c.do(func() {
			for _, node := range c.cluster.SilentNodes() {
				silent = append(silent, node.Name)
			}
		})
		if len(silent) == 0 {
			return
		}
		if !time.Now().Before(deadline) {
			klog.FromContext(ctx).Info("Counting nodes as down, because their Leases are not renewed", "nodes", silent)
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(renewalCheckInterval):
		}
	}
}
