package rules

import (
	"cmp"
	"slices"
	"time"

	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

// nodeLimited is a strategy with a limit of its own on evictions from one node.
type nodeLimited interface {
	NodeQuota() *int
}

// throttle keeps to reseat's rate and in-flight limits, and to the policy's own.
func throttle(ctx *Context, c *Candidate) *move.Hold {
	if hold := cmp.Or(oneNodeAtATime(ctx, c), fewNodesAtATime(ctx, c), oneCriticalPodAtATime(ctx, c)); hold != nil {
		return hold
	}
	request := Request(ctx, c)
	if hold := ctx.Throttle.OverLimit(request, ctx.Now); hold != nil {
		return hold
	}
	if hold := ctx.Throttle.Turn(ctx.Now); hold != nil {
		return hold
	}
	if hold := ctx.Throttle.InFlightLimit(request); hold != nil {
		return hold
	}
	return knownToWait(ctx, c)
}

// oneNodeAtATime makes a consolidation wait for its moves from other nodes, and
// for the scheduler to break a tie.
func oneNodeAtATime(ctx *Context, c *Candidate) *move.Hold {
	if !c.Consolidates || ctx.Mode != Live {
		return nil
	}
	for _, m := range ctx.Moves.InFlight() {
		switch {
		case m.Strategy != ctx.Strategy.Name:
		case m.Pod.Node != c.Pod.Node:
			return move.Holdf(move.TooManyMoves, move.OnMoves, "nodes are emptied one at a time, and %s is not done", m.Pod.Node)
		case m.Tie && ctx.Moves.AwaitsBinding(m):
			return move.Holdf(move.TooManyMoves, move.OnMoves, "it will follow the replacement of %s, which has yet to land", m.Pod)
		}
	}
	return nil
}

// fewNodesAtATime applies to a strategy with a limit on the nodes that it clears at once.
func fewNodesAtATime(ctx *Context, c *Candidate) *move.Hold {
	strategy, limited := ctx.Strategy.Strategy.(interface{ NodesAtOnce() int })
	if !limited || ctx.Mode != Live {
		return nil
	}
	var nodes []string
	for _, m := range ctx.Moves.InFlight() {
		if m.Strategy == ctx.Strategy.Name && !slices.Contains(nodes, m.Pod.Node) {
			nodes = append(nodes, m.Pod.Node)
		}
	}
	if len(nodes) < strategy.NodesAtOnce() || slices.Contains(nodes, c.Pod.Node) {
		return nil
	}
	return move.Holdf(move.TooManyMoves, move.OnMoves, "maxNodesAtOnce is %d, and %s is still being cleared", strategy.NodesAtOnce(), nodes[0])
}

// oneCriticalPodAtATime applies to the pods that only spreadCriticalPods lets move.
func oneCriticalPodAtATime(ctx *Context, c *Candidate) *move.Hold {
	if evictor := &ctx.Strategy.Profile.Evictor; ctx.Mode != Live || c.Pod.Priority < criticalPriority || !evictor.SpreadCriticalPods || !evictor.Protect.SystemCriticalPods {
		return nil
	}
	for _, m := range ctx.Moves.InFlight() {
		if m.Replaced && m.Pod.Priority >= criticalPriority {
			return move.Holdf(move.TooManyMoves, move.OnMoves, "system-critical pods move one at a time, and %s is not done", m.Pod)
		}
	}
	return nil
}

// Request describes a candidate to the rate limiter.
func Request(ctx *Context, c *Candidate) ratelimit.Request {
	return ratelimit.Request{
		Pod: c.Pod, Profile: ctx.Strategy.Profile.Name, Strategy: ctx.Strategy.Name, Optional: c.Rank.Optional(), Replicas: c.Replicas.Desired, Limits: limits(ctx, c),
	}
}

// limits resolves the policy's own limits for one pod.
func limits(ctx *Context, c *Candidate) ratelimit.Limits {
	limits := ratelimit.Limits{Window: ctx.Policy.Limits.WindowOr(ctx.Flags.Interval)}
	quota := func(per ratelimit.Subject, limit *int, setting string, own bool) {
		if limit != nil {
			limits.Quotas = append(limits.Quotas, ratelimit.Cap{Per: per, Max: *limit, Setting: setting, OwnStrategy: own})
		}
	}
	quota(ratelimit.Cluster, ctx.Policy.Limits.Total, "maxNoOfPodsToEvictTotal", false)
	quota(ratelimit.Node, ctx.Policy.Limits.PerNode, "maxNoOfPodsToEvictPerNode", false)
	quota(ratelimit.Namespace, ctx.Policy.Limits.PerNamespace, "maxNoOfPodsToEvictPerNamespace", false)
	own := &ctx.Strategy.Profile.Limits
	for _, limit := range [...]struct {
		per     ratelimit.Subject
		most    *int
		setting string
	}{{ratelimit.Cluster, own.Total, "Total"}, {ratelimit.Node, own.PerNode, "PerNode"}, {ratelimit.Namespace, own.PerNamespace, "PerNamespace"}} {
		if limit.most != nil {
			limits.Quotas = append(limits.Quotas, ratelimit.Cap{
				Per: limit.per, Max: *limit.most, Setting: "maxNoOfPodsToEvict" + limit.setting + " of the profile " + ctx.Strategy.Profile.Name, OwnProfile: true, Window: own.Window,
			})
		}
	}
	if strategy, ok := ctx.Strategy.Strategy.(nodeLimited); ok {
		quota(ratelimit.Node, strategy.NodeQuota(), "evictionLimits.node", true)
	}

	migration := &ctx.Strategy.Profile.Evictor.Migration
	inFlight := func(per ratelimit.Subject, limit int, setting string) {
		if limit > 0 {
			limits.InFlight = append(limits.InFlight, ratelimit.Cap{Per: per, Max: limit, Setting: setting})
		}
	}
	perWorkload, _ := migration.MaxPerWorkload.Of(c.Replicas.Desired)
	inFlight(ratelimit.Cluster, migration.MaxGlobally, "maxMigratingGlobally")
	inFlight(ratelimit.Node, migration.MaxPerNode, "maxMigratingPerNode")
	inFlight(ratelimit.Namespace, migration.MaxPerNamespace, "maxMigratingPerNamespace")
	inFlight(ratelimit.Workload, perWorkload, "maxMigratingPerWorkload")
	if len(c.Pod.Volumes.Claims) > 0 && c.Replaced() {
		inFlight(ratelimit.Storage, migration.MaxWithClaims, "maxMigratingWithClaims")
	}

	rate := func(per ratelimit.Subject, every time.Duration, burst int, setting string) {
		limits.Rates = append(limits.Rates, ratelimit.Rate{Per: per, Every: every, Burst: burst, Setting: setting})
	}
	if bucket, ok := migration.WorkloadBucket(c.Replicas.Desired); ok {
		rate(ratelimit.Workload, bucket.Every, bucket.Burst, "objectLimiters.workload")
	}
	if bucket, ok := migration.NamespaceBucket(); ok {
		rate(ratelimit.Namespace, bucket.Every, bucket.Burst, "objectLimiters.namespace")
	}
	// A dry run takes no time, so a rate that only paces would stop it early.
	if migration.EvictQPS > 0 && ctx.Mode == Live {
		rate(ratelimit.Cluster, time.Duration(float64(time.Second)/migration.EvictQPS), max(1, migration.EvictBurst), "evictQPS")
	}
	return limits
}
