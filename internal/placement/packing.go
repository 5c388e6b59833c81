// This file mirrors no kube-scheduler plugin. It tells strategies whether the scheduler favours fuller nodes.

package placement

import "reseat.dev/reseat/internal/cluster"

// Packs reports whether the pod's scheduler scores a fuller node higher.
func (p *Predictor) Packs(t *cluster.PodClass) bool {
	profile := p.config.profile(t.Scheduler)
	switch {
	case profile.weights[nodeResourcesFit] == 0:
		return false
	case profile.strategy == requestedToCapacityRatio:
		return along(profile.shape, maxScore) > along(profile.shape, 0)
	}
	return profile.strategy == mostAllocated
}

// Liking returns the scores that stand for what a pod itself prefers: its node
// affinity, pod affinity, topology spread and tolerations.
func (v *Verdict) Liking(t *cluster.PodClass) []Score {
	var own []Score
	for _, score := range v.Scores {
		switch score.Plugin {
		case taintToleration.String(), nodeAffinity.String():
		case interPodAffinity.String():
			if len(t.Preferred) == 0 {
				continue // the score comes from other pods' terms
			}
		case podTopologySpread.String():
			if len(t.Spread) == 0 {
				continue // the score comes from the scheduler's defaults
			}
		default:
			continue
		}
		own = append(own, score)
	}
	return own
}
