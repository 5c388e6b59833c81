package planner

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// replicas counts a workload's pods. An unknown owner is taken to want as many
// as it had before the moves that it has not yet recovered from.
func (p *Planner) replicas(workload cluster.Key) cluster.Replicas {
	replicas := p.cluster.Replicas(workload)
	for _, flights := range [...][]*flight{p.flights, p.casualties} {
		for _, f := range flights {
			if !replicas.Known && f.Replaced && f.Pod.Workload() == workload {
				replicas.Desired = max(replicas.Desired, f.replicas.Desired)
			}
		}
	}
	return replicas
}

// flying counts a workload's moves in flight that owe it a replacement.
func (p *Planner) flying(workload cluster.Key) int {
	count := 0
	for _, f := range p.flights {
		if f.Replaced && f.Pod.Workload() == workload {
			count++
		}
	}
	return count
}

// spareReplicas is how many of its replicas a workload may be short of.
func spareReplicas(desired int) int { return max(1, desired/10) }

// spare keeps a workload's missing replicas within one, or a tenth of them.
func (r *run) spare(c *candidate) *move.Hold {
	if !c.replaced() {
		return nil
	}
	workload, replicas := c.Pod.Workload(), c.replicas
	flying := r.flying(workload)
	// A pod that is Ready on a silent node may be serving for all that reseat knows.
	if !c.Pod.Ready || c.node == nil || !c.node.Ready {
		if flying > 0 {
			return move.Holdf(move.WorkloadBusy, move.OnMoves, "another pod of %s is being replaced", workload)
		}
		return r.outOfOrder(c)
	}
	allowed := spareReplicas(replicas.Desired)
	if limit, set := r.entry.profile.Evictor.Migration.MaxUnavailable.Of(replicas.Desired); set {
		allowed = min(allowed, limit)
	}
	missing := replicas.Desired - replicas.Serving
	if !r.cluster.Serving(c.Pod) {
		missing--
	}
	if max(missing, flying) >= allowed {
		hold := move.Holdf(move.WorkloadBusy, move.OnNodes,
			"%s has %d of %d replicas Ready, and may be short of only %d", workload, replicas.Serving, replicas.Desired, allowed)
		if flying > 0 {
			hold.On |= move.OnMoves
		}
		return hold
	}
	return r.outOfOrder(c)
}

// outOfOrder keeps a pod that its StatefulSet would not make again, because one
// before it is not Ready.
func (r *run) outOfOrder(c *candidate) *move.Hold {
	if owner := r.cluster.Owner(c.Pod.OwnerKey()); owner == nil || !owner.Ordered {
		return nil
	}
	pods := r.cluster.Workload(c.Pod.Workload()).Pods
	i := slices.IndexFunc(pods, func(other *cluster.Pod) bool {
		before := len(other.Name) < len(c.Pod.Name) || len(other.Name) == len(c.Pod.Name) && other.Name < c.Pod.Name
		return before && !other.Assumed && (!other.Ready || other.Terminating)
	})
	if i < 0 {
		return nil
	}
	return move.Holdf(move.WorkloadBusy, move.OnMoves, "its StatefulSet would not replace it until %s is Ready", pods[i].Name)
}
