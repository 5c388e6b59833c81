package rules

import (
	"cmp"
	"math"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// criticalPriority is the lowest priority of a system-critical pod.
const criticalPriority = 2_000_000_000

// ownerless is why a bare pod stays.
const ownerless = "it has no owner, so nothing would replace it"

func protected(cause, format string, args ...any) *move.Hold {
	hold := move.Holdf(move.Protected, 0, format, args...)
	hold.Cause = cause
	return hold
}

// forced reports whether upstream's annotation lifts the policy's protections.
func forced(pod *cluster.Pod) bool {
	return pod.Marks.Has(cluster.MarkEvict) && !pod.Marks.Is(cluster.MarkEvict, "false")
}

// protection keeps the pods that their own annotations or the policy protect.
func protection(ctx *Context, c *Candidate) *move.Hold {
	// Other strategies pass over a pod outside their scope in silence, but whoever asked for a move is waiting for an answer.
	if ctx.Strategy.Name == move.Requested {
		if obstacle := ctx.Exclusion(c.Pod); obstacle != nil {
			return move.Holdf(move.Protected, move.OnNodes, "%s", obstacle.Detail).Fixf("%s", obstacle.Fix)
		}
	}
	if hold := OwnProtection(ctx.Cluster, c.Pod, ctx.Now); hold != nil || forced(c.Pod) || c.takesBack {
		return hold
	}
	hold := kindProtection(ctx, c)
	if hold == nil && (c.Pod.Phase != corev1.PodFailed || !ctx.Strategy.Profile.Evictor.RemoveProtectedFailedPods) {
		hold = cmp.Or(volumeProtection(ctx, c), priorityProtection(ctx, c))
	}
	if hold == nil {
		hold = minimumProtection(ctx, c)
	}
	return hold
}

// vetoes are the annotations with which a pod's author says no, under any policy.
var vetoes = [...]struct{ mark, value string }{
	{cluster.MarkEnabled, "false"},
	{cluster.MarkEvict, "false"},
	{cluster.MarkSafeToEvict, "false"},
	{cluster.MarkDoNotDisrupt, "true"},
	{cluster.MarkDoNotEvict, "true"},
	{cluster.MarkEvictionCost, strconv.Itoa(math.MaxInt32)},
}

// OwnProtection keeps a pod for reasons that no policy can lift.
func OwnProtection(c *cluster.Cluster, pod *cluster.Pod, now time.Time) *move.Hold {
	if len(pod.Marks) > 0 {
		for _, veto := range vetoes {
			if pod.Marks.Is(veto.mark, veto.value) {
				return protected("their annotations", "it is annotated %s: %q", veto.mark, veto.value).Fixf("%s", unannotate(pod, veto.mark))
			}
		}
		if pod.Marks.Is(cluster.MarkSafeToEvict, "on-completion") && !pod.Finished() {
			return protected("their annotations", `it is annotated %s: "on-completion", and has not finished`, cluster.MarkSafeToEvict).
				Fixf("%s", unannotate(pod, cluster.MarkSafeToEvict))
		}
		if pod.Marks.Has(cluster.MarkEnabled) && !pod.Marks.Is(cluster.MarkEnabled, "true") {
			return protected("their annotations", "its annotation %s is %q", cluster.MarkEnabled, pod.Marks[cluster.MarkEnabled]).Fixf("%s", unannotate(pod, cluster.MarkEnabled))
		}
		if period, err := time.ParseDuration(pod.Marks[cluster.MarkDoNotDisrupt]); err == nil && period > 0 {
			if hold := youngerThan(pod, period, cluster.MarkDoNotDisrupt, now); hold != nil {
				return hold
			}
		}
	}
	if pod.Static {
		return protected("being static pods", "it is a static pod, which only its node's files can move")
	}
	if owner := c.Owner(pod.OwnerKey()); owner != nil && owner.OnDelete && owner.UpdateRevision != pod.Revision {
		return protected("being out of date", "evicting it would upgrade it, because %s updates OnDelete", owner.Key()).Fixf("upgrade the pod by deleting it")
	}
	return nil
}

func kindProtection(ctx *Context, c *Candidate) *move.Hold {
	pod, evictor := c.Pod, &ctx.Strategy.Profile.Evictor
	switch protect := &evictor.Protect; {
	case protect.DaemonSetPods && pod.OwnedBy(string(cluster.KindDaemonSet)):
		return lifted(ctx, protected("being in a DaemonSet", "it belongs to a DaemonSet"), "DaemonSetPods")
	case protect.FailedBarePods && pod.Bare() && pod.Phase == corev1.PodFailed:
		return lifted(ctx, protected("having no owner", "it has no owner"), "FailedBarePods")
	case protect.BarePods && pod.Bare() && pod.Phase != corev1.PodFailed:
		hold := protected("having no owner", ownerless)
		if !c.Rank.Optional() {
			hold.Fixf("to have it removed all the same, %s", annotate(pod, cluster.MarkEvict, "true"))
		}
		return hold
	case protect.PodsWithResourceClaims && pod.ResourceClaims:
		return added(ctx, protected("their resource claims", "it has a resource claim"), "PodsWithResourceClaims", 0)
	case protect.PodsWithoutPDB && len(ctx.Cluster.Budgets(pod.PodClass)) == 0:
		return added(ctx, protected("having no disruption budget", "no PodDisruptionBudget selects it"), "PodsWithoutPDB", move.OnBudget)
	case evictor.NoEvictionMandatory && pod.Marks.Has(cluster.MarkPreferNoEviction):
		return protected("their annotations", "it is annotated %s", cluster.MarkPreferNoEviction).Fixf("set noEvictionPolicy to Preferred")
	}
	return nil
}

func priorityProtection(ctx *Context, c *Candidate) *move.Hold {
	evictor := &ctx.Strategy.Profile.Evictor
	if evictor.Protect.SystemCriticalPods && c.Pod.Priority >= criticalPriority {
		switch hold := protected("being system-critical", "it is system-critical"); {
		case !spreadsReplicas(c):
			return lifted(ctx, hold, "SystemCriticalPods")
		case !evictor.SpreadCriticalPods:
			return hold.Fixf("%s", inEvictor(ctx, "spreadCriticalPods: true"))
		}
	}
	threshold := evictor.PriorityThreshold.Value
	if name := evictor.PriorityThreshold.Name; name != "" {
		class := cluster.Get[*cluster.PriorityClass](ctx.Cluster, cluster.Key{Kind: cluster.KindPriorityClass, Name: name})
		if class == nil {
			return move.Holdf(move.Protected, move.OnScheduling, "priorityThreshold names the PriorityClass %s, which reseat can't find", name).
				Fixf("create it, or correct priorityThreshold.name")
		}
		threshold = &class.Value
	}
	if threshold != nil && c.Pod.Priority >= *threshold {
		return protected("their priority", "its priority of %d is not below the threshold of %d", c.Pod.Priority, *threshold).Fixf("raise priorityThreshold")
	}
	return nil
}

// spreadsReplicas reports whether the move is to part a Deployment's replicas.
func spreadsReplicas(c *Candidate) bool {
	return c.Rank == move.SoftSpread && c.Pod.Workload().Kind == cluster.KindDeployment && c.Replicas.Desired > 1
}

func minimumProtection(ctx *Context, c *Candidate) *move.Hold {
	evictor := &ctx.Strategy.Profile.Evictor
	if !c.Pod.Bare() && !c.Pod.Finished() {
		if c.Replicas.Live < evictor.MinReplicas {
			return protected("their number of replicas", "its workload has %d replicas, and minReplicas is %d", c.Replicas.Live, evictor.MinReplicas).Fixf("lower minReplicas")
		}
		if evictor.Migration.Freezes(c.Replicas.Desired) {
			return protected("their number of replicas", "its workload has only %d replicas, which checkExpectedReplicas protects", c.Replicas.Desired).
				Fixf("set migrationLimits.checkExpectedReplicas: false, or in Koordinator's format skipCheckExpectedReplicas: true")
		}
	}
	if evictor.MinPodAge > 0 {
		return youngerThan(c.Pod, evictor.MinPodAge, "minPodAge", ctx.Now)
	}
	return nil
}

func youngerThan(pod *cluster.Pod, age time.Duration, setting string, now time.Time) *move.Hold {
	hold := protected("their age", "%s keeps it for %s after it starts", setting, age).Fixf("shorten %s", setting)
	switch {
	case pod.Started.IsZero():
		return hold
	case now.Before(pod.Started.Add(age)):
		return hold.Till(pod.Started.Add(age))
	}
	return nil
}
