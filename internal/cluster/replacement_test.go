package cluster_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

func replicaSetOf(template ct.PodBuilder) ct.Objects {
	return ct.Objects{cluster.ShrinkReplicaSet(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: ct.Namespace, Name: template.API.OwnerReferences[0].Name},
		Spec:       appsv1.ReplicaSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: template.API.ObjectMeta, Spec: template.API.Spec}},
	})}
}

func TestTheZoneLabelOfAReplacement(t *testing.T) {
	const zone = corev1.LabelTopologyZone
	in := func(value string) ct.PodBuilder { return ct.Pod("web").Label(zone, value) }
	spreading := func(edit func(*corev1.TopologySpreadConstraint)) ct.PodBuilder {
		pod := in("a").Spreads(corev1.LabelHostname, corev1.DoNotSchedule)
		edit(&pod.API.Spec.TopologySpreadConstraints[0])
		return pod
	}
	for name, tc := range map[string]struct {
		pod   ct.PodBuilder
		owner ct.Objects
		// want is the label, and then the spread's selector if there is one.
		want string
	}{
		"binding added it":          {in("a"), replicaSetOf(ct.Pod("web")), ""},
		"the template has it":       {in("a"), replicaSetOf(in("a")), "a"},
		"binding overwrote it":      {in("a"), replicaSetOf(in("any")), "any"},
		"it is not the node's":      {in("b"), replicaSetOf(ct.Pod("web")), "b"},
		"the template is hidden":    {in("a"), nil, ""},
		"but the pod selects by it": {spreading(func(c *corev1.TopologySpreadConstraint) { c.LabelSelector.MatchLabels[zone] = "a" }), nil, "a app=web," + zone + "=a"},
		"matchLabelKeys finds none": {spreading(func(c *corev1.TopologySpreadConstraint) { c.MatchLabelKeys = []string{zone} }), nil, " app=web"},
	} {
		c, pod := ct.Cluster(ct.Node("n1").Zone("a"), tc.owner), tc.pod.On("n1").Shrunk()
		next := c.Replacement(pod)
		got := next.Labels[zone]
		for _, spread := range next.Spread {
			got += " " + spread.Selector.String()
		}
		if got != tc.want || c.Replacement(pod) != next {
			t.Errorf("%s: got %q, want %q, and the same class each time", name, got, tc.want)
		}
	}
}

func TestAResizeIsUndonePartByPart(t *testing.T) {
	cpu := func(amount string) corev1.ResourceRequirements {
		return ct.Pod("").Requests(amount, "").API.Spec.Containers[0].Resources
	}
	sidecar := func(amount string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Spec.InitContainers = []corev1.Container{{Name: "side", RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Resources: cpu(amount)}}
		}
	}
	podLevel := func(amount string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.Spec.Resources = new(cpu(amount)) }
	}
	web := func(amount string) ct.PodBuilder { return ct.Pod("web").Requests(amount, "") }
	for name, tc := range map[string]struct {
		pod, template ct.PodBuilder
		want          int64
	}{
		"a sidecar":          {web("1").Edit(sidecar("2")), web("1").Edit(sidecar("500m")), 1500},
		"one up, one down":   {web("100m").Edit(sidecar("2")), web("1").Edit(sidecar("1")), 2000},
		"the overhead stays": {web("3").Edit(func(p *corev1.Pod) { p.Spec.Overhead = cpu("250m").Requests }), web("1"), 1250},
		"pod-level requests": {web("").Edit(podLevel("3")), web("").Edit(podLevel("1")), 1000},
		"a limit alone":      {web("3"), web("").Edit(func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Limits = cpu("1").Requests }), 1000},
	} {
		tc.pod.API.Generation = 2
		if got := ct.Cluster(replicaSetOf(tc.template)).Replacement(tc.pod.On("n1").Shrunk()).Fresh.Requests.MilliCPU; got != tc.want {
			t.Errorf("%s: the replacement asks for %dm, want %dm", name, got, tc.want)
		}
	}
}

func TestAPodHoldsItsPodLevelRequestsUntilTheyHaveShrunk(t *testing.T) {
	pod := ct.Pod("web").Requests("", "").Edit(func(p *corev1.Pod) {
		p.Spec.Resources = &ct.Pod("").Requests("1", "").API.Spec.Containers[0].Resources
		p.Status.Resources = &ct.Pod("").Requests("3", "").API.Spec.Containers[0].Resources
	}).Shrunk()
	if pod.Requests.MilliCPU != 3000 || pod.Fresh.Requests.MilliCPU != 1000 {
		t.Errorf("it holds %dm, and a new one would ask for %dm", pod.Requests.MilliCPU, pod.Fresh.Requests.MilliCPU)
	}
}
