package cluster

import (
	"cmp"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Budget is a shrunk PodDisruptionBudget.
type Budget struct {
	Namespace, Name string
	Selector        labels.Selector
	BudgetStatus
}

// BudgetStatus is all that the Eviction API weighs in a budget.
type BudgetStatus struct {
	Allowed, Healthy, DesiredHealthy int
	// Stale says that the disruption controller has not seen the latest spec.
	Stale bool
	// AlwaysAllowUnhealthy is unhealthyPodEvictionPolicy: AlwaysAllow.
	AlwaysAllowUnhealthy bool
	// FollowsReplicas says that it wants more healthy pods when the workload has more, as with maxUnavailable or a percentage.
	FollowsReplicas bool
	// Failure is why the disruption controller could not count its pods, or "".
	Failure string
}

// Key implements Object.
func (b *Budget) Key() Key { return Key{KindBudget, b.Namespace, b.Name} }

// Covers reports whether the budget selects pods with this class.
func (b *Budget) Covers(t *PodClass) bool {
	return b.Namespace == t.Namespace && b.Selector.Matches(labels.Set(t.Labels))
}

// ShrinkBudget keeps what reseat needs of a PodDisruptionBudget.
func ShrinkBudget(pdb *policyv1.PodDisruptionBudget) *Budget {
	unhealthy := pdb.Spec.UnhealthyPodEvictionPolicy
	var failure string
	if condition := meta.FindStatusCondition(pdb.Status.Conditions, policyv1.DisruptionAllowedCondition); condition != nil && condition.Reason == policyv1.SyncFailedReason {
		failure = cmp.Or(condition.Message, condition.Reason)
	}
	return &Budget{intern(pdb.Namespace), pdb.Name, selectorOf(pdb.Spec.Selector), BudgetStatus{
		Allowed: int(pdb.Status.DisruptionsAllowed), Healthy: int(pdb.Status.CurrentHealthy),
		DesiredHealthy: int(pdb.Status.DesiredHealthy), Stale: pdb.Status.ObservedGeneration < pdb.Generation,
		AlwaysAllowUnhealthy: unhealthy != nil && *unhealthy == policyv1.AlwaysAllow,
		FollowsReplicas:      pdb.Spec.MaxUnavailable != nil || pdb.Spec.MinAvailable != nil && pdb.Spec.MinAvailable.Type == intstr.String, Failure: failure,
	}}
}

// Budgets returns the budgets that select pods with this class, in no order.
func (c *Cluster) Budgets(t *PodClass) []*Budget {
	var budgets []*Budget
	for budget := range List[*Budget](c, KindBudget, t.Namespace) {
		if budget.Covers(t) {
			budgets = append(budgets, budget)
		}
	}
	return budgets
}
