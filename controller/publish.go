package controller

import (
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/telemetry"
	"reseat.dev/reseat/strategies"
)

// publishEvery bounds how often a busy cluster's gauges are worked out.
const publishEvery = 250 * time.Millisecond

// publish sets the gauges if they are stale, and returns when to come back.
func (c *Controller) publish(now time.Time) time.Time {
	if !c.report.gaugesStale {
		return time.Time{}
	}
	if due := c.report.publishedAt.Add(publishEvery); now.Before(due) {
		return due
	}
	limiter := c.tracker.Limiter()
	gauges := telemetry.Gauges{
		QueueDepth: c.queue.Len(), Tokens: limiter.Tokens(now), InFlight: limiter.InFlight(),
		Holds: c.holds.byReason(), Imbalance: strategies.Gap(c.cluster), OptedIn: c.report.namespaces.optedIn,
		Leader: c.leadership != nil, Paused: c.planner.Paused(), BreakerOpen: limiter.Breaker.Open(),
		OldestGate: cluster.OldestPinGate(c.cluster), PinsFailing: c.leadership != nil && c.leadership.pins == pinsFailing,
		WatchesHealthy: c.cache == cacheCurrent, DryRun: c.planner.DryRun(), PolicyRejected: c.report.policyProblems != "",
	}
	c.report.Publish(gauges)
	// The token bucket refills without any event, so its gauge stays stale until it is full.
	c.report.publishedAt, c.report.gaugesStale = now, gauges.Tokens < float64(c.options.Burst)
	if c.report.gaugesStale {
		return now.Add(4 * publishEvery)
	}
	return time.Time{}
}
