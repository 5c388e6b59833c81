package planner

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

func TestWhatThePresetHomelabAdds(t *testing.T) {
	longCordoned := Node("c").Cordoned()
	longCordoned.API.Spec.Taints[0].TimeAdded = new(metav1.NewTime(Now.AddDate(0, -1, 0)))
	crowded := func(parts ...Part) []Part {
		return append([]Part{Nodes("a", "b"), Pod("ballast").Bare().Requests("2", "1Gi").On("a")}, parts...)
	}
	large := func() PodBuilder { return webPod().Requests("1", "1Gi") }
	arm := func() NodeBuilder { return Node("b").Label(corev1.LabelArchStable, "arm64") }
	shutDown := hostPath(webPod(), "/srv", false).Phase(corev1.PodFailed).Edit(func(pod *corev1.Pod) { pod.Status.Reason = "Terminated" })
	for name, tc := range map[string]struct {
		parts []Part
		// usual and homelab count the moves under each preset.
		usual, homelab int
	}{
		"a network volume":           {crowded(large().Claim("data"), NetworkVolume("data")), 0, 1},
		"the node's time zone":       {crowded(hostPath(large(), "/etc/localtime", true)), 0, 1},
		"not if it is written to":    {crowded(hostPath(large(), "/etc/localtime", false)), 0, 0},
		"a device":                   {crowded(hostPath(large(), "/dev/ttyUSB0", true)), 0, 0},
		"a storage engine":           {crowded(large().Label("rook_cluster", "x")), 1, 0},
		"critical replicas":          {[]Part{Nodes("a", "b"), Pod("dns").Priority(2_000_000_000).Replicas("a", "a")}, 0, 1},
		"a critical pod, for load":   {crowded(large().Priority(2_000_000_000)), 0, 0},
		"a pod that a shutdown left": {[]Part{Nodes("a"), shutDown}, 0, 1},
		"replicas that share a zone": {[]Part{
			Node("a1").Zone("a"), Node("a2").Zone("a"), Node("b1").Zone("b"), Node("c1").Zone("c"), Pod("web").PrefersApart(corev1.LabelTopologyZone).Replicas("a1", "a2", "b1"),
		}, 0, 1},
		"an image that is not known to run there": {crowded(arm(), large().Image("app")), 0, 0},
		"one that such a node has pulled":         {crowded(arm().Caches("docker.io/library/app:latest"), large().Image("app")), 1, 1},
		"a node that was cordoned long ago":       {[]Part{Nodes("a", "b"), longCordoned, Pod("dns").Replicas("a", "a", "c")}, 1, 1},
	} {
		for preset, want := range map[policy.Preset]int{policy.DefaultPreset: tc.usual, policy.Homelab: tc.homelab} {
			session := New(Cluster(tc.parts...), preset.Policy(strategies.Catalog), DefaultConfig(), nil).Begin(Now)
			if decision := session.Exhaust(); len(decision.Moves) != want {
				t.Errorf("%s: %s makes %d moves, want %d; it holds %v", name, preset, len(decision.Moves), want, decision.Held)
			}
			session.End()
		}
	}
}

func TestRebalanceGoesOnWhenCPUAndMemoryTie(t *testing.T) {
	c := Cluster(Nodes("a", "b"), Pod("cpu").Requests("400m", "10Mi").Singles(7, "a"), Pod("memory").Requests("5m", "819Mi").Singles(7, "a"))
	defer plannerWith(t, func(c *Config) { c.Pin, c.DryRun = true, true }, c, "Rebalance").Plan(nil, Now).End()
	if gap := strategies.Gap(c); gap > 0.11 {
		t.Errorf("the nodes end %.2f apart, which is more than one pod", gap)
	}
}

func TestRebalancePrefersThePodsThatStartQuickly(t *testing.T) {
	large := func(name string) PodBuilder { return Pod(name).Requests("1", "1Gi").On("a") }
	slow := large("a-slow").Created(Now.Add(-time.Hour - 90*time.Second))
	plan := planned(t, Cluster(Nodes("a", "b"), slow, large("quick"), NamespaceWith(Namespace, cluster.MarkEnabled, "true")), []string{"Rebalance"})
	if got := stepsOf(plan.Steps); got != "quick>b" || plan.Steps[0].Downtime != time.Second {
		t.Errorf("planned %s, want quick>b with a second of downtime", got)
	}
}
