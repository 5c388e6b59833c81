package planner

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
)

// maxSteered bounds the nodes that one move may taint.
const maxSteered = 64

// steeredLanding judges the landing as the scheduler would choose it unaided and,
// only if that would not help, with the pod's node tainted.
func (r *run) steeredLanding(c *candidate) *move.Hold {
	hold := r.judgeLanding(c)
	if misled(hold, c) && r.config.Steer {
		hold = r.steer(c, hold)
	}
	if misled(hold, c) && c.Consolidates && r.predictor.Packs(c.Pod.PodClass) {
		if c.tie = true; r.judgeLanding(c) == nil {
			hold = nil
		} else {
			c.tie = false
		}
	}
	switch {
	case hold == nil && len(c.steer)+len(r.ownTaints()) > 0:
		return r.overridden(c)
	case misled(hold, c):
		r.suggestSteering(c, hold)
	}
	return hold
}

// misled reports whether the scheduler has a choice, and would make it badly.
func misled(hold *move.Hold, c *candidate) bool {
	return hold != nil && (hold.Reason == move.WouldNotHelp || hold.Reason == move.SchedulerSampling) &&
		c.node != nil && c.next != nil && c.next.PinnedTo == ""
}

// steer tries the pod's own node, and then all that are being vacated with it.
func (r *run) steer(c *candidate, unsteered *move.Hold) *move.Hold {
	all := r.untainted(append([]string{c.Pod.Node}, c.Vacating...))
	tries := [][]string{r.untainted([]string{c.Pod.Node})}
	if len(all) > len(tries[0]) && len(all) <= maxSteered {
		tries = append(tries, all)
	}
	hold := unsteered
	for _, c.steer = range tries {
		if len(c.steer) == 0 {
			continue
		}
		if hold = r.judgeLanding(c); hold == nil {
			return nil
		}
	}
	c.steer = nil
	return hold
}

// untainted returns those of the nodes that have no steer taint, sorted.
func (r *run) untainted(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		node := r.cluster.Node(name)
		return node == nil || node.Steered()
	})
}

func (r *run) suggestSteering(c *candidate, hold *move.Hold) {
	switch {
	case r.config.Steer || hold.Fix != "":
	case c.Consolidates:
		hold.Fix = "use --steer, or run a scheduler that packs and pass --scheduler-config"
	case c.Rank == move.HardRule && slices.Contains(c.prediction.Winners, c.node):
		hold.Fix = "cordon " + c.Pod.Node + ", or use --steer"
	}
}

// predictFor predicts a candidate's landing in the way that it would be moved.
func (r *run) predictFor(c *candidate, explain bool) (next *cluster.PodClass, prediction placement.Prediction) {
	r.reservePending()
	defer r.cluster.Try()()
	r.showTaints(c.steer, true)
	if c.surges {
		r.work += len(r.cluster.Nodes())
		r.cluster.Put(c.Pod.Unlabelled())
		next = r.cluster.Replacement(c.Pod)
		prediction = r.predictor.Predict(next, placement.Options{Reserved: &r.reserved, Explain: explain || c.tie})
	} else {
		next, prediction = r.predict(c.Pod, explain || c.tie)
	}
	if c.tie {
		discountTie(&prediction, c.node)
	}
	return next, prediction
}

// overridden holds a pod that the taints would push to a node that it likes less
// than the one that it would get without them.
func (r *run) overridden(c *candidate) *move.Hold {
	defer r.cluster.Try()()
	r.showTaints(r.ownTaints(), false)
	unsteered := candidate{Proposal: c.Proposal, node: c.node, surges: c.surges}
	_, prediction := r.predictFor(&unsteered, true)
	verdictOn := func(node *cluster.NodeState) *placement.Verdict {
		return &prediction.Nodes[slices.IndexFunc(prediction.Nodes, func(v placement.Verdict) bool { return v.Node == node })]
	}
	if first := prediction.Likely; first != nil && (slices.Contains(c.steer, first.Name) || slices.Contains(r.ownTaints(), first.Name)) {
		liked := verdictOn(first).Liking(c.next)
		for _, node := range c.prediction.Winners {
			for i, score := range verdictOn(node).Liking(c.next) {
				if score.Score < liked[i].Score {
					return move.Holdf(move.WouldNotHelp, move.OnRoom,
						"it prefers %s to %s (%s), and steering never overrides that", first.Name, node.Name, score.Plugin)
				}
			}
		}
	}
	return nil
}

// taintsFree keeps a new taint off a node that a move in flight may be counting on.
func (r *run) taintsFree(c *candidate) *move.Hold {
	for _, f := range r.flights {
		i := slices.IndexFunc(c.steer, f.CouldLandOn().HasNamed)
		if i >= 0 && r.mode == Live && r.awaitsBinding(f) {
			return move.Holdf(move.TooManyMoves, move.OnMoves, "the replacement of %s may be about to land on %s", f.Pod, c.steer[i])
		}
	}
	return nil
}
