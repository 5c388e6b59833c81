package conformance

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// sidecarPortsSince is when the scheduler began to count a sidecar's host ports.
// reseat always does, since the kubelet would fail the pod.
const sidecarPortsSince = 34

var topologyKeys = []string{corev1.LabelHostname, corev1.LabelTopologyZone, "rack"}

func (s *scene) podSpec(app string) corev1.PodSpec {
	spec := corev1.PodSpec{
		Containers: some(s.dice, 100, 2, s.container), InitContainers: some(s.dice, 25, 3, s.container),
		Tolerations: some(s.dice, 40, 3, s.toleration), TopologySpreadConstraints: s.spread(app),
		Affinity: &corev1.Affinity{
			NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: some(s.dice, 25, 3, s.nodePreference)},
			PodAffinity: &corev1.PodAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution:  some(s.dice, 10, 2, func() corev1.PodAffinityTerm { return s.podTerm(app) }),
				PreferredDuringSchedulingIgnoredDuringExecution: some(s.dice, 15, 2, func() corev1.WeightedPodAffinityTerm { return s.podPreference(app) }),
			},
			PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution:  some(s.dice, 8, 2, func() corev1.PodAffinityTerm { return s.podTerm(app) }),
				PreferredDuringSchedulingIgnoredDuringExecution: some(s.dice, 20, 2, func() corev1.WeightedPodAffinityTerm { return s.podPreference(app) }),
			},
		},
	}
	for i := range spec.Containers {
		spec.Containers[i].Name = fmt.Sprint("main", i)
	}
	portUser := &spec.Containers[0]
	for i := range spec.InitContainers {
		container := &spec.InitContainers[i]
		if container.Name = fmt.Sprint("init", i); s.percent(40) {
			if container.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways); s.minor >= sidecarPortsSince {
				portUser = container
			}
		}
	}
	portUser.Ports = some(s.dice, 15, 1, s.hostPort)
	if s.percent(10) {
		spec.NodeSelector = map[string]string{"disk": "ssd"}
	}
	if terms := some(s.dice, 15, 2, s.nodeTerm); terms != nil {
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
	}
	if s.percent(10) {
		spec.RuntimeClassName = ptr.To(runtimeClass)
	}
	if s.percent(10) {
		// A server that doesn't know pod-level requests drops them.
		spec.Resources = &corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: s.quantity("1", "3")}}
		for _, container := range slices.Concat(spec.Containers, spec.InitContainers) {
			delete(container.Resources.Requests, corev1.ResourceCPU)
			delete(container.Resources.Requests, "hugepages-2Mi")
			delete(container.Resources.Limits, "hugepages-2Mi")
		}
	}
	return spec
}

func (s *scene) container() corev1.Container {
	requests, limits := corev1.ResourceList{}, corev1.ResourceList{}
	container := corev1.Container{
		Image: pick(s.dice, "base", "unknown:1", pick(s.dice, images...)), Resources: corev1.ResourceRequirements{Requests: requests, Limits: limits},
	}
	if s.percent(20) {
		return container
	}
	if s.percent(85) {
		requests[corev1.ResourceCPU] = s.quantity("0", "10m", "100m", "250m", "500m", "1100m")
	}
	if s.percent(85) {
		requests[corev1.ResourceMemory] = s.quantity("0", "64Mi", "200Mi", "512Mi", "1Gi", "2500Mi")
	}
	if s.percent(10) {
		requests[corev1.ResourceEphemeralStorage] = s.quantity("1Gi", "6Gi")
	}
	if s.percent(6) {
		limits[gpu] = s.quantity("1")
	}
	if s.percent(3) && len(requests) > 1 {
		limits["hugepages-2Mi"] = s.quantity("128Mi")
	}
	return container
}

func (s *scene) hostPort() corev1.ContainerPort {
	return corev1.ContainerPort{
		ContainerPort: 80, HostPort: pick[int32](s.dice, 80, 80, 443), HostIP: pick(s.dice, "", "0.0.0.0", "127.0.0.1", "127.0.0.2"),
		Protocol: pick(s.dice, "", corev1.ProtocolTCP, corev1.ProtocolUDP),
	}
}

func (s *scene) toleration() corev1.Toleration {
	taint := pick(s.dice, taints...)
	return pick(s.dice,
		corev1.Toleration{Key: taint.Key, Value: taint.Value, Effect: taint.Effect},
		corev1.Toleration{Key: taint.Key, Value: "other"},
		corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists},
		corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: pick(s.dice, "", taint.Effect)},
	)
}

func (s *scene) nodeTerm() corev1.NodeSelectorTerm {
	type rule = corev1.NodeSelectorRequirement
	if s.percent(10) {
		return corev1.NodeSelectorTerm{MatchFields: []rule{{
			Key: metav1.ObjectNameField, Operator: pick(s.dice, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), Values: []string{pick(s.dice, s.nodes...)},
		}}}
	}
	return corev1.NodeSelectorTerm{MatchExpressions: some(s.dice, 100, 2, func() rule {
		return pick(s.dice,
			rule{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{pick(s.dice, zones...), pick(s.dice, zones...)}},
			rule{Key: "disk", Operator: corev1.NodeSelectorOpNotIn, Values: []string{"hdd"}},
			rule{Key: "disk", Operator: pick(s.dice, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist)},
			rule{Key: "rack", Operator: pick(s.dice, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), Values: []string{"3"}},
		)
	})}
}

func (s *scene) nodePreference() corev1.PreferredSchedulingTerm {
	return corev1.PreferredSchedulingTerm{Weight: 1 + s.Int32N(100), Preference: s.nodeTerm()}
}

func (s *scene) podSelector(app string) *metav1.LabelSelector {
	own := &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
	expression := func(key string, operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	}
	return pick(s.dice, own, own, own, own,
		expression("app", metav1.LabelSelectorOpIn, pick(s.dice, apps...), pick(s.dice, apps...)),
		expression("app", metav1.LabelSelectorOpIn, pick(s.dice, apps...)),
		pick(s.dice, expression("tier", metav1.LabelSelectorOpNotIn, "front"), &metav1.LabelSelector{}, nil),
	)
}

func (s *scene) podTerm(app string) corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{LabelSelector: s.podSelector(app), TopologyKey: pick(s.dice, corev1.LabelHostname, pick(s.dice, topologyKeys...))}
	if s.percent(20) {
		term.Namespaces = pick(s.dice, []string{"blue"}, []string{"red", "blue"})
	}
	if s.percent(20) {
		term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: pick(s.dice, nil, map[string]string{"team": "blue"})}
	}
	if s.percent(15) && term.LabelSelector != nil {
		term.MatchLabelKeys = []string{"revision"}
	}
	return term
}

func (s *scene) podPreference(app string) corev1.WeightedPodAffinityTerm {
	return corev1.WeightedPodAffinityTerm{Weight: 1 + s.Int32N(100), PodAffinityTerm: s.podTerm(app)}
}

func (s *scene) spread(app string) (constraints []corev1.TopologySpreadConstraint) {
	if !s.percent(40) {
		return nil
	}
	policies := []*corev1.NodeInclusionPolicy{nil, ptr.To(corev1.NodeInclusionPolicyHonor), ptr.To(corev1.NodeInclusionPolicyIgnore)}
	for _, key := range topologyKeys {
		for _, when := range []corev1.UnsatisfiableConstraintAction{corev1.DoNotSchedule, corev1.ScheduleAnyway} {
			if !s.percent(30) {
				continue
			}
			constraint := corev1.TopologySpreadConstraint{
				MaxSkew: pick[int32](s.dice, 1, 1, 2, 4), TopologyKey: key, WhenUnsatisfiable: when, LabelSelector: s.podSelector(app),
				NodeAffinityPolicy: pick(s.dice, policies...), NodeTaintsPolicy: pick(s.dice, policies...),
			}
			if s.percent(25) && when == corev1.DoNotSchedule {
				constraint.MinDomains = ptr.To(2 + s.Int32N(4))
			}
			if s.percent(25) && constraint.LabelSelector != nil {
				constraint.MatchLabelKeys = []string{"revision", "absent"}
			}
			constraints = append(constraints, constraint)
		}
	}
	return constraints
}
