// This file mirrors the default constraints of kube-scheduler's PodTopologySpread plugin.

package placement

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"

	"reseat.dev/reseat/internal/cluster"
)

// ConfiguredSpread returns the default constraints that the scheduler's
// configuration lists for a pod with none of its own. The system's built-in
// defaults are not among them. The result is shared.
func (p *Predictor) ConfiguredSpread(t *cluster.PodClass) []cluster.Spread {
	profile := p.config.profile(t.Scheduler)
	if len(t.Spread) > 0 || profile.systemSpread {
		return nil
	}
	return p.cycle.spreads.defaults(p.cycle.cluster, t, profile)
}

// ConfiguresSpread reports whether any profile has such constraints.
func (p *Predictor) ConfiguresSpread() bool {
	for _, profile := range p.config.profiles {
		if !profile.systemSpread && len(profile.spread) > 0 {
			return true
		}
	}
	return false
}

// selectorCache saves going through a namespace's Services for every prediction.
type selectorCache struct {
	services uint64
	known    map[*cluster.PodClass]defaultSpread
}

type defaultSpread struct {
	owner       *cluster.Owner
	guessed     bool
	constraints []cluster.Spread
}

// maxCachedClasses bounds the cache, which keeps its classes alive.
const maxCachedClasses = 4096

// defaults returns the profile's constraints, aimed at the pod's siblings.
func (s *selectorCache) defaults(c *cluster.Cluster, t *cluster.PodClass, profile *profile) []cluster.Spread {
	if version := c.Version(cluster.KindService); s.known == nil || s.services != version || len(s.known) >= maxCachedClasses {
		s.services, s.known = version, map[*cluster.PodClass]defaultSpread{}
	}
	var spread defaultSpread
	if t.Owner.Controller && slices.Contains(spreadOwners, t.Owner.Kind) {
		spread.owner = c.Owner(t.OwnerKey())
		spread.guessed = !c.Readable(t.Owner.Kind) || spread.owner != nil && !spread.owner.MakesPods()
	}
	if known, ok := s.known[t]; ok && known.owner == spread.owner && known.guessed == spread.guessed {
		return known.constraints
	}
	if selector := spread.siblings(c, t); !selector.Empty() {
		spread.constraints = slices.Clone(profile.spread)
		for i := range spread.constraints {
			spread.constraints[i].Selector = selector
		}
	}
	s.known[t] = spread
	return spread.constraints
}

var spreadOwners = []cluster.Kind{cluster.KindReplicaSet, cluster.KindStatefulSet, cluster.KindReplicationController}

// siblings selects the pods that share the pod's owner and all of its Services.
func (d *defaultSpread) siblings(c *cluster.Cluster, t *cluster.PodClass) labels.Selector {
	shared := labels.Set{}
	for service := range cluster.List[*cluster.Service](c, cluster.KindService, t.Namespace) {
		if labels.ValidatedSetSelector(service.Selector).Matches(labels.Set(t.Labels)) {
			maps.Copy(shared, service.Selector)
		}
	}
	if d.guessed {
		// An owner's pods agree in their labels, but for those that number them or come from their nodes.
		maps.Copy(shared, t.Labels)
		delete(shared, appsv1.StatefulSetPodNameLabel)
		delete(shared, appsv1.PodIndexLabel)
		delete(shared, appsv1.ControllerRevisionHashLabelKey)
		for _, key := range cluster.BindingLabels {
			delete(shared, key)
		}
	}
	selector := labels.SelectorFromValidatedSet(shared)
	if d.owner != nil && !d.guessed {
		requirements, _ := d.owner.Selector().Requirements()
		selector = selector.Add(requirements...)
	}
	return selector
}
