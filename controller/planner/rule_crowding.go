package planner

import (
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

const (
	// widePrediction is the number of winners beyond which the other pods of a pool are all but sure
	// to share some. Their optional moves then wait with the first, and are not each predicted.
	widePrediction = 100
	// vainWork is how many nodes a strategy may weigh in a second, only to find a landing crowded.
	// Without a limit that costs faults × nodes. A small cluster never reaches it.
	vainWork = 20_000
)

// crowd is one pod, or all that have the same nodes to go to.
type crowd struct {
	pod  types.UID
	pool *cluster.NodeRules
}

// crowdedAsBefore spares the prediction for a pod that would only be told to wait.
func (r *run) crowdedAsBefore(c *candidate) *move.Hold {
	hold := r.stillCrowdedOut(crowd{pod: c.Pod.UID})
	if hold != nil {
		return hold
	}
	if c.Rank.Optional() {
		hold = r.stillCrowdedOut(crowd{pool: c.Pod.Rules})
	}
	if hold == nil && c.needsPrediction() {
		hold = r.likelyCrowdedOut(c)
	}
	if hold != nil {
		r.patience.giveUp(c.Pod.Rules)
	}
	return hold
}

// stillCrowdedOut holds while any of the last prediction's landings is crowded.
// The first of them alone would not do: each move frees one and crowds the next.
func (r *run) stillCrowdedOut(who crowd) *move.Hold {
	landings, waits := r.crowdedOut[who]
	if !waits {
		return nil
	}
	landings = r.cluster.Renumbered(landings)
	hold := r.ledger.limiter.AnyLandingCrowded(landings)
	if r.crowdedOut[who] = landings; hold == nil {
		delete(r.crowdedOut, who)
	}
	return hold
}

// likelyCrowdedOut takes every node that fits the pod for a landing, once the
// strategy has used up its allowance.
func (r *run) likelyCrowdedOut(c *candidate) *move.Hold {
	if r.entry.inVain.TokensAt(r.now) > 0 {
		return nil
	}
	limiter := r.ledger.limiter
	if node := r.predictor.FirstFit(r.cluster.Replacement(c.Pod), limiter.CrowdedLandings(r.cluster)); node != nil {
		return limiter.LandingCrowded([]string{node.Name})
	}
	return nil
}

// landingFree waits for the nodes where the replacement could land to be ready for it.
func (r *run) landingFree(c *candidate) *move.Hold {
	if c.Rank.Optional() {
		if hold := r.awaitSettling(c); hold != nil {
			return hold
		}
	}
	hold := r.ledger.limiter.AnyLandingCrowded(c.prediction.Landings)
	if hold == nil {
		return nil
	}
	who := crowd{pod: c.Pod.UID}
	if c.Rank.Optional() && len(c.prediction.Winners) > widePrediction {
		who = crowd{pool: c.Pod.Rules}
	}
	r.crowdedOut[who] = c.prediction.Landings
	r.entry.inVain.ReserveN(r.now, min(len(r.cluster.Nodes()), vainWork))
	return hold
}

func (r *run) awaitSettling(c *candidate) *move.Hold {
	for _, node := range c.prediction.Winners {
		if why := r.settling(node); why != "" {
			if len(c.prediction.Winners) > widePrediction {
				r.patience.giveUp(c.Pod.Rules)
			}
			return move.Holdf(move.NodeSettling, move.OnSettled|move.OnNodes, "it could land on %s, which is settling: %s", node.Name, why)
		}
	}
	return nil
}
