package controller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/kube"
	"reseat.dev/reseat/internal/move"
)

const (
	firstProbeDelay = 500 * time.Millisecond
	// webhookWait is how long --once waits for its webhook, whose Service finds a new pod only after some moments.
	webhookWait = 10 * time.Second
)

// pinner sets and ends pins. It is a *pin.Pinner.
type pinner interface {
	Writer
	// Probe fails unless the API server reaches the webhook.
	Probe(context.Context) error
	// Prune ends the pins that an earlier leader left, but for these.
	Prune(ctx context.Context, keep []types.UID) error
}

// pins reports whether this process sets pins. A dry run only supposes that it could.
func (c *Controller) pins() bool { return c.options.Pinner != nil }

// awaitWebhook makes the first probe before anything is decided, so that no move goes unpinned for want of it.
func (c *Controller) awaitWebhook(ctx context.Context) (err error) {
	deadline := time.Now().Add(webhookWait)
	for err = c.options.Pinner.Probe(ctx); err != nil && c.options.Once && time.Now().Before(deadline) && ctx.Err() == nil; {
		kube.Sleep(ctx, firstProbeDelay)
		err = c.options.Pinner.Probe(ctx)
	}
	c.do(func() { c.probed(err) })
	return err
}

// tendPins prunes the pins once. Then it probes the webhook while that fails, and after each pin that is refused.
func (c *Controller) tendPins(leader *leadership, fault error) {
	ctx := leader.ctx
	var keep []types.UID
	c.do(func() { keep = c.tracker.Pins() })
	if err := c.options.Pinner.Prune(ctx, keep); err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Info("Warning: an earlier leader's pins may stay until their deadlines", "err", err)
	}
	for retries := kube.NewBackoff(firstProbeDelay); ; {
		if fault != nil {
			retries.Wait(ctx, fault)
		} else {
			retries.Reset()
			select {
			case <-leader.pinRefused:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return
		}
		if fault = c.options.Pinner.Probe(ctx); ctx.Err() == nil {
			c.do(func() { c.probed(fault) })
		}
	}
}

func (c *Controller) probed(fault error) {
	if fault == nil {
		c.tracker.SetWebhookFault("")
	} else {
		c.tracker.SetWebhookFault(fault.Error())
	}
}

// doubtWebhook has the webhook probed again.
func (c *Controller) doubtWebhook() {
	if c.leadership != nil {
		select {
		case c.leadership.pinRefused <- struct{}{}:
		default:
		}
	}
}

// reviewPins tells when pins start or stop working, and has everything decided afresh when they start.
func (c *Controller) reviewPins(now time.Time) time.Time {
	if !c.pins() {
		return time.Time{}
	}
	obstacle, was := c.tracker.PinObstacle(now), c.leadership.pins
	switch {
	case obstacle != nil && was != pinsFailing:
		c.leadership.pins = pinsFailing
		c.report.log.Info("Warning: landings are only predicted, because pins can't be counted on", "detail", obstacle.Detail, "fix", obstacle.Fix)
	case obstacle == nil && was != pinsWorking:
		c.leadership.pins = pinsWorking
		c.report.log.Info("Pinning, since the API server reaches the webhook")
		if was == pinsFailing {
			c.queueFullPass(move.PinsBack)
		}
	}
	c.report.gaugesStale = c.report.gaugesStale || c.leadership.pins != was
	if obstacle != nil {
		return obstacle.Until
	}
	return time.Time{}
}

// pinState is whether pins work, as that was last logged.
type pinState uint8

const (
	pinsUntold pinState = iota
	pinsWorking
	pinsFailing
)
