package rules

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
	"reseat.dev/reseat/strategies"
)

// steady keeps optional moves away from pods and workloads that are in the
// middle of something, and every move from a pod that it would upgrade.
func steady(ctx *Context, c *Candidate) *move.Hold {
	pod := c.Pod
	switch {
	case !c.Rank.Optional():
		return outdated(ctx, c)
	case pod.OwnedBy(string(cluster.KindJob)):
		return move.Holdf(move.RunningJob, 0, "it belongs to a Job, and would lose its work")
	case pod.Bare():
		return move.Holdf(move.UnknownOwner, 0, ownerless)
	case pod.RestartPolicy != "" && !volunteers(pod) && !migrates(pod):
		return move.Holdf(move.RunningJob, 0, "its restartPolicy is %s, so it is meant to finish, and would lose its work", pod.RestartPolicy).
			Fixf("if its owner would start it afresh and that does no harm, %s", annotate(pod, cluster.MarkEnabled, "true"))
	case !ctx.Cluster.Serving(pod):
		return move.Holdf(move.NotReady, move.OnNodes, "it is not Ready")
	case ctx.Moves.PlacedByHand(pod) && ctx.Moved(pod):
		return protected("having been placed by hand", "someone asked for it to be on %s, so it makes no optional move for an hour", pod.Node).
			Till(ctx.Moves.ArrivedAt(pod).Add(ratelimit.RelapseTime))
	case !recreated(ctx, c):
		return move.Holdf(move.UnknownOwner, 0, "nothing shows that its owner would make another").
			Fixf("if it would, %s", annotate(pod, cluster.MarkEnabled, "true"))
	}
	if hold := unsteadyWorkload(ctx, c); hold != nil {
		return hold
	}
	if hold := outdated(ctx, c); hold != nil {
		return hold
	}
	if hold := sharesBudgetWithDrain(ctx, pod); hold != nil {
		return hold
	}
	if dependant := strategies.Dependant(ctx.Cluster, pod); dependant != nil {
		return move.Holdf(move.LeanedOn, move.OnPods, "it is the only pod that meets the required affinity of %s", dependant)
	}
	return nil
}

// volunteers reports whether the pod's own annotation says that it may be moved.
func volunteers(pod *cluster.Pod) bool {
	return pod.Marks.Is(cluster.MarkEnabled, "true") || forced(pod)
}

// recreated looks for a sign that the pod's owner replaces its pods. Owners that
// do so label them with a revision.
func recreated(ctx *Context, c *Candidate) bool {
	pod := c.Pod
	return c.Replaced() && (volunteers(pod) ||
		pod.Owner.Controller && (c.Replicas.Known || pod.Revision != "" || ctx.Moved(pod) ||
			pod.Owner.Kind == cluster.KindReplicaSet || pod.Owner.Kind == cluster.KindReplicationController))
}

func unsteadyWorkload(ctx *Context, c *Candidate) *move.Hold {
	workload := c.Pod.Workload()
	for other := range ctx.Cluster.Tally(ctx.Cluster.Workload(workload)) {
		if other.Finished() || abandoned(ctx, other) {
			continue
		}
		if other.Revision != c.Pod.Revision {
			return move.Holdf(move.RollingOut, 0, "%s has pods of two revisions", workload)
		}
		if node := ctx.Cluster.Node(other.Node); node != nil {
			if drained, until := node.BeingDrained(ctx.Now); drained {
				return move.Holdf(move.Draining, move.OnRoom, "%s has a pod on %s, which is cordoned", workload, node.Name).Till(until)
			}
		}
		// A scale-down has its count right at once, and then lasts as long as its pods take to stop.
		if other.Terminating && !disrupted(other) && ctx.Moves.Replacing(workload) == 0 {
			return move.Holdf(move.Scaling, move.OnNodes, "%s is still shedding its pod %s", workload, other.Name)
		}
	}
	// A move in flight explains a missing pod, and the next rule waits for it.
	if c.Replicas.Live > c.Replicas.Desired || c.Replicas.Live < c.Replicas.Desired && ctx.Moves.Replacing(workload) == 0 {
		return move.Holdf(move.Scaling, 0, "%s has %d pods and wants %d", workload, c.Replicas.Live, c.Replicas.Desired)
	}
	if owner := ctx.Cluster.Owner(c.Pod.OwnerKey()); owner != nil && (owner.Deleting || owner.Replicas == 0) {
		return move.Holdf(move.Scaling, 0, "%s is being removed", owner.Key())
	}
	return nil
}

// abandoned reports whether the pod stays terminating only because its node is dead.
func abandoned(ctx *Context, pod *cluster.Pod) bool {
	node := ctx.Cluster.Node(pod.Node)
	return pod.Terminating && (node == nil || !node.Up())
}

// disrupted reports whether the pod was evicted or preempted, and not deleted by its owner.
func disrupted(pod *cluster.Pod) bool {
	return slices.ContainsFunc(pod.Conditions, func(c cluster.Condition) bool { return c.State().Type == corev1.DisruptionTarget })
}

// sharesBudgetWithDrain leaves a disruption budget to the drain that needs it.
func sharesBudgetWithDrain(ctx *Context, pod *cluster.Pod) *move.Hold {
	for _, budget := range ctx.Cluster.Budgets(pod.PodClass) {
		for group := range ctx.Cluster.Select(budget.Namespace, budget.Selector) {
			for _, other := range group.Residents {
				if other.Node.Node == nil || group.Owner.Kind == cluster.KindDaemonSet || abandoned(ctx, other.Pod) {
					continue
				}
				if drained, until := other.Node.BeingDrained(ctx.Now); drained {
					return move.Holdf(move.Draining, move.OnRoom|move.OnBudget,
						"the drain of %s needs the disruption budget %s", other.Node.Name, budget.Name).Till(until)
				}
			}
		}
	}
	return nil
}
