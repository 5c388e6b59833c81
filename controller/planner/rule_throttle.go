package planner

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

// nodeLimited is a strategy with a limit of its own on evictions from one node.
type nodeLimited interface {
	NodeQuota() *int
}

// widePrediction is the number of winners beyond which the other pods of a pool are all but sure
// to share some. Their optional moves then wait with the first, and are not each predicted.
const widePrediction = 100

// crowd is one pod, or all that have the same nodes to go to.
type crowd struct {
	pod  types.UID
	pool *cluster.NodeRules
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
	if hold := r.stillCrowdedOut(crowd{pod: c.Pod.UID}); hold != nil || !c.Rank.Optional() {
		return hold
	}
	hold := r.stillCrowdedOut(crowd{pool: c.Pod.Rules})
	if hold != nil {
		r.patience.giveUp(c.Pod.Rules)
	}
	return hold
}

// stillCrowdedOut spares a prediction while any of the last one's landings is crowded.
// The first of them alone would not do: each move frees one and crowds the next.
func (r *run) stillCrowdedOut(who crowd) *move.Hold {
	landings, waits := r.crowdedOut[who]
	if !waits {
		return nil
	}
	landings = r.cluster.Renumbered(landings)
	hold := r.ledger.limiter.AnyLandingCrowded(landings)
	if r.crowdedOut[who] = landings; hold == nil {
		delete(r.crowdedOut, who)
	}
	return hold
}

// landingFree waits for the nodes where the replacement could land to be ready for it.
func (r *run) landingFree(c *candidate) *move.Hold {
	if c.Rank.Optional() {
		if hold := r.awaitSettling(c); hold != nil {
			return hold
		}
	}
	hold := r.ledger.limiter.AnyLandingCrowded(c.prediction.Landings)
	switch {
	case hold == nil:
	case c.Rank.Optional() && len(c.prediction.Winners) > widePrediction:
		r.crowdedOut[crowd{pool: c.Pod.Rules}] = c.prediction.Landings
	default:
		r.crowdedOut[crowd{pod: c.Pod.UID}] = c.prediction.Landings
	}
	return hold
}

func (r *run) awaitSettling(c *candidate) *move.Hold {
	for _, node := range c.prediction.Winners {
		if why := r.settling(node); why != "" {
			if len(c.prediction.Winners) > widePrediction {
				r.patience.giveUp(c.Pod.Rules)
			}
			return move.Holdf(move.NodeSettling, move.OnSettled|move.OnNodes, "it could land on %s, which is settling: %s", node.Name, why)
		}
	}
	return nil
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
