package rules

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
)

// PredictInFull predicts the candidate's landing with every node's filter and scores, to be shown.
func PredictInFull(ctx *Context, c *Candidate) placement.Prediction {
	_, prediction := predictFor(ctx, c, true)
	return prediction
}

// predictFor predicts a candidate's landing in the way that it would be moved.
func predictFor(ctx *Context, c *Candidate, explain bool) (next *cluster.PodClass, prediction placement.Prediction) {
	options := placement.Options{Reserved: ctx.Reserved(), Explain: explain || c.Tie}
	defer ctx.Cluster.Try()()
	cluster.AssumeSteered(ctx.Cluster, true, c.steer...)
	if c.surges {
		c.Finding.Work += len(ctx.Cluster.Nodes())
		ctx.Cluster.Put(c.Pod.Unlabelled())
		next = ctx.Cluster.Replacement(c.Pod)
		prediction = ctx.Predictor.Predict(next, options)
	} else {
		next, prediction = predictEvicted(ctx, c, options)
	}
	if unclaimed, atHome := predictWithoutClaims(ctx, c, prediction.Hold, explain); unclaimed != nil {
		return unclaimed, atHome
	}
	if c.Tie {
		discountTie(&prediction, c.Node)
	}
	return next, prediction
}

// predictEvicted asks where an evicted pod's replacement would land. Most owners make it while
// the pod is still terminating, and the scheduler then counts both.
func predictEvicted(ctx *Context, c *Candidate, options placement.Options) (*cluster.PodClass, placement.Prediction) {
	defer ctx.Cluster.Try()()
	pod, next := c.Pod, ctx.Cluster.Replacement(c.Pod)
	if !pod.ReusesName() {
		c.Finding.Work += len(ctx.Cluster.Nodes())
		ctx.Cluster.Put(pod.Leaving())
		prediction := ctx.Predictor.Predict(next, options)
		if hold := prediction.Hold; hold == nil || hold.Reason != move.NoRoom || noNodeMatches(hold) ||
			ctx.Predictor.LeavingChangesNothing(next, ctx.Cluster.Node(pod.Node)) {
			return next, prediction
		}
	}
	c.Finding.Work, c.followsOldPod = c.Finding.Work+len(ctx.Cluster.Nodes()), !pod.ReusesName()
	ctx.Cluster.Delete(pod.Key())
	// The pods that began to terminate before it will be gone by then as well.
	if node := ctx.Cluster.Node(pod.Node); node != nil && pod.ReusesName() {
		for _, other := range slices.Clone(node.Pods) {
			if other.Terminating {
				ctx.Cluster.Delete(other.Key())
			}
		}
	}
	return next, ctx.Predictor.Predict(next, options)
}

// discountTie takes the pod's own node from the winners if another scores as well.
//
// To a scheduler that packs, equally loaded nodes all tie, so no first move could
// ever be sure. Any other winner breaks the tie for good, and a pod that does come
// back puts its workload on back-off.
func discountTie(prediction *placement.Prediction, own *cluster.NodeState) {
	if len(prediction.Winners) < 2 || len(prediction.Samples) > 0 {
		return
	}
	i := slices.IndexFunc(prediction.Nodes, func(v placement.Verdict) bool { return v.Node != own })
	if rival := prediction.Nodes[i]; rival.Total == prediction.Nodes[0].Total && rival.Filter == "" && !rival.Reserved {
		prediction.Drop(own)
		prediction.Likely = rival.Node
	}
}
