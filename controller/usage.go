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
	case <-c.loop.synced:
	}
	for ctx.Err() == nil {
		c.record(ctx, need, c.options.Sampler.Poll(ctx, need.Source, server))
		select {
		case <-ctx.Done():
		case <-time.After(c.options.Sampler.Interval()):
		}
	}
}

// nodesPerPart keeps a large cluster's poll from holding up a trigger.
const nodesPerPart = 250

// record hands a poll to the loop, a part at a time.
func (c *Controller) record(ctx context.Context, need cluster.UsageNeed, poll *cluster.Poll) {
	var recording *cluster.Recording
	var usage *cluster.Usage
	part := func() {
		if ctx.Err() != nil {
			return
		}
		if recording == nil {
			recording = c.cluster.BeginRecording(need, poll)
		}
		old := c.cluster.Usage(need.Source)
		if usage = recording.Advance(nodesPerPart); usage != nil {
			c.measured(old, usage)
		}
	}
	for running := true; running && usage == nil && ctx.Err() == nil; {
		running = c.do(part)
	}
}

func (c *Controller) measured(old, usage *cluster.Usage) {
	switch failing := old != nil && old.Failure != ""; {
	case usage.Failure != "" && !failing:
		c.report.log.Info("Usage is missing, so only the moves that need it are held", "source", usage.Source.String(), "err", usage.Failure)
	case usage.Failure == "" && failing:
		c.report.log.Info("Usage is back", "source", usage.Source.String())
	}
	c.report.gaugesStale = true
	c.observe(move.Change{What: move.UsageMeasured, New: usage}, time.Time{})
}

// awaitsUsage reports whether samples that are on their way may yet set off a move.
func (c *Controller) awaitsUsage() bool {
	return slices.ContainsFunc(c.sampling.needs, func(need cluster.UsageNeed) bool {
		usage := c.cluster.Usage(need.Source)
		return usage == nil || usage.Filling() && c.holds.byReason()[move.UsageUnknown] > 0
	})
}
