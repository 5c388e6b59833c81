package rules

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/search"
)

// landing predicts where the replacement would land, and lets the move go only
// if it helps on every node that could win.
func landing(ctx *Context, c *Candidate) *move.Hold {
	if !c.needsPrediction() {
		return nil
	}
	if hold := cachedRejection(ctx, c); hold != nil {
		return hold
	}
	hold := guidedLanding(ctx, c)
	if hold != nil && !hold.Reason.Passing() {
		c.Finding.StandsFor = equivalence(ctx, c, hold)
	}
	return hold
}

// cachedRejection saves predicting for a pod that is equivalent to one that the search has rejected.
func cachedRejection(ctx *Context, c *Candidate) *move.Hold {
	for _, e := range [...]search.Equivalence{search.ThisPod, search.ReplicasOnNode, search.AllReplicas, search.ReplicasElsewhere} {
		if hold := ctx.Search.Rejection(c.ForSearch(), e); hold != nil && (e != search.ReplicasElsewhere || !fitsItsOwnNode(ctx, c)) {
			return hold
		}
	}
	return nil
}

func fitsItsOwnNode(ctx *Context, c *Candidate) bool {
	defer ctx.Cluster.Try()()
	ctx.Cluster.Delete(c.Pod.Key())
	return c.Node != nil && ctx.Predictor.Fits(ctx.Cluster.Replacement(c.Pod), c.Node)
}

// equivalence says which other proposals would get the same hold.
func equivalence(ctx *Context, c *Candidate, hold *move.Hold) search.Equivalence {
	switch {
	case noNodeMatches(hold):
		return search.AllReplicas
	// A pod that surges keeps its place meanwhile, so its leaving frees no node at all.
	case hold.Reason == move.NoRoom && !c.surges && ctx.Predictor.FreesOnlyItsNode(ctx.Cluster.Replacement(c.Pod)):
		return search.ReplicasElsewhere
	}
	return search.ReplicasOnNode
}

// noNodeMatches reports whether every node refuses the pod for its labels or taints.
func noNodeMatches(hold *move.Hold) bool {
	return hold.Reason == move.NoRoom && hold.On&move.OnPods == 0
}

func (c *Candidate) needsPrediction() bool { return c.Replaced() && c.Pod.Node != "" && !c.stranded() }

// stranded reports whether a pod to clean up never started, on a node that is
// down. Like an unscheduled one, it has no place to lose.
func (c *Candidate) stranded() bool {
	return c.Rank == move.CleanUp && c.Pod.Phase == corev1.PodPending && (c.Node == nil || !c.Node.Ready)
}

// safeAtHome returns the pod's own node, unless a clean-up would restart a healthy pod there in spite of a problem.
func (c *Candidate) safeAtHome() *cluster.NodeState {
	if c.Rank == move.CleanUp && c.Pod.Ready && c.Node != nil && len(c.Node.Problems) > 0 {
		return nil
	}
	return c.Node
}

func judgeLanding(ctx *Context, c *Candidate) *move.Hold {
	dataStays := leavesDataBehind(ctx, c.Pod)
	if dataStays != nil && c.Rank != move.CleanUp {
		return dataStays
	}
	fault := faultFinder(ctx, c)
	c.chancy, c.followsOldPod = false, false
	if c.Rank.Optional() {
		if hold := everyNodeConflicts(ctx, c, fault); hold != nil {
			return hold
		}
	}
	if c.Next, c.Prediction = predictFor(ctx, c, false); c.Prediction.Hold != nil {
		return withoutRoom(ctx, c)
	}
	if dataStays != nil && slices.ContainsFunc(c.Prediction.Winners, func(node *cluster.NodeState) bool { return node != c.Node }) {
		return dataStays
	}
	if hold := ctx.Predictor.AnyUnsafe(c.Next, &c.Prediction, c.safeAtHome()); hold != nil {
		return hold
	}
	if hold := stalledNode(ctx, c, c.Prediction.Winners...); hold != nil {
		return hold
	}
	if hold := faultAmongWinners(ctx, c, fault); hold != nil {
		if tied := tiedByVolume(ctx, c); tied != nil {
			return tied
		}
		blameScheduler(ctx, c, hold)
		// A node that is settling may yet change the scores.
		if c.Rank.Optional() {
			return cmp.Or(awaitSettling(ctx, c), hold)
		}
		return hold
	}
	targets := &ctx.Strategy.Profile.Evictor.TargetNodes
	if !slices.ContainsFunc(c.Prediction.Winners, func(node *cluster.NodeState) bool { return targets.Matches(node.Labels) }) {
		return move.Holdf(move.WouldNotHelp, move.OnRoom, "it would land on %s, outside the evictor's nodeSelector", c.To()).
			Fixf("widen the evictor's nodeSelector")
	}
	return nil
}

// tiedByVolume holds a pod whose volume no other node can reach. The scheduler has no choice then, so no setting would help.
func tiedByVolume(ctx *Context, c *Candidate) *move.Hold {
	if len(c.Pod.Volumes.Claims) == 0 || len(c.Prediction.Winners) != 1 || c.Prediction.Winners[0] != c.Node {
		return nil
	}
	for _, name := range c.Pod.Volumes.Claims {
		if ctx.Predictor.OnlyReaches(c.Node, c.Pod.Namespace, name) {
			return move.Holdf(move.VolumeBound, move.OnNodes|move.OnScheduling, "the volume of its claim %s can be reached only from %s", name, c.Node.Name)
		}
	}
	return nil
}

// blameScheduler names a scheduler whose choice can't be told, since every node that fits then counts as a landing.
func blameScheduler(ctx *Context, c *Candidate, hold *move.Hold) {
	if c.Prediction.FiltersOnly && c.Next.PinnedTo == "" && !ctx.Predictor.HonoursNominations(c.Next) {
		hold.Detail = "reseat doesn't know how its scheduler " + c.Next.Scheduler + " scores nodes, so " + hold.Detail
		hold.Fixf("pass --scheduler-config a file with a profile for %s", c.Next.Scheduler)
	}
}

// withoutRoom lets a pod go Pending if the policy wants that to summon a node.
func withoutRoom(ctx *Context, c *Candidate) *move.Hold {
	hold := c.Prediction.Hold
	// No new node would help a pod that is tied to a volume or a node.
	if hold.Reason != move.NoRoom || c.Rank > move.SoftSpread || len(c.Pod.Volumes.Claims) > 0 || c.Next.PinnedTo != "" {
		return hold
	}
	if !ctx.Policy.EvictWithoutRoom {
		return hold.Fixf("make room, or if an autoscaler would add a node, set evictWithoutRoom: true in the policy")
	}
	if workload := c.Pod.Workload(); ctx.Moves.Replacing(workload) > 0 || c.Pod.Ready && c.Replicas.Serving < c.Replicas.Desired {
		return move.Holdf(move.WorkloadBusy, move.OnMoves|move.OnRoom, "%s gives up one pod at a time without room, and is short of one", workload)
	}
	return nil
}
