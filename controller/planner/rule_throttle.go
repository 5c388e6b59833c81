package planner

import (
	"time"

	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

// nodeLimited is a strategy with a limit of its own on evictions from one node.
type nodeLimited interface {
	NodeQuota() *int
}

func (r *run) throttle(c *candidate) *move.Hold {
	limiter, request := r.ledger.limiter, r.request(c)
	if hold := limiter.OverLimit(request, r.now); hold != nil {
		return hold
	}
	if hold := limiter.Turn(r.now); hold != nil {
		return hold
	}
	if hold := limiter.Crowded(request); hold != nil {
		return hold
	}
	return r.crowdedAsBefore(c)
}

func (r *run) request(c *candidate) ratelimit.Request {
	return ratelimit.Request{
		Pod: c.Pod, Strategy: r.entry.name, Optional: c.Rank.Optional(), Replicas: c.replicas.Desired, Limits: r.limits(c),
	}
}

// limits resolves the policy's own limits for one pod.
func (r *run) limits(c *candidate) ratelimit.Limits {
	limits := ratelimit.Limits{Window: r.policy.Limits.WindowOr(r.config.Interval)}
	quota := func(per ratelimit.Subject, limit *int, setting string, own bool) {
		if limit != nil {
			limits.Quotas = append(limits.Quotas, ratelimit.Cap{Per: per, Max: *limit, Setting: setting, OwnStrategy: own})
		}
	}
	quota(ratelimit.Cluster, r.policy.Limits.Total, "maxNoOfPodsToEvictTotal", false)
	quota(ratelimit.Node, r.policy.Limits.PerNode, "maxNoOfPodsToEvictPerNode", false)
	quota(ratelimit.Namespace, r.policy.Limits.PerNamespace, "maxNoOfPodsToEvictPerNamespace", false)
	if strategy, ok := r.entry.Strategy.(nodeLimited); ok {
		quota(ratelimit.Node, strategy.NodeQuota(), "evictionLimits.node", true)
	}

	migration := &r.entry.profile.Evictor.Migration
	inFlight := func(per ratelimit.Subject, limit int, setting string) {
		if limit > 0 {
			limits.InFlight = append(limits.InFlight, ratelimit.Cap{Per: per, Max: limit, Setting: setting})
		}
	}
	perWorkload, _ := migration.MaxPerWorkload.Of(c.replicas.Desired)
	inFlight(ratelimit.Cluster, migration.MaxGlobally, "maxMigratingGlobally")
	inFlight(ratelimit.Node, migration.MaxPerNode, "maxMigratingPerNode")
	inFlight(ratelimit.Namespace, migration.MaxPerNamespace, "maxMigratingPerNamespace")
	inFlight(ratelimit.Workload, perWorkload, "maxMigratingPerWorkload")

	rate := func(per ratelimit.Subject, every time.Duration, burst int, setting string) {
		limits.Rates = append(limits.Rates, ratelimit.Rate{Per: per, Every: every, Burst: burst, Setting: setting})
	}
	if bucket, ok := migration.WorkloadBucket(c.replicas.Desired); ok {
		rate(ratelimit.Workload, bucket.Every, bucket.Burst, "objectLimiters.workload")
	}
	if bucket, ok := migration.NamespaceBucket(); ok {
		rate(ratelimit.Namespace, bucket.Every, bucket.Burst, "objectLimiters.namespace")
	}
	// A rehearsal takes no time, so a rate that only paces would stop it short.
	if migration.EvictQPS > 0 && r.mode == Live {
		rate(ratelimit.Cluster, time.Duration(float64(time.Second)/migration.EvictQPS), max(1, migration.EvictBurst), "evictQPS")
	}
	return limits
}
