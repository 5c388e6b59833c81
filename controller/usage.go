package controller

import (
	"context"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

// Sampler reads measured usage. It is a *watchers.Sampler.
type Sampler interface {
	Interval() time.Duration
	Poll(context.Context, cluster.UsageSource, *policy.Prometheus) *cluster.Poll
}

// sampling is the polling that the policy in force asks for.
type sampling struct {
	needs []cluster.UsageNeed
	stop  context.CancelFunc
}

// resample polls the sources that the policy reads, and forgets the others. A
// standby does so too, to have the samples at hand when it takes over.
func (c *Controller) resample() {
	c.stopSampling()
	needs := strategies.UsageNeeds(c.planner.Policy())
	for _, old := range c.sampling.needs {
		if !slices.ContainsFunc(needs, func(need cluster.UsageNeed) bool { return need.Source == old.Source }) {
			c.cluster.Delete(old.Source.Key())
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	c.sampling = sampling{needs, stop}
	for _, need := range needs {
		go c.sample(ctx, need, c.planner.Policy().Metrics.Prometheus)
	}
}

func (c *Controller) stopSampling() {
	if c.sampling.stop != nil {
		c.sampling.stop()
	}
}

// sample runs beside the loop, so that a slow source delays nothing else.
func (c *Controller) sample(ctx context.Context, need cluster.UsageNeed, server *policy.Prometheus) {
	// A poll is matched with the pods on each node, so those must be known.
	select {
	case <-ctx.Done():
	case <-c.synced:
	}
	for ctx.Err() == nil {
		poll := c.options.Sampler.Poll(ctx, need.Source, server)
		c.do(func() {
			if ctx.Err() == nil {
				c.record(need, poll)
			}
		})
		select {
		case <-ctx.Done():
		case <-time.After(c.options.Sampler.Interval()):
		}
	}
}

func (c *Controller) record(need cluster.UsageNeed, poll *cluster.Poll) {
	old := c.cluster.Usage(need.Source)
	switch failing := old != nil && old.Failure != ""; {
	case poll.Failure != "" && !failing:
		c.log.Info("Usage is missing, so only the moves that need it are held", "source", need.Source.String(), "err", poll.Failure)
	case poll.Failure == "" && failing:
		c.log.Info("Usage is back", "source", need.Source.String())
	}
	c.published.stale = true
	c.observe(move.Change{What: move.UsageMeasured, New: c.cluster.Record(need, poll)}, time.Now())
}

// awaitsUsage reports whether samples that are on their way may yet set off a move.
func (c *Controller) awaitsUsage() bool {
	return slices.ContainsFunc(c.sampling.needs, func(need cluster.UsageNeed) bool {
		usage := c.cluster.Usage(need.Source)
		return usage == nil || usage.Filling() && c.holds.byReason()[move.UsageUnknown] > 0
	})
}
