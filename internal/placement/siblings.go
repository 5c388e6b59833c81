// This file mirrors no kube-scheduler plugin. It runs the filters to answer for several replicas at once.

package placement

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"reseat.dev/reseat/internal/cluster"
)

// FreesOnlyItsNode reports whether a pod of this class, by leaving, changes no
// filter's verdict on its replacement but for its own node. Where one replica
// fits nowhere, another then could fit only on its own node.
func (p *Predictor) FreesOnlyItsNode(t *cluster.PodClass) bool {
	c := &p.cycle
	if t.PinnedTo != "" || c.begin(t, p.config.profile(t.Scheduler)) != nil || len(c.mounts) > 0 {
		return false
	}
	selectsItself := func(term cluster.Term) bool { return c.cluster.Matches(&term, t) }
	countsItself := func(s cluster.Spread) bool { return s.Hard && s.Selector.Matches(labels.Set(t.Labels)) }
	return !slices.ContainsFunc(t.Affinity, selectsItself) && !slices.ContainsFunc(t.AntiAffinity, selectsItself) &&
		!slices.ContainsFunc(c.spread, countsItself)
}

// Fits reports whether a new pod with this class would pass every filter on one node.
func (p *Predictor) Fits(t *cluster.PodClass, node *cluster.NodeState) bool {
	return p.prepareFor(t) && p.refuser(node.Index) == nil
}

// FirstFit returns the first of the nodes that Fits, or nil.
func (p *Predictor) FirstFit(t *cluster.PodClass, nodes iter.Seq[*cluster.NodeState]) *cluster.NodeState {
	if !p.prepareFor(t) {
		return nil
	}
	for node := range nodes {
		if p.refuser(node.Index) == nil {
			return node
		}
	}
	return nil
}

// LeavingChangesNothing reports whether every filter would say the same of a pod's
// replacement once the pod is gone from its node, which refuses it for another reason.
func (p *Predictor) LeavingChangesNothing(t *cluster.PodClass, own *cluster.NodeState) bool {
	if own == nil || !p.FreesOnlyItsNode(t) || !p.prepareFor(t) {
		return false
	}
	f := p.refuser(own.Index)
	return f != nil && (f.plugin().ignoresPods() || f.plugin() == podTopologySpread || f.plugin() == interPodAffinity)
}

// prepareFor readies the filters for single nodes. It reports false if no prediction can be made.
func (p *Predictor) prepareFor(t *cluster.PodClass) bool {
	if p.cycle.begin(t, p.config.profile(t.Scheduler)) != nil {
		return false
	}
	p.prepareFilters()
	return true
}
