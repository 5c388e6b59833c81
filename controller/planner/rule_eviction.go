package planner

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/ratelimit"
)

// A refusal that no visible change lifts is retried on back-off. A budget's is
// nearly always lifted by one, so there the retry is only a safety net.
const (
	firstRetry       = time.Second
	firstBudgetRetry = 10 * time.Second
	longestRetry     = 10 * time.Minute
)

// refusal is the API server's last no to a pod's eviction.
type refusal struct {
	hold  move.Hold
	tries int
	// budgets are as the model had them when the move was decided.
	budgets []*cluster.Budget
}

func (p *Planner) refuse(f *flight, hold *move.Hold, retryAfter time.Duration, now time.Time) {
	if p.current(f.Pod) == nil {
		return
	}
	r := &refusal{hold: *hold, tries: 1, budgets: f.budgets}
	if last := p.refusals[f.Pod.UID]; last != nil {
		r.tries += last.tries
	}
	first := firstRetry
	if hold.Reason == move.DisruptionBudget {
		first = firstBudgetRetry
	}
	r.hold.Until = now.Add(min(longestRetry, max(retryAfter, ratelimit.Delay(r.tries, first, longestRetry))))
	p.refusals[f.Pod.UID] = r
}

// evictPolicyLabel is how a pod asks Koordinator for an evictionPolicy of its own.
const evictPolicyLabel = "koordinator.sh/evict-policy"

// method lets a pod ask for a gentler way than the policy's, never for a harsher one.
func (r *run) method(pod *cluster.Pod) move.Method {
	switch set, asked := r.entry.profile.Evictor.EvictionPolicy, policy.EvictionPolicy(pod.Labels[evictPolicyLabel]); {
	case set == policy.SoftEviction, asked == policy.SoftEviction:
		return move.SoftEvict
	case set == policy.Delete && asked != policy.Eviction:
		return move.Delete
	default:
		return move.Evict
	}
}

// evictable foresees the Eviction API's answer, so that a blocked pod costs no call.
func (r *run) evictable(c *candidate) *move.Hold {
	pod := c.Pod
	if leavingInBackground(pod) {
		return move.Holdf(move.EvictionRefused, 0, "it has been asked to leave already, and something else is to remove it")
	}
	budgets := r.cluster.Budgets(pod.PodClass)
	if r.method(pod) != move.Delete && !c.surges && pod.Phase != corev1.PodPending && !pod.Finished() {
		if hold := r.overBudget(pod, budgets); hold != nil {
			return hold
		}
	}
	last := r.refusals[pod.UID]
	if last == nil || !r.now.Before(last.hold.Until) {
		return nil
	}
	unchanged := len(budgets) == len(last.budgets) && (len(budgets) == 0 || slices.Contains(last.budgets, budgets[0]))
	if last.hold.Reason == move.DisruptionBudget && !unchanged {
		return nil
	}
	return &last.hold
}

func leavingInBackground(pod *cluster.Pod) bool {
	return pod.Marks.Has(cluster.MarkSoftEviction) || pod.Marks.Has(cluster.MarkEvictionInProgress) && pod.Marks.Has(cluster.MarkRequestEvictOnly)
}

func (r *run) overBudget(pod *cluster.Pod, budgets []*cluster.Budget) *move.Hold {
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
	case budget.Stale:
		return blocked("Kubernetes has not yet counted the pods of the PodDisruptionBudget %s", budget.Name)
	case budget.Allowed > r.spent(budget):
		return nil
	case !pod.Ready:
		return blocked("the PodDisruptionBudget %s shields it although it is not Ready", budget.Name).
			Fixf("set unhealthyPodEvictionPolicy: AlwaysAllow on the PodDisruptionBudget %s", budget.Name)
	}
	hold := blocked("the PodDisruptionBudget %s allows no disruption: it wants %d healthy, and has %d", budget.Name, budget.DesiredHealthy, budget.Healthy).
		Fixf("add a replica, or loosen the PodDisruptionBudget %s", budget.Name)
	hold.On |= move.OnMoves
	return hold
}

// spent counts the moves that the budget's status can't show yet.
func (r *run) spent(budget *cluster.Budget) int {
	spent := 0
	for _, f := range r.flights {
		if f.Pod.Ready && budget.Covers(f.Pod.PodClass) && (!f.hasLeft() || slices.Contains(f.budgets, budget)) {
			spent++
		}
	}
	return spent
}
