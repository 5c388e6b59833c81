package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"reseat.dev/reseat/internal/cluster"
)

// FreesOnlyItsNode reports whether a pod of this template, by leaving, changes no
// filter's verdict on its replacement but for its own node. Where one replica
// fits nowhere, another then could fit only on its own node.
func (p *Predictor) FreesOnlyItsNode(t *cluster.Template) bool {
	c := &p.cycle
	if t.PinnedTo != "" || c.begin(t, p.config.profile(t.Scheduler)) != nil || len(c.mounts) > 0 {
		return false
	}
	selectsItself := func(term cluster.Term) bool { return c.cluster.Matches(&term, t) }
	countsItself := func(s cluster.Spread) bool { return s.Hard && s.Selector.Matches(labels.Set(t.Labels)) }
	return !slices.ContainsFunc(t.Affinity, selectsItself) && !slices.ContainsFunc(t.AntiAffinity, selectsItself) &&
		!slices.ContainsFunc(c.spread, countsItself)
}

// Fits reports whether a new pod with this template would pass every filter on one node.
func (p *Predictor) Fits(t *cluster.Template, node *cluster.NodeState) bool {
	refuser, known := p.refuserOn(t, node)
	return known && refuser == nil
}

// LeavingChangesNothing reports whether every filter would say the same of a pod's
// replacement once the pod is gone from its node, which refuses it for another reason.
func (p *Predictor) LeavingChangesNothing(t *cluster.Template, own *cluster.NodeState) bool {
	if own == nil || !p.FreesOnlyItsNode(t) {
		return false
	}
	f, _ := p.refuserOn(t, own)
	return f != nil && (f.plugin().ignoresPods() || f.plugin() == podTopologySpread || f.plugin() == interPodAffinity)
}

// refuserOn runs the filters on one node. It reports false if no prediction can be made.
func (p *Predictor) refuserOn(t *cluster.Template, node *cluster.NodeState) (filter, bool) {
	if p.cycle.begin(t, p.config.profile(t.Scheduler)) != nil {
		return nil, false
	}
	p.prepareFilters()
	return p.refuser(node.Index), true
}
