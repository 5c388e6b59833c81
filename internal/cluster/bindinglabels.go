package cluster

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// BindingLabels are the labels that the API server copies from a node to each pod that is bound to it, from 1.35 on.
var BindingLabels = [...]string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion}

// bindingValues has a value for each of the BindingLabels, or "" for none.
type bindingValues [len(BindingLabels)]string

func bindingValuesOf(set map[string]string) (values bindingValues) {
	for i, key := range BindingLabels {
		values[i] = set[key]
	}
	return values
}

type unboundKey struct {
	class  *PodClass
	values bindingValues
}

// maxUnboundClasses bounds the cache of them, which keeps its classes alive.
const maxUnboundClasses = 1024

// beforeBinding returns the pod's class with the labels that it had while it was scheduled. The owner may be nil.
func (c *Cluster) beforeBinding(pod *Pod, owner *Owner) *PodClass {
	now, node := bindingValuesOf(pod.Labels), c.Node(pod.Node)
	before := now
	for i, key := range BindingLabels {
		switch {
		case now[i] == "":
		case owner != nil && owner.template.labels[i] != "":
			before[i] = owner.template.labels[i]
		case node == nil || node.Labels[key] != now[i]:
		case owner != nil || !pod.selectsBy(key):
			before[i] = ""
		}
	}
	if before == now {
		return pod.PodClass
	}
	key := unboundKey{pod.PodClass, before}
	if c.unbound[key] == nil {
		if c.unbound == nil || len(c.unbound) >= maxUnboundClasses {
			c.unbound = map[unboundKey]*PodClass{}
		}
		c.unbound[key] = pod.relabelled(before)
	}
	return c.unbound[key]
}

// selectsBy reports whether the pod finds its own kind by a label, which its template must then have.
func (t *PodClass) selectsBy(key string) bool {
	selects := func(selector labels.Selector) bool {
		requirements, _ := selector.Requirements()
		return slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() == key }) && selector.Matches(labels.Set(t.Labels))
	}
	return slices.ContainsFunc(t.Spread, func(s Spread) bool { return selects(s.selectorBeforeBinding()) }) ||
		slices.ContainsFunc(slices.Concat(t.Affinity, t.AntiAffinity, t.Preferred), func(term Term) bool { return selects(term.Selector) })
}

func (t *PodClass) relabelled(values bindingValues) *PodClass {
	class := *t
	class.Labels, class.Spread = maps.Clone(t.Labels), slices.Clone(t.Spread)
	for i, key := range BindingLabels {
		if class.Labels[key] = values[i]; values[i] == "" {
			delete(class.Labels, key)
		}
	}
	for i := range class.Spread {
		class.Spread[i].Selector = class.Spread[i].selectorBeforeBinding()
	}
	return &class
}

func (s *Spread) selectorBeforeBinding() labels.Selector {
	if s.unbound != nil {
		return s.unbound
	}
	return s.Selector
}
