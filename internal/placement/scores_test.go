package placement

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

func service(key, value string) ct.Part {
	return ct.Objects{&cluster.Service{Namespace: ct.Namespace, Name: value, Selector: map[string]string{key: value}}}
}

func withImage(node ct.NodeBuilder, name string, mebibytes int64) ct.NodeBuilder {
	node.API.Status.Images = append(node.API.Status.Images, corev1.ContainerImage{Names: []string{name}, SizeBytes: mebibytes << 20})
	return node
}

// leaning adds a preferred pod affinity, or with a weight below zero an anti-affinity.
func leaning(pod ct.PodBuilder, app string, weight int32) ct.PodBuilder {
	terms := []corev1.WeightedPodAffinityTerm{{
		Weight: max(weight, -weight), PodAffinityTerm: corev1.PodAffinityTerm{LabelSelector: ct.App(app), TopologyKey: hostname},
	}}
	pod.API.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: terms}}
	if weight < 0 {
		pod.API.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: terms}}
	}
	return pod
}

func TestScores(t *testing.T) {
	ab := ct.Nodes("a", "b")
	untagged := ct.Pod("web").Edit(func(p *corev1.Pod) { p.Spec.Containers[0].Image = "registry:5000/app" })
	imageVolume := ct.Pod("web").Volume(corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: "model:1"}})
	// Both are as full, but a is lopsided.
	lopsided := parts{ab, ct.Pod("x").On("a").Requests("2", "0"), load("b", 25)}
	// The pod would nearly fill the small node, but is no burden by its container alone.
	sizes := parts{ct.Node("big").Size("64", "128Gi"), ct.Node("small"), ct.Pod("x").On("big").Requests("16", "32Gi")}
	podLevel := ghost("web").Edit(func(p *corev1.Pod) {
		p.Spec.Resources = &corev1.ResourceRequirements{Requests: ct.Pod("").Requests("3", "6Gi").API.Spec.Containers[0].Resources.Requests}
	})
	// The resident on a has a sidecar as large as its container.
	sidecars := parts{ab, load("b", 25), ct.Pod("x").On("a").Requests("1", "2Gi").Edit(func(p *corev1.Pod) {
		p.Spec.InitContainers = []corev1.Container{{RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Resources: p.Spec.Containers[0].Resources}}
	})}
	checkLandings(t, map[string]landing{
		"1.34 scores no pod-level request":     {cluster: sizes, pod: podLevel, want: "small"},
		"nor does 1.37":                        {cluster: sizes, pod: podLevel, minor: 37, want: "small"},
		"1.30 overlooks a resident's sidecar":  {cluster: sidecars, pod: ghost("web"), minor: 30, want: "a b"},
		"later versions count it":              {cluster: sidecars, pod: ghost("web"), want: "b"},
		"equal nodes tie":                      {cluster: parts{ab}, pod: ct.Pod("web"), want: "a b"},
		"a point behind still counts":          {cluster: parts{ct.Nodes("a", "b", "c"), load("a", 1), load("c", 3)}, pod: ct.Pod("web"), want: "b a"},
		"pods with no request weigh something": {cluster: parts{ab, ct.Pod("x").Requests("", "").Singles(3, "a")}, pod: ct.Pod("web"), want: "b"},
		"a preference outweighs load": {
			cluster: parts{ct.Node("a").Label("disk", "ssd"), ct.Node("b"), load("a", 68)}, pod: ct.Pod("web").Prefers("disk", "ssd", 1), want: "a",
		},
		"a soft taint outweighs a preference": {
			cluster: parts{ct.Node("a").Label("disk", "ssd").Taint("x:PreferNoSchedule"), ct.Node("b")}, pod: ct.Pod("web").Prefers("disk", "ssd", 1), want: "b",
		},
		"unless it is tolerated": {cluster: parts{ct.Node("a").Taint("x:PreferNoSchedule"), ct.Node("b")}, pod: ct.Pod("web").Tolerates("x"), want: "a b"},

		"balance":                               {cluster: lopsided, pod: ct.Pod("web").Requests("0", "1Gi"), want: "b"},
		"from 1.36 it is the gain that counts":  {cluster: lopsided, pod: ct.Pod("web").Requests("0", "1Gi"), minor: 36, want: "a"},
		"a pod with no requests skips balance":  {cluster: lopsided, pod: ghost("web"), want: "a b"},
		"which it did not before 1.33":          {cluster: lopsided, pod: ghost("web"), minor: 32, want: "b"},
		"a pulled image":                        {cluster: parts{withImage(ct.Node("a"), "app:1", 500), ct.Node("b")}, pod: ct.Pod("web"), want: "a"},
		"a small one earns nothing":             {cluster: parts{withImage(ct.Node("a"), "app:1", 40), ct.Node("b")}, pod: ct.Pod("web"), want: "a b"},
		"a missing tag means latest":            {cluster: parts{withImage(ct.Node("a"), "registry:5000/app:latest", 500), ct.Node("b")}, pod: untagged, want: "a"},
		"image volumes count from 1.36":         {cluster: parts{withImage(ct.Node("a"), "model:1", 900), ct.Node("b")}, pod: imageVolume, minor: 36, want: "a"},
		"and not before":                        {cluster: parts{withImage(ct.Node("a"), "model:1", 900), ct.Node("b")}, pod: imageVolume, want: "a b"},
		"its own preference for a pod":          {cluster: parts{ab, ghost("db").On("a"), load("a", 50)}, pod: leaning(ct.Pod("web"), "db", 1), want: "a"},
		"a resident's dislike of it":            {cluster: parts{ab, leaning(ghost("db"), "web", -1).On("a"), load("b", 50)}, pod: ct.Pod("web"), want: "b"},
		"a resident's required affinity for it": {cluster: parts{ab, ghost("db").Needs("web", hostname).On("a")}, pod: ct.Pod("web"), want: "a"},
	})
}

func TestSpreadScore(t *testing.T) {
	ab, web := ct.Nodes("a", "b"), ghost("web")
	set := ghost("db").OwnedBy(cluster.KindStatefulSet, "db")
	member := func(name string) ct.PodBuilder {
		return set.Copy(name).Label("statefulset.kubernetes.io/pod-name", name)
	}
	job := ghost("job").OwnedBy(cluster.KindJob, "job")
	checkLandings(t, map[string]landing{
		"replicas spread by default":       {cluster: parts{ab, web.Replicas("a")}, pod: web, want: "b"},
		"over zones too":                   {cluster: parts{zoned, web.Replicas("a1")}, pod: web, want: "b1"},
		"which favours a zoneless node":    {cluster: parts{zoned, ct.Node("z"), web.Owners(1)}, pod: web, want: "z"},
		"each revision by itself":          {cluster: parts{ab, web.Owners(1), ghost("web").Revision("r0").Replicas("a")}, pod: web, want: "a b"},
		"a Job's pods don't spread":        {cluster: parts{ab, job.Copy("other").On("a")}, pod: job, want: "a b"},
		"unless a Service selects them":    {cluster: parts{ab, job.Copy("other").On("a"), service("app", "job")}, pod: job, want: "b"},
		"unreadable ReplicaSets":           {cluster: parts{ab, web.Copy("other").On("a")}, unreadable: []cluster.Kind{cluster.KindReplicaSet}, pod: web, want: "b"},
		"unreadable StatefulSets":          {cluster: parts{ab, member("db-0").On("a")}, unreadable: []cluster.Kind{cluster.KindStatefulSet}, pod: member("db-1"), want: "b"},
		"its own constraint needs its key": {cluster: parts{zoned, ct.Node("z"), web.Replicas("a1")}, pod: ghost("web").Spreads(zone, corev1.ScheduleAnyway), want: "b1"},
		"and replaces the defaults":        {cluster: parts{zoned, web.Replicas("a1", "b1")}, pod: ghost("web").Spreads(zone, corev1.ScheduleAnyway), want: "a1 a2 b1"},
	})
}
