package bed

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Selects gives its pods the nodeSelector "key=value".
func (w *Workload) Selects(label string) *Workload {
	w.template.Spec.NodeSelector = pair(label)
	return w
}

// Requires gives its pods a required affinity for nodes with the label "key=value".
func (w *Workload) Requires(label string) *Workload {
	w.affinity().NodeAffinity = &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{nodeTerm(label)},
		},
	}
	return w
}

// Prefers gives its pods a preferred affinity for nodes with the label "key=value".
func (w *Workload) Prefers(label string) *Workload {
	w.affinity().NodeAffinity = &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
			{Weight: 100, Preference: nodeTerm(label)},
		},
	}
	return w
}

// Beside requires its pods to share a node with a pod of another workload.
func (w *Workload) Beside(other string) *Workload {
	w.affinity().PodAffinity = &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{podTerm(other)},
	}
	return w
}

// PrefersApart makes its pods prefer not to share a node with each other.
func (w *Workload) PrefersApart() *Workload {
	w.affinity().PodAntiAffinity = &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
			{Weight: 100, PodAffinityTerm: podTerm(w.name)},
		},
	}
	return w
}

// Spread adds a topology spread constraint with a skew of 1.
func (w *Workload) Spread(key string, when corev1.UnsatisfiableConstraintAction, edits ...func(*corev1.TopologySpreadConstraint)) *Workload {
	constraint := corev1.TopologySpreadConstraint{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: when, LabelSelector: Selector(w.name)}
	for _, edit := range edits {
		edit(&constraint)
	}
	w.template.Spec.TopologySpreadConstraints = append(w.template.Spec.TopologySpreadConstraints, constraint)
	return w
}

// Tolerates makes its pods tolerate every taint with the key.
func (w *Workload) Tolerates(key string) *Workload {
	w.template.Spec.Tolerations = append(w.template.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	return w
}

func (w *Workload) affinity() *corev1.Affinity {
	if w.template.Spec.Affinity == nil {
		w.template.Spec.Affinity = &corev1.Affinity{}
	}
	return w.template.Spec.Affinity
}

func nodeTerm(label string) corev1.NodeSelectorTerm {
	key, value, _ := strings.Cut(label, "=")
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}},
	}}
}

func podTerm(workload string) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{TopologyKey: Hostname, LabelSelector: Selector(workload)}
}
