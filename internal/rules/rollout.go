package rules

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// outdated keeps a pod that would come back as a newer revision, which may not run. A
// ReplicaSet makes only its own revision, but other owners make their latest.
func outdated(ctx *Context, c *Candidate) *move.Hold {
	pod := c.Pod
	if pod.Revision == "" || pod.Owner.Kind == cluster.KindReplicaSet || !c.Replaced() {
		return nil
	}
	owner := ctx.Cluster.Owner(pod.OwnerKey())
	latest := func(other *cluster.Pod) bool { return other.Created.After(pod.Created) }
	if owner != nil && owner.UpdateRevision != "" {
		if pod.Revision == owner.UpdateRevision || owner.KeepsOldRevision(pod) {
			return nil
		}
		if pod.Ready {
			return move.Holdf(move.RollingOut, 0, "it would come back as the revision %s, ahead of its turn in the rollout", owner.UpdateRevision)
		}
		latest = func(other *cluster.Pod) bool { return other.Revision == owner.UpdateRevision }
	}
	pods := ctx.Cluster.Workload(pod.Workload()).Pods
	stuck := slices.IndexFunc(pods, func(other *cluster.Pod) bool {
		return other.Revision != pod.Revision && other.Live() && !other.Ready && latest(other)
	})
	if stuck < 0 {
		return nil
	}
	return move.Holdf(move.RollingOut, 0, "it would come back as the revision %s, which has a pod that is not Ready", pods[stuck].Revision)
}
