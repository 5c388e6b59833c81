package planner

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// surgeWish returns the marks that say whether the pod wants a surge: its own, if
// they say anything, and else its namespace's.
func (p *Planner) surgeWish(pod *cluster.Pod) cluster.Marks {
	if pod.Marks.Has(cluster.MarkSurge) {
		return pod.Marks
	}
	return p.cluster.Namespace(pod.Namespace).Marks
}

// wantsSurge leaves out the pods that serve nobody, which have no uptime to keep.
func (p *Planner) wantsSurge(pod *cluster.Pod) bool {
	wish := p.surgeWish(pod)
	return wish.Has(cluster.MarkSurge) && !wish.Is(cluster.MarkSurge, "false") && pod.Ready && pod.Live()
}

func (r *run) methodFor(c *candidate) move.Method {
	if c.surges {
		return move.Surge
	}
	return r.method(c.Pod)
}

// surgeable holds a pod that asks for a surge and can't have one. It is never
// evicted plainly in its place.
func (r *run) surgeable(c *candidate) *move.Hold {
	pod := c.Pod
	if pod.Released() {
		if _, err := pod.Marks.Undo(cluster.MarkReleased); err != nil {
			return move.Holdf(move.CannotSurge, 0, "%v", err).Fixf("run the cleanup command of the reseat that wrote it, or delete the pod")
		}
		return move.Holdf(move.WorkloadBusy, move.OnMoves, "an earlier surge released it, and it has yet to be put back")
	}
	if !c.surges {
		return nil
	}
	if hold := r.surgeObstacle(pod); hold != nil {
		if hold.Fix != "" {
			hold.Fix += ", or "
		}
		hold.Fix += "to allow a plain eviction annotate the pod " + cluster.MarkSurge + `: "false"`
		return hold
	}
	// One pod too many is within any maxSurge, and leaves no doubt about which is the replacement.
	if workload := pod.Workload(); r.flying(workload) > 0 {
		return move.Holdf(move.WorkloadBusy, move.OnMoves, "%s surges one pod at a time", workload)
	}
	if r.rollingOut(pod) {
		return move.Holdf(move.RollingOut, 0, "%s has pods of two revisions", pod.Workload())
	}
	if owner := r.cluster.Owner(pod.OwnerKey()); c.replicas.Live != c.replicas.Desired || owner.Deleting || owner.Replicas != c.replicas.Desired {
		return move.Holdf(move.Scaling, 0, "%s has %d pods and wants %d", pod.Workload(), c.replicas.Live, c.replicas.Desired)
	}
	// The replacement adds a healthy pod, so a budget that is only just met will allow the eviction.
	if budgets := r.cluster.Budgets(pod.PodClass); len(budgets) > 1 || len(budgets) == 1 && budgets[0].Healthy < budgets[0].DesiredHealthy {
		return r.overBudget(pod, budgets)
	}
	return nil
}

func (r *run) surgeObstacle(pod *cluster.Pod) *move.Hold {
	cannot := func(format string, args ...any) *move.Hold {
		return move.Holdf(move.CannotSurge, move.OnScheduling, "it asks for a surge, but "+format, args...)
	}
	workload := pod.Workload()
	switch wish, deployment := r.surgeWish(pod), r.cluster.Owner(workload); {
	case !wish.Is(cluster.MarkSurge, "true"):
		return move.Holdf(move.CannotSurge, 0, "the annotation %s is %q", cluster.MarkSurge, wish[cluster.MarkSurge]).Fixf(`set it to "true"`)
	case workload.Kind != cluster.KindDeployment:
		return cannot("only a Deployment can surge, and it belongs to %s", workload)
	case !r.config.Surge:
		return cannot("reseat runs without --surge").Fixf("pass --surge and grant patch on pods, as the chart's value surge does")
	case r.method(pod) == move.SoftEvict:
		return cannot("its evictionPolicy leaves removing it to others").Fixf("set evictionPolicy: Eviction")
	case deployment == nil || r.cluster.Owner(pod.OwnerKey()) == nil:
		return cannot("reseat can't read %s and its ReplicaSet", workload).Fixf("grant list and watch on deployments and replicasets")
	case !deployment.CanSurge:
		return cannot("%s allows no extra pod", workload).Fixf("give it the strategy RollingUpdate with maxSurge above 0")
	case len(pod.Volumes.Disks) > 0:
		return cannot("it has an inline disk that two pods can't share")
	}
	for _, name := range pod.Volumes.Claims {
		switch claim := r.cluster.Claim(pod.Namespace, name); {
		case claim == nil:
			return cannot("reseat can't read its claim %s", name)
		case claim.Has(corev1.ReadWriteOncePod):
			return cannot("its claim %s is ReadWriteOncePod", name)
		case claim.SingleNode():
			return cannot("its claim %s is ReadWriteOnce", name)
		}
	}
	for service := range cluster.List[*cluster.Service](r.cluster, cluster.KindService, pod.Namespace) {
		_, byHash := service.Selector[appsv1.DefaultDeploymentUniqueLabelKey]
		if byHash && labels.ValidatedSetSelector(service.Selector).Matches(labels.Set(pod.Labels)) {
			return cannot("the Service %s selects it by %s, which a surge removes", service.Name, appsv1.DefaultDeploymentUniqueLabelKey)
		}
	}
	return nil
}

// rollingOut reports whether the pod's workload has live pods of another revision.
func (p *Planner) rollingOut(pod *cluster.Pod) bool {
	for _, other := range p.cluster.Workload(pod.Workload()).Pods {
		if other.Live() && other.Revision != pod.Revision {
			return true
		}
	}
	return false
}
