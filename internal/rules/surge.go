package rules

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// surgeMarks returns the marks that say whether the pod wants a surge: its own, if
// they say anything, and else its namespace's.
func surgeMarks(ctx *Context, pod *cluster.Pod) cluster.Marks {
	if pod.Marks.Has(cluster.MarkSurge) {
		return pod.Marks
	}
	return ctx.Cluster.Namespace(pod.Namespace).Marks
}

// wantsSurge leaves out the pods that serve nobody, which have no uptime to keep.
func wantsSurge(ctx *Context, pod *cluster.Pod) bool {
	marks := surgeMarks(ctx, pod)
	return marks.Has(cluster.MarkSurge) && !marks.Is(cluster.MarkSurge, "false") && pod.Ready && pod.Live()
}

// Method returns how the candidate would be made to leave.
func Method(ctx *Context, c *Candidate) move.Method {
	if c.surges {
		return move.Surge
	}
	return method(ctx, c.Pod)
}

// surgeable holds a pod that asks for a surge and can't have one. It is never
// evicted plainly in its place.
func surgeable(ctx *Context, c *Candidate) *move.Hold {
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
	if hold := surgeObstacle(ctx, pod); hold != nil {
		if c.SurgeOnly {
			return hold
		}
		if hold.Fix != "" {
			hold.Fix += ", or "
		}
		hold.Fix += "to allow a plain eviction, " + annotate(pod, cluster.MarkSurge, "false")
		return hold
	}
	// One pod too many is within any maxSurge, and leaves no doubt about which is the replacement.
	if workload := pod.Workload(); ctx.Moves.Replacing(workload) > 0 {
		return move.Holdf(move.WorkloadBusy, move.OnMoves, "%s surges one pod at a time", workload)
	}
	if cluster.RollingOut(ctx.Cluster, pod) {
		return move.Holdf(move.RollingOut, 0, "%s has pods of two revisions", pod.Workload())
	}
	if owner := ctx.Cluster.Owner(pod.OwnerKey()); c.Replicas.Live != c.Replicas.Desired || owner.Deleting || owner.Replicas != c.Replicas.Desired {
		return move.Holdf(move.Scaling, 0, "%s has %d pods and wants %d", pod.Workload(), c.Replicas.Live, c.Replicas.Desired)
	}
	// The replacement adds a healthy pod, so a budget that is only just met will allow the eviction.
	if budgets := ctx.Cluster.Budgets(pod.PodClass); len(budgets) > 1 || len(budgets) == 1 && budgets[0].Healthy < budgets[0].DesiredHealthy {
		return overBudget(ctx, pod, budgets)
	}
	return nil
}

func surgeObstacle(ctx *Context, pod *cluster.Pod) *move.Hold {
	cannot := func(format string, args ...any) *move.Hold {
		return move.Holdf(move.CannotSurge, move.OnScheduling, "it asks for a surge, but "+format, args...)
	}
	workload := pod.Workload()
	switch marks, deployment := surgeMarks(ctx, pod), ctx.Cluster.Owner(workload); {
	case !marks.Is(cluster.MarkSurge, "true"):
		return move.Holdf(move.CannotSurge, 0, "the annotation %s is %q", cluster.MarkSurge, marks[cluster.MarkSurge]).Fixf(`set it to "true"`)
	case workload.Kind != cluster.KindDeployment:
		return cannot("only a Deployment can surge, and it belongs to %s", workload)
	case sharedVolume(ctx, pod) != "": // no setting would help, so this comes before those that have a fix
		return cannot("%s", sharedVolume(ctx, pod))
	case !ctx.Flags.Surge:
		return cannot("reseat runs without --surge").Fixf("pass --surge and grant patch on pods, as the chart's value surge does")
	case method(ctx, pod) == move.SoftEvict:
		return cannot("its evictionPolicy leaves removing it to others").Fixf("set evictionPolicy: Eviction")
	case len(pod.Owner.Name) == validation.DNS1123SubdomainMaxLength:
		return cannot("its Deployment's name is so long that the ReplicaSet's may hold only part of it").Fixf("give the Deployment a name of at most 240 characters")
	case !ctx.Cluster.Readable(cluster.KindDeployment) || !ctx.Cluster.Readable(cluster.KindReplicaSet):
		return cannot("reseat can't read %s and its ReplicaSet", workload).Fixf("grant list and watch on deployments and replicasets")
	case deployment == nil || ctx.Cluster.Owner(pod.OwnerKey()) == nil:
		return cannot("reseat finds no %s with the ReplicaSet %s", workload, pod.Owner.Name)
	case !deployment.CanSurge:
		return cannot("%s allows no extra pod", workload).Fixf("give it the strategy RollingUpdate with maxSurge above 0")
	}
	for service := range cluster.List[*cluster.Service](ctx.Cluster, cluster.KindService, pod.Namespace) {
		_, byHash := service.Selector[appsv1.DefaultDeploymentUniqueLabelKey]
		if byHash && labels.ValidatedSetSelector(service.Selector).Matches(labels.Set(pod.Labels)) {
			return cannot("the Service %s selects it by %s, which a surge removes", service.Name, appsv1.DefaultDeploymentUniqueLabelKey)
		}
	}
	return nil
}

// sharedVolume says which of the pod's volumes a second pod could not have, or returns "".
func sharedVolume(ctx *Context, pod *cluster.Pod) string {
	if len(pod.Volumes.Disks) > 0 {
		return "it has an inline disk that two pods can't share"
	}
	for _, name := range pod.Volumes.Claims {
		switch claim := ctx.Cluster.Claim(pod.Namespace, name); {
		case claim == nil:
			return "reseat can't read its claim " + name
		case claim.Has(corev1.ReadWriteOncePod):
			return "its claim " + name + " is ReadWriteOncePod"
		case claim.SingleNode():
			return "its claim " + name + " is ReadWriteOnce"
		}
	}
	return ""
}
