package rules

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// SpareReplicas is how many of its replicas a workload may be short of.
func SpareReplicas(desired int) int { return max(1, desired/10) }

// spare keeps a workload's missing replicas within one, or a tenth of them.
func spare(ctx *Context, c *Candidate) *move.Hold {
	if !c.Replaced() {
		return nil
	}
	workload, replicas := c.Pod.Workload(), c.Replicas
	replacing := ctx.Moves.Replacing(workload)
	// A pod that is Ready on a silent node may be serving for all that reseat knows.
	if !c.Pod.Ready || c.Node == nil || !c.Node.Ready {
		if replacing > 0 {
			return move.Holdf(move.WorkloadBusy, move.OnMoves, "another pod of %s is being replaced", workload)
		}
		return outOfOrder(ctx, c)
	}
	allowed := SpareReplicas(replicas.Desired)
	if limit, set := ctx.Strategy.Profile.Evictor.Migration.MaxUnavailable.Of(replicas.Desired); set {
		allowed = min(allowed, limit)
	}
	missing := replicas.Desired - replicas.Serving
	if !ctx.Moves.Available(c.Pod, ctx.Now) {
		missing--
	}
	if max(missing, replacing) >= allowed {
		hold := move.Holdf(move.WorkloadBusy, move.OnNodes,
			"%s has %d of %d replicas Ready, and may be short of only %d", workload, replicas.Serving, replicas.Desired, allowed)
		if replacing > 0 {
			hold.On |= move.OnMoves
		} else if !replicas.Known && replicas.Live < replicas.Desired && c.Requests.Again.IsZero() {
			hold.Fix = "reseat can't read its owner, and goes by the pods that it had: if it was scaled down, restart one of them"
		}
		return hold
	}
	return outOfOrder(ctx, c)
}

// outOfOrder keeps a pod that its StatefulSet would not make again, because one
// before it is not available.
func outOfOrder(ctx *Context, c *Candidate) *move.Hold {
	if owner := ctx.Cluster.Owner(c.Pod.OwnerKey()); owner == nil || !owner.Ordered {
		return nil
	}
	pods := ctx.Cluster.Workload(c.Pod.Workload()).Pods
	i := slices.IndexFunc(pods, func(other *cluster.Pod) bool {
		before := len(other.Name) < len(c.Pod.Name) || len(other.Name) == len(c.Pod.Name) && other.Name < c.Pod.Name
		return before && !other.Assumed && (!other.Ready || other.Terminating || ctx.Now.Before(cluster.AvailableAt(ctx.Cluster, other)))
	})
	if i < 0 {
		return nil
	}
	return move.Holdf(move.WorkloadBusy, move.OnMoves, "its StatefulSet would not replace it until %s is Ready and available", pods[i].Name)
}
