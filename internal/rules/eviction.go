package rules

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// evictPolicyLabel is how a pod asks Koordinator for an evictionPolicy of its own.
const evictPolicyLabel = "koordinator.sh/evict-policy"

// method lets a pod ask for a gentler way than the policy's, never for a harsher one.
func method(ctx *Context, pod *cluster.Pod) move.Method {
	switch set, asked := ctx.Strategy.Profile.Evictor.EvictionPolicy, policy.EvictionPolicy(pod.Labels[evictPolicyLabel]); {
	case set == policy.SoftEviction, asked == policy.SoftEviction:
		return move.SoftEvict
	case set == policy.Delete && asked != policy.Eviction && !migrates(pod):
		return move.Delete
	default:
		return move.Evict
	}
}

// migrates reports whether a webhook takes the pod's eviction as a request to move its work, as for a virtual machine.
func migrates(pod *cluster.Pod) bool { return pod.Marks.Has(cluster.MarkRequestEvictOnly) }

// heedsBudgets is false for a deletion, and for an eviction that a webhook answers before the budgets are asked.
func heedsBudgets(ctx *Context, pod *cluster.Pod) bool {
	how := method(ctx, pod)
	return how == move.SoftEvict || how == move.Evict && !migrates(pod)
}

// evictable foresees the Eviction API's answer, so that a blocked pod costs no call.
func evictable(ctx *Context, c *Candidate) *move.Hold {
	pod := c.Pod
	if cluster.LeavingInBackground(pod) {
		return move.Holdf(move.EvictionRefused, 0, "it has been asked to leave already, and something else is to remove it")
	}
	budgets := ctx.Cluster.Budgets(pod.PodClass)
	if heedsBudgets(ctx, pod) && !c.surges && pod.Phase != corev1.PodPending && !pod.Finished() {
		if hold := overBudget(ctx, pod, budgets); hold != nil {
			return hold
		}
	}
	return ctx.Moves.Refusal(pod, budgets, ctx.Now)
}

func overBudget(ctx *Context, pod *cluster.Pod, budgets []*cluster.Budget) *move.Hold {
	blocked := func(format string, args ...any) *move.Hold {
		return move.Holdf(move.DisruptionBudget, move.OnBudget, format, args...)
	}
	if len(budgets) == 0 {
		return nil
	}
	if len(budgets) > 1 {
		names := make([]string, len(budgets))
		for i, budget := range budgets {
			names[i] = budget.Name
		}
		slices.Sort(names)
		return blocked("the PodDisruptionBudgets %s all select it, and the API server evicts no such pod", strings.Join(names, " and ")).
			Fixf("change their selectors so that only one selects the pod")
	}
	budget := budgets[0]
	switch {
	case !pod.Ready && (budget.AlwaysAllowUnhealthy || budget.DesiredHealthy > 0 && budget.Healthy >= budget.DesiredHealthy):
		return nil
	case budget.Failure != "":
		return blocked("Kubernetes can't count the pods of the PodDisruptionBudget %s: %s", budget.Name, budget.Failure).
			Fixf("give the PodDisruptionBudget %s a whole number for minAvailable, which needs no replica count", budget.Name)
	case budget.Stale:
		return blocked("Kubernetes has not yet counted the pods of the PodDisruptionBudget %s", budget.Name)
	case budget.Allowed > ctx.Moves.Uncounted(budget):
		return nil
	case !pod.Ready:
		return blocked("the PodDisruptionBudget %s shields it although it is not Ready", budget.Name).
			Fixf("set unhealthyPodEvictionPolicy: AlwaysAllow on the PodDisruptionBudget %s", budget.Name)
	}
	hold := blocked("the PodDisruptionBudget %s allows no disruption: it wants %d healthy, and has %d", budget.Name, budget.DesiredHealthy, budget.Healthy).
		Fixf("add a replica, or loosen the PodDisruptionBudget %s", budget.Name)
	switch replicas, _ := ctx.Moves.Replicas(pod, ctx.Now); {
	case budget.FollowsReplicas && budget.DesiredHealthy >= replicas.Desired:
		hold.Fixf("set maxUnavailable: 1 on the PodDisruptionBudget %s, in place of what it has", budget.Name)
	case budget.FollowsReplicas, budget.Healthy < budget.DesiredHealthy: // one more replica would not be enough
		hold.Fixf("mend the pods that are not Ready, or loosen the PodDisruptionBudget %s", budget.Name)
	}
	hold.On |= move.OnMoves
	return hold
}
