package strategies

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
)

func on(nodes string) []string { return strings.Split(nodes, "") }

func TestDuplicates(t *testing.T) {
	web, three := Pod("web"), Nodes("a", "b", "c")
	moveCases{
		"each node gets one":                {"", Cluster(three, web.Replicas(on("aaa")...)), moves("web-0 to b", "web-1 to c")},
		"a fair share stays":                {"", Cluster(three, web.Replicas(on("aabb")...)), nil},
		"one node has nowhere to spread to": {"", Cluster(Node("a"), web.Replicas(on("aa")...)), nil},
		"a node it can't enter is no node":  {"", Cluster(Node("a"), Node("b").Taint("gpu:NoSchedule"), web.Replicas(on("aa")...)), nil},
		"a node that is down keeps a share": {"", Cluster(three, Node("c").DownSince(Now), web.Replicas(on("aaaaaa")...)), moves("web-0 to b", "web-1 to b")},
		"until its grace runs out":          {"", Cluster(three, Node("c").DownSince(Now.Add(-time.Hour)), web.Replicas(on("aaaaaa")...)), moves("web-0 to b", "web-1 to b", "web-2 to b")},
		"a failed pod is no duplicate":      {"", Cluster(three, web.Replicas("a"), web.Copy("dead").On("a").Phase(corev1.PodFailed)), nil},
		"nor is one of another revision":    {"", Cluster(three, web.Replicas("a"), web.Copy("new").On("a").Revision("r2")), nil},
		"an owner kind is excluded":         {"excludeOwnerKinds: [ReplicaSet]", Cluster(three, web.Replicas(on("aa")...)), nil},
	}.check(t, "RemoveDuplicates")
}

func TestTopologySpread(t *testing.T) {
	zones := Objects{Node("a").Zone("1").Shrunk(), Node("b").Zone("2").Shrunk(), Node("c").Zone("3").Shrunk()}
	hard := func() PodBuilder { return Pod("web").Spreads(zone, corev1.DoNotSchedule) }
	soft := Pod("web").Spreads(zone, corev1.ScheduleAnyway)
	edited := func(edit func(*corev1.TopologySpreadConstraint)) PodBuilder {
		return hard().Edit(func(pod *corev1.Pod) { edit(&pod.Spec.TopologySpreadConstraints[0]) })
	}
	perRevision := edited(func(c *corev1.TopologySpreadConstraint) { c.MatchLabelKeys = []string{"pod-template-hash"} })
	moveCases{
		"3/3/0 takes two moves":             {"", Cluster(zones, hard().Replicas(on("aaabbb")...)), moves("web-0 to c", "web-3 to c")},
		"within the skew nothing moves":     {"", Cluster(zones, hard().Replicas(on("aabbc")...)), nil},
		"a wider skew allows more":          {"", Cluster(zones, edited(func(c *corev1.TopologySpreadConstraint) { c.MaxSkew = 3 }).Replicas(on("aaabbb")...)), nil},
		"soft ones are left by default":     {"", Cluster(zones, soft.Replicas(on("aa")...)), nil},
		"and taken on request":              {"constraints: [ScheduleAnyway]", Cluster(zones, soft.Replicas(on("aa")...)), moves("web-0 to b")},
		"a closed zone draws nothing":       {"", Cluster(zones, Node("c").Zone("3").Cordoned(), hard().Replicas(on("aaabbb")...)), nil},
		"a zone that is down keeps a third": {"", Cluster(zones, Node("c").Zone("3").DownSince(Now), hard().Replicas(on("aaaaaa")...)), moves("web-0 to b", "web-1 to b")},
		"a terminating pod is not counted":  {"", Cluster(zones, hard().Replicas("a"), hard().Copy("old").On("a").Terminating()), nil},
		"another workload's pods are":       {"", Cluster(zones, hard().Replicas("a"), Pod("twin").Label("app", "web").On("a")), moves("web-0 to b")},
		"revisions count apart if asked":    {"", Cluster(zones, perRevision.Replicas("a"), perRevision.Copy("new").Revision("r2").On("a")), nil},
	}.check(t, "RemovePodsViolatingTopologySpreadConstraint")
}

func TestGuardsObjectToLandingsThatRaiseTheirMeasure(t *testing.T) {
	const spread = "RemovePodsViolatingTopologySpreadConstraint: {constraints: [ScheduleAnyway]}"
	three := Nodes("a", "b", "c")
	for name, tc := range map[string]struct {
		strategy string
		cluster  *cluster.Cluster
		objectTo string
	}{
		"a spread that would break":  {spread, Cluster(three, Pod("web").Spreads(host, corev1.ScheduleAnyway).Replicas("a", "b")), "b"},
		"a duplicate":                {"RemoveDuplicates", Cluster(three, Pod("web").Replicas("a", "c")), "c"},
		"no duplicate within shares": {"RemoveDuplicates", Cluster(three, Pod("web").Replicas(on("aabc")...)), ""},
		"a lost preference": {"RemovePodsViolatingNodeAffinity: {nodeAffinityType: [" + string(PreferredAffinity) + "]}",
			Cluster(three, Node("a").Label("disk", "ssd"), Node("b").Label("disk", "ssd"), Pod("web").Prefers("disk", "ssd", 1).Replicas("a")), "c"},
		"a soft taint": {"RemovePodsViolatingNodeTaints: {includePreferNoSchedule: true}",
			Cluster(three, Node("b").Taint("tired:PreferNoSchedule"), Pod("web").Replicas("a")), "b"},
		"a fuller node": {"Rebalance", Cluster(three, Pod("web").Replicas("a"), Pod("busy").Singles(3, "b")), "b"},
		"a node over its target": {"LowNodeUtilization: {thresholds: {pods: 1}, targetThresholds: {pods: 3}}",
			Cluster(three, Pod("web").Replicas("a"), Pod("busy").Singles(3, "c")), "c"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWilling(t, tc.strategy, tc.cluster)
			objection, got := w.strategy.(Guard).Guard(w.view, tc.cluster.Pod(Namespace, "web-0")), ""
			for _, node := range tc.cluster.Nodes()[1:] {
				if harm, _ := objection(node); harm != "" {
					got += node.Name
				}
			}
			if got != tc.objectTo {
				t.Errorf("it objects to %q, want %q", got, tc.objectTo)
			}
		})
	}
}
