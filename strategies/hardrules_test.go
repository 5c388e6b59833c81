package strategies

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "reseat.dev/reseat/internal/cluster/clustertest"
)

const (
	host = corev1.LabelHostname
	zone = corev1.LabelTopologyZone
)

func TestNodeTaints(t *testing.T) {
	web := Pod("web").On("a")
	tainted := func(taint string) Objects {
		return Objects{Node("a").Taint(taint).Shrunk(), Node("b").Shrunk(), web.Shrunk()}
	}
	moveCases{
		"an untolerated taint moves the pod":   {"", Cluster(tainted("gpu=yes:NoSchedule")), moves("web to b")},
		"a tolerated one doesn't":              {"", Cluster(tainted("gpu:NoSchedule"), Pod("web").On("a").Tolerates("gpu")), nil},
		"NoExecute is Kubernetes' own job":     {"", Cluster(tainted("gpu:NoExecute")), nil},
		"PreferNoSchedule is left by default":  {"", Cluster(tainted("gpu:PreferNoSchedule")), nil},
		"and taken on request":                 {"includePreferNoSchedule: true", Cluster(tainted("gpu:PreferNoSchedule")), moves("web to b")},
		"a key is excluded with any value":     {"excludedTaints: [gpu]", Cluster(tainted("gpu=yes:NoSchedule")), nil},
		"a value is excluded alone":            {"excludedTaints: [gpu=no]", Cluster(tainted("gpu=yes:NoSchedule")), moves("web to b")},
		"only included taints count":           {"includedTaints: [disk]", Cluster(tainted("gpu:NoSchedule")), nil},
		"a cordon is not a drain":              {"", Cluster(tainted("node.kubernetes.io/unschedulable:NoSchedule")), nil},
		"nor is an agent's upgrade":            {"", Cluster(tainted("node.cilium.io/agent-not-ready:NoSchedule")), nil},
		"nor an autoscaler's mark":             {"", Cluster(tainted("ToBeDeletedByClusterAutoscaler:NoSchedule")), nil},
		"unless the policy lists it":           {"includedTaints: [node.kubernetes.io/unschedulable]", Cluster(tainted("node.kubernetes.io/unschedulable:NoSchedule")), moves("web to b")},
		"a finished pod breaks no rule":        {"", Cluster(tainted("gpu:NoSchedule"), Pod("web").On("a").Phase(corev1.PodSucceeded)), nil},
		"a pod outside the namespaces is left": {"namespaces: {exclude: [apps]}", Cluster(tainted("gpu:NoSchedule")), nil},
	}.check(t, "RemovePodsViolatingNodeTaints")
}

func TestNodeAffinity(t *testing.T) {
	const required, preferred = "nodeAffinityType: [" + string(RequiredAffinity) + "]", "nodeAffinityType: [" + string(PreferredAffinity) + "]"
	ssd := func(name string) NodeBuilder { return Node(name).Label("disk", "ssd") }
	db, fan := Pod("db").On("a").Selects("disk", "ssd"), Pod("fan").On("a").Prefers("disk", "ssd", 10)
	moveCases{
		"a matching pod stays":              {required, Cluster(ssd("a"), ssd("b"), db), nil},
		"a lost label moves it":             {required, Cluster(Node("a"), ssd("b"), db), moves("db to b")},
		"a vanished node is ignored":        {required, Cluster(db), nil},
		"a preference is not a requirement": {required, Cluster(Node("a"), ssd("b"), fan), nil},
		"a preferred node draws the pod":    {preferred, Cluster(Node("a"), Node("b"), ssd("c"), fan), moves("fan to c")},
		"an equal one doesn't":              {preferred, Cluster(ssd("a"), ssd("b"), fan), nil},
		"nor does one that it can't enter":  {preferred, Cluster(Node("a"), ssd("b").Cordoned(), fan), nil},
		"a requirement is not a preference": {preferred, Cluster(Node("a"), ssd("b"), db), nil},
	}.check(t, "RemovePodsViolatingNodeAffinity")
}

func TestPodAntiAffinity(t *testing.T) {
	shy := func() PodBuilder { return Pod("shy").Avoids("web", zone).On("a") }
	zones := Objects{Node("a").Zone("1").Shrunk(), Node("b").Zone("1").Shrunk(), Node("c").Zone("2").Shrunk()}
	busy := Pod("busy").Singles(2, "b")
	moveCases{
		"of a mutual pair, one goes":        {"", Cluster(Nodes("a", "b"), Pod("web").Avoids("web", host).Replicas("a", "a")), moves("web-0 to b")},
		"the domain may be wider than node": {"", Cluster(zones, busy, shy(), Pod("web").On("b")), moves("shy to c")},
		"another domain is fine":            {"", Cluster(zones, shy(), Pod("web").On("c")), nil},
		"a terminating pod is no conflict":  {"", Cluster(zones, shy(), Pod("web").On("b").Terminating()), nil},
		"nor is one in another namespace":   {"", Cluster(zones, shy(), Pod("web").On("b").In("other")), nil},
		"a node with no such label is free": {"", Cluster(Nodes("a", "b"), shy(), Pod("web").On("a")), nil},
	}.check(t, "RemovePodsViolatingInterPodAntiAffinity")
}

func TestPodAffinity(t *testing.T) {
	app, nodes := Pod("app").Needs("cache", host).On("a"), Nodes("a", "b", "c")
	herd := Pod("herd").Needs("herd", host)
	moveCases{
		"a pod beside what it needs stays":   {"", Cluster(nodes, app, Pod("cache").On("a")), nil},
		"it follows what it needs":           {"", Cluster(nodes, app, Pod("cache").On("c")), moves("app to c")},
		"without waiting for the old to end": {"", Cluster(nodes, app, Pod("old").Of("cache").On("a").Terminating(), Pod("cache").On("c")), moves("app to c")},
		"the first of its kind may be alone": {"", Cluster(nodes, herd.Replicas("a")), nil},
		"a stray joins the others":           {"", Cluster(nodes, herd.Replicas("a", "b", "b")), moves("herd-0 to b")},
	}.check(t, "RemovePodsViolatingInterPodAffinity")
}
