package controller

import (
	"time"

	"reseat.dev/reseat/internal/telemetry"
	"reseat.dev/reseat/strategies"
)

// publishEvery bounds what a busy cluster spends on being watched.
const publishEvery = 250 * time.Millisecond

// publication tracks the copy of the loop's state that others read.
type publication struct {
	at    time.Time
	stale bool
}

// publish refreshes the copy if it is stale, and returns when to come back.
func (c *Controller) publish(now time.Time) time.Time {
	if !c.published.stale {
		return time.Time{}
	}
	if due := c.published.at.Add(publishEvery); now.Before(due) {
		return due
	}
	limiter := c.tracker.Limiter()
	gauges := telemetry.Gauges{
		QueueDepth: c.queue.Len() + c.waiting.InLine(), Tokens: limiter.Tokens(now), InFlight: limiter.InFlight(),
		Holds: c.holds.byReason(), Imbalance: c.imbalance(), OptedIn: c.namespaces.optedIn,
		Leader: c.reign != nil, Paused: c.planner.Paused(), BreakerOpen: limiter.Breaker.Open(),
		WatchesHealthy: c.watching, DryRun: c.planner.DryRun(), PolicyRejected: c.rejected != "",
	}
	c.recorder.Publish(gauges)
	// The bucket fills with no event to tell of it.
	c.published = publication{at: now, stale: gauges.Tokens < float64(c.options.Burst)}
	if c.published.stale {
		return now.Add(4 * publishEvery)
	}
	return time.Time{}
}

// imbalance is the gap in load between the fullest and the emptiest open node.
func (c *Controller) imbalance() float64 {
	lowest, highest := 1.0, 0.0
	for _, node := range c.cluster.Nodes() {
		if node.Open() {
			load := strategies.Load(node)
			lowest, highest = min(lowest, load), max(highest, load)
		}
	}
	return max(0, highest-lowest)
}
