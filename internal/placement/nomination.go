// This file mirrors no kube-scheduler plugin. It has what a nominated node needs, which the scheduler tries before any other.

package placement

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
)

// HonoursNominations reports whether the pod's scheduler is one that reseat knows to be a kube-scheduler.
func (p *Predictor) HonoursNominations(t *cluster.PodClass) bool {
	return t.PinnedTo == "" && p.config.profile(t.Scheduler) != foreignProfile
}

// HasRoomForTwo reports whether the node would still have room for the pod if another like it came first.
func (p *Predictor) HasRoomForTwo(t *cluster.PodClass, node *cluster.NodeState) bool {
	return p.config.profile(t.Scheduler).hasRoom(&t.Fresh.Requests, node, &p.cycle.cluster.NodeSummaries()[node.Index], &t.Fresh.Requests)
}

// FitsDespite is Fits, even if every pod with a reservation on the node came first.
func (p *Predictor) FitsDespite(reserved *Reservations, t *cluster.PodClass, node *cluster.NodeState) bool {
	return p.Fits(t, node) && reserved.leavesRoom(&p.cycle, node.Index)
}

// Nominated is the prediction for a pod that is nominated to a node that it fits.
func Nominated(c *cluster.Cluster, node *cluster.NodeState) Prediction {
	landings := c.NewNodeSet()
	landings.Add(node.Index)
	return Prediction{Winners: []*cluster.NodeState{node}, Landings: landings, Likely: node}
}

// VerdictOn returns one of Nodes.
func (p *Prediction) VerdictOn(node *cluster.NodeState) *Verdict {
	return &p.Nodes[slices.IndexFunc(p.Nodes, func(v Verdict) bool { return v.Node == node })]
}

// LikedLess returns a score that stands for the pod's own preferences, and by which it likes this node less than the other, or "".
func (v *Verdict) LikedLess(t *cluster.PodClass, other *Verdict) (plugin string) {
	liked := other.Liking(t)
	for i, score := range v.Liking(t) {
		if score.Score < liked[i].Score {
			return score.Plugin
		}
	}
	return ""
}

// favours says in a few words what earns a node each score.
var favours = map[string]string{
	imageLocality.String(): "the images that it has cached", nodeResourcesFit.String(): "its share of free resources",
	balancedAllocation.String(): "its balance of CPU and memory", podTopologySpread.String(): "spreading",
	interPodAffinity.String(): "pod affinity", nodeAffinity.String(): "node affinity", taintToleration.String(): "taints",
}

// Advantage names the score that most puts this node ahead of the other, or returns "" if it is not ahead.
func (v *Verdict) Advantage(other *Verdict) (text string) {
	var most int64
	for i, score := range v.Scores {
		if lead := (score.Score - other.Scores[i].Score) * score.Weight; lead > most && v.Total > other.Total {
			most, text = lead, favours[score.Plugin]+" ("+score.Plugin+")"
		}
	}
	return text
}
