package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// PodTerms are a pod's rules about other pods, with their selectors parsed.
type PodTerms struct {
	Affinity     []Term
	AntiAffinity []Term
	// Preferred holds both kinds of preference: anti-affinity weighs below zero.
	Preferred []Term
	Spread    []Spread
}

// PrefersApart reports whether any preferred term is one of anti-affinity.
func (t *PodTerms) PrefersApart() bool {
	return slices.ContainsFunc(t.Preferred, func(term Term) bool { return term.Weight < 0 })
}

// Term is a pod affinity or anti-affinity term.
type Term struct {
	Selector labels.Selector
	// Namespaces holds the pod's own namespace if the term names none.
	Namespaces []string
	// NamespaceSelector is nil if the term has none.
	NamespaceSelector labels.Selector
	TopologyKey       string
	Weight            int32
}

// Spread is a topology spread constraint, with matchLabelKeys merged in.
type Spread struct {
	Selector      labels.Selector
	TopologyKey   string
	MaxSkew       int
	MinDomains    int
	Hard          bool
	HonorAffinity bool
	HonorTaints   bool
	// unbound is Selector without what matchLabelKeys takes from the BindingLabels, or nil if that is nothing.
	unbound labels.Selector
}

// Equal reports whether two constraints say the same.
func (s *Spread) Equal(other *Spread) bool {
	a, b := *s, *other
	a.Selector, b.Selector, a.unbound, b.unbound = nil, nil, nil, nil
	return a == b && (s == other || s.Selector.String() == other.Selector.String())
}

// Matches reports whether the term selects pods with this class.
func (c *Cluster) Matches(term *Term, t *PodClass) bool {
	return c.covers(term, t.Namespace) && term.Selector.Matches(labels.Set(t.Labels))
}

func (c *Cluster) covers(term *Term, namespace string) bool {
	return slices.Contains(term.Namespaces, namespace) ||
		term.NamespaceSelector != nil && term.NamespaceSelector.Matches(labels.Set(c.Namespace(namespace).Labels))
}

func termsOf(pod *corev1.Pod) PodTerms {
	var terms PodTerms
	for i := range pod.Spec.TopologySpreadConstraints {
		terms.Spread = append(terms.Spread, SpreadOf(&pod.Spec.TopologySpreadConstraints[i], pod.Labels))
	}
	if pod.Spec.Affinity == nil {
		return terms
	}
	read := func(required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm, sign int32) (hard []Term) {
		for i := range required {
			hard = append(hard, termOf(&required[i], pod.Namespace, 0))
		}
		for i := range preferred {
			terms.Preferred = append(terms.Preferred, termOf(&preferred[i].PodAffinityTerm, pod.Namespace, sign*preferred[i].Weight))
		}
		return hard
	}
	if a := pod.Spec.Affinity.PodAffinity; a != nil {
		terms.Affinity = read(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution, 1)
	}
	if a := pod.Spec.Affinity.PodAntiAffinity; a != nil {
		terms.AntiAffinity = read(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution, -1)
	}
	return terms
}

// termOf ignores matchLabelKeys, which the API server has merged already.
func termOf(term *corev1.PodAffinityTerm, namespace string, weight int32) Term {
	t := Term{Selector: selectorOf(term.LabelSelector), Namespaces: term.Namespaces, TopologyKey: intern(term.TopologyKey), Weight: weight}
	if term.NamespaceSelector != nil {
		t.NamespaceSelector = selectorOf(term.NamespaceSelector)
	} else if len(t.Namespaces) == 0 {
		t.Namespaces = []string{intern(namespace)}
	}
	return t
}

// SpreadOf parses a constraint for a pod with these labels.
func SpreadOf(constraint *corev1.TopologySpreadConstraint, podLabels map[string]string) Spread {
	s := Spread{
		Selector: selectorWithKeys(constraint, constraint.MatchLabelKeys, podLabels), TopologyKey: intern(constraint.TopologyKey),
		MaxSkew: int(constraint.MaxSkew), MinDomains: 1, Hard: constraint.WhenUnsatisfiable == corev1.DoNotSchedule,
		HonorAffinity: constraint.NodeAffinityPolicy == nil || *constraint.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor,
		HonorTaints:   constraint.NodeTaintsPolicy != nil && *constraint.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor,
	}
	if constraint.MinDomains != nil {
		s.MinDomains = int(*constraint.MinDomains)
	}
	keys := slices.DeleteFunc(slices.Clone(constraint.MatchLabelKeys), func(key string) bool { return slices.Contains(BindingLabels[:], key) })
	if len(keys) < len(constraint.MatchLabelKeys) {
		s.unbound = selectorWithKeys(constraint, keys, podLabels)
	}
	return s
}

// selectorWithKeys narrows a constraint's selector to the pods that share these labels.
func selectorWithKeys(constraint *corev1.TopologySpreadConstraint, keys []string, podLabels map[string]string) labels.Selector {
	selector := selectorOf(constraint.LabelSelector)
	for _, key := range keys {
		if value, ok := podLabels[key]; ok {
			if requirement, err := labels.NewRequirement(key, selection.Equals, []string{value}); err == nil {
				selector = selector.Add(*requirement)
			}
		}
	}
	return selector
}

// selectorOf selects nothing for a missing or unreadable selector.
func selectorOf(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return parsed
}

// HasPreferences reports whether the pod's affinities or spread constraints make it like some nodes more than others.
func (t *PodClass) HasPreferences() bool {
	return t.Rules.Prefers() || len(t.Preferred) > 0 || slices.ContainsFunc(t.Spread, func(s Spread) bool { return !s.Hard })
}
