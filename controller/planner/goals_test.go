package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/strategies"
)

func planWith(t *testing.T, way func(*Config), c *cluster.Cluster, policy ...string) *Plan {
	return plannerWith(t, func(c *Config) { way(c); c.DryRun = true }, c, policy...).Plan(nil, Now)
}

// fixed is a pod that no move may take.
func fixed(node, cpu string) PodBuilder {
	return Pod("fixed-"+node).Bare().Requests(cpu, "1Mi").On(node)
}

func TestMakeRoom(t *testing.T) {
	sized := func(name, cpu string) PodBuilder { return Pod(name).Requests(cpu, "1Mi") }
	large := func() PodBuilder { return sized("large", "2500m").Unschedulable() }
	// Each node has 1.5 CPUs free.
	pieces := func(more ...Part) []Part {
		return append([]Part{Nodes("a", "b", "c"), sized("a", "500m").Singles(5, "a"), fixed("b", "2500m"), fixed("c", "2500m")}, more...)
	}
	gpuNode := func(name string) NodeBuilder { return Node(name).Has("gpu", "4") }
	withGPUs := func(name, count string) PodBuilder { return Pod(name).Request("gpu", count) }
	daemon := sized("daemon", "400m").OwnedBy(cluster.KindDaemonSet, "daemon").Unschedulable().Edit(func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: "In", Values: []string{"a"}}}}},
		}}}
	})
	for name, tc := range map[string]struct {
		args  string
		parts []Part
		want  string
	}{
		"room in pieces":    {"", pieces(large()), "a-0>b a-1>b"},
		"a DaemonSet's pod": {"", []Part{Nodes("a", "b"), fixed("a", "3"), sized("s", "100m").Singles(5, "a"), sized("one", "500m").On("a"), daemon}, "one>b"},
		"GPUs":              {"", []Part{gpuNode("a"), gpuNode("b"), withGPUs("one", "1").On("a"), withGPUs("two", "2").Bare().On("b"), withGPUs("all", "4").Unschedulable()}, "one>b"},
		"a host port":       {"", []Part{Node("a").Label("edge", "y"), Node("b"), webPod().HostPort(80), Pod("proxy").HostPort(80).Selects("edge", "y").Unschedulable()}, "web>b"},
		"a pod slot":        {"", []Part{Node("a").Label("edge", "y").Has(corev1.ResourcePods, "1"), Node("b"), webPod(), Pod("proxy").Selects("edge", "y").Unschedulable()}, "web>b"},
		"an anti-affinity":  {"", []Part{Node("a").Label("edge", "y"), Node("b"), webPod(), Pod("shy").Avoids("web", corev1.LabelHostname).Selects("edge", "y").Unschedulable()}, "web>b"},
		"a blocker elsewhere in the zone": {"", []Part{
			Node("a1").Zone("a").Label("edge", "y"), Node("a2").Zone("a"), Node("a3").Zone("a"), Node("b").Zone("b"), Pod("web").On("a2"),
			Pod("shy").Avoids("web", corev1.LabelTopologyZone).Selects("edge", "y").Unschedulable(),
		}, "web>b"},
		"the higher priority first": {"", pieces(large(), sized("urgent", "4").Priority(1).Unschedulable()), "a-0>b a-1>b a-2>b a-3>c a-4>c"},
		"a chain, last link first": {"", []Part{
			Node("a").Label("gpu", "y").Label("ssd", "y"), Node("b").Label("ssd", "y"), Node("c"),
			sized("second", "3").Selects("ssd", "y").On("a"), sized("first", "2").On("b"), sized("model", "4").Selects("gpu", "y").Unschedulable(),
		}, "first>c second>b"},

		"not for a label":          {"", pieces(large().Selects("disk", "tape")), ""},
		"not for a volume":         {"", pieces(large().Claim("missing")), ""},
		"not for a gate":           {"", pieces(large().Edit(func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} })), ""},
		"not during preemption":    {"", pieces(large().Edit(func(p *corev1.Pod) { p.Status.NominatedNodeName = "b" })), ""},
		"not before the verdict":   {"", pieces(sized("large", "2500m").On("")), ""},
		"not for a lower priority": {"", pieces(large().Priority(-1)), ""},
		"not without opting in":    {"", pieces(NamespaceWith("other"), large().In("other")), ""},
		"not while a node boots":   {"", pieces(large(), Node("new").DownSince(Now)), ""},
		"not within a head start":  {"autoscalerHeadStart: 5m", pieces(sized("large", "2500m").Created(Now).Unschedulable()), ""},
		"nor in Karpenter's own":   {"", pieces(Node("c").Label("karpenter.sh/nodepool", "x"), sized("large", "2500m").Created(Now).Unschedulable()), ""},
	} {
		t.Run(name, func(t *testing.T) {
			c := Cluster(tc.parts...)
			plan := planWith(t, pinning, c, "MakeRoom: {"+tc.args+"}")
			if got := stepsOf(plan.Steps); got != tc.want {
				t.Errorf("planned %q, want %q; it holds %v", got, tc.want, plan.Held)
			}
		})
	}
}

func TestMakeRoomSaysWhichPodIsInTheWay(t *testing.T) {
	ruleCases{"a budget": {[]string{"MakeRoom"}, Cluster(
		Nodes("a", "b"), webPod().Requests("1", "1Mi"), fixed("b", "2"), Pod("large").Requests("3500m", "1Mi").Unschedulable(),
		Budget("web", "web", policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 1, DesiredHealthy: 1}),
	), "web: DisruptionBudget"}}.check(t)
}

func inUse(c *cluster.Cluster) string {
	var names []string
	for _, node := range c.Nodes() {
		if len(node.Pods) > 0 {
			names = append(names, node.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestAGoalBeginsThoughItsCheckIsMoreWorkThanARunMayDo(t *testing.T) {
	c := Cluster(Node("dense"), Pod("app").Requests("10m", "1Mi").Singles(110, "dense"))
	for n := range 2000 {
		Put(c, Node(numbered(n)).Annotate(cluster.MarkScaleDownDisabled, "true"), fixed(numbered(n), "1"))
	}
	session := plannerWith(t, pinning, c, "Consolidate").Begin(Now)
	defer session.End()
	key := session.env.Strategies[slices.IndexFunc(session.env.Strategies, func(s *rules.Strategy) bool { return s.Name == "Consolidate" })].Key(move.Everything)
	for range 3 {
		if len(session.Run(key).Moves) > 0 {
			return
		}
	}
	t.Error("every run yielded before its first move")
}

func TestConsolidate(t *testing.T) {
	// Node a has the first count of pods at a tenth of a node each, b the second, and so on.
	tenths := func(counts ...int) (parts []Part) {
		for i, count := range counts {
			name := string(rune('a' + i))
			parts = append(parts, Node(name), Pod(name).Requests("400m", "100Mi").Singles(count, name))
		}
		return parts
	}
	with := func(parts []Part, more ...Part) []Part { return append(parts, more...) }
	const prices = "Consolidate: {prices: [{nodeSelector: spot, hourly: 1}, {hourly: 3}]}"
	const tiers = "evictionOrder: [{name: dear, nodeSelector: {matchExpressions: [{key: spot, operator: DoesNotExist}]}}, {name: spot, nodeSelector: {matchLabels: {spot: yes}}}]"
	spot := func(name string) NodeBuilder { return Node(name).Label("spot", "yes") }
	for name, tc := range map[string]struct {
		policy string
		parts  []Part
		// want are the nodes that stay in use.
		want  string
		moves int
	}{
		"the emptiest go":          {"Consolidate", tenths(2, 5, 1, 4, 3), "b d", 6},
		"up to maxLoad":            {"Consolidate: {maxLoad: 50}", tenths(2, 5, 1, 4, 3), "b d e", 3},
		"whole or not at all":      {"Consolidate", with(tenths(2, 3), fixed("a", "100m")), "a", 3},
		"a pool keeps a node":      {"Consolidate", with(tenths(0, 3, 3), Node("a").Label("gpu", "y"), Pod("model").Selects("gpu", "y").On("a")), "a", 6},
		"a spread keeps its zones": {"Consolidate", []Part{Node("a1").Zone("a"), Node("a2").Zone("a"), Node("b1").Zone("b"), Pod("web").Spreads(corev1.LabelTopologyZone, corev1.DoNotSchedule).Replicas("a1", "a2", "b1", "b1")}, "a2 b1", 1},
		"Karpenter's are its own":  {"Consolidate", with(tenths(1, 2), Node("a").Label("karpenter.sh/nodepool", "x")), "a b", 0},
		"unless they are included": {"Consolidate: {includeKarpenterNodes: true}", with(tenths(1, 2), Node("a").Label("karpenter.sh/nodepool", "x")), "b", 1},
		"one that is to be kept":   {"Consolidate", with(tenths(1, 2), Node("a").Annotate(cluster.MarkScaleDownDisabled, "true")), "a", 2},
		"nor the control plane":    {"Consolidate", with(tenths(1, 2), Node("a").Label("node-role.kubernetes.io/control-plane", "")), "a", 2},
		"a small one stays, if that is cheaper": {"Consolidate", with(tenths(4, 2, 2), Node("a").Size("16", "64Gi").Annotate(cluster.MarkPrice, "0.8"),
			Node("b").Annotate(cluster.MarkPrice, "0.21"), Node("c").Annotate(cluster.MarkPrice, "0.21")), "c", 6},
		"the dear one first":         {prices, with(tenths(1, 4), spot("a")), "a", 4},
		"priced on the node":         {"Consolidate", with(tenths(1, 4), Node("a").Annotate(cluster.MarkPrice, "0.1"), Node("b").Annotate(cluster.MarkPrice, "0.3")), "a", 4},
		"to a cheaper empty one":     {prices, with(tenths(0, 4), spot("a")), "a", 4},
		"not if it saves too little": {"Consolidate: {prices: [{hourly: 0.01}], moveCost: 1}", tenths(1, 4), "a b", 0},
		"Koordinator's, by node":     {"CustomPriority: {mode: DrainNode, " + tiers + "}", with(tenths(6, 3, 5), spot("a")), "a c", 3},
		"Koordinator's, by pod":      {"CustomPriority: {" + tiers + "}", with(tenths(6, 5), spot("a")), "a b", 4},
	} {
		t.Run(name, func(t *testing.T) {
			c := Cluster(tc.parts...)
			plan := planWith(t, pinning, c, tc.policy)
			if got := inUse(c); got != tc.want || len(plan.Steps) != tc.moves {
				t.Errorf("%q stay in use after %s, want %q after %d moves; it holds %v", got, stepsOf(plan.Steps), tc.want, tc.moves, plan.Held)
			}
		})
	}
}

func TestGoalsUnderAWholePolicy(t *testing.T) {
	const teams = `preset: cost
profiles:
- {name: one, %s pluginConfig: [{name: DefaultEvictor, args: {namespaces: {include: [other]}}}]}
- {name: two, pluginConfig: [{name: DefaultEvictor, args: {namespaces: {exclude: [other]}}}]}`
	const consolidate = "apiVersion: descheduler/v1alpha2\nprofiles: [{pluginConfig: [{name: Consolidate}], plugins: {balance: {enabled: [Consolidate]}}}]\n"
	other := NamespaceWith("other", cluster.MarkEnabled, "true")
	shared := []Part{other, Nodes("a", "b"), fixed("b", "1"), Pod("mine").On("a"), Pod("theirs").In("other").On("a")}
	apart := func(edit func(PodBuilder) PodBuilder) []Part {
		return []Part{Node("a").Zone("z"), Node("b").Zone("z"), Node("c").Zone("y"), fixed("b", "1"), fixed("c", "1"), edit(Pod("web")).Replicas("a", "c")}
	}
	byZone := func(pod PodBuilder) PodBuilder { return pod.Avoids("web", corev1.LabelTopologyZone) }
	sick := func(name string) NodeBuilder { return Node(name).Condition("KernelDeadlock", corev1.ConditionTrue) }
	for name, tc := range map[string]struct {
		policy string
		way    func(*Config)
		parts  []Part
		moves  int
		held   move.Reason
	}{
		"a node of two teams":                {fmt.Sprintf(teams, ""), pinning, shared, 2, ""},
		"one team's limit":                   {fmt.Sprintf(teams, "maxNoOfPodsToEvictTotal: 0,"), pinning, shared, 0, move.PolicyLimit},
		"a limit that would stop it halfway": {consolidate + "maxNoOfPodsToEvictTotal: 1\nlimitWindow: 24h", pinning, shared, 0, move.PolicyLimit},
		"one that only slows it":             {consolidate + "maxNoOfPodsToEvictTotal: 1\nlimitWindow: 1m", pinning, shared, 2, ""},
		"room for another team": {fmt.Sprintf(teams, ""), pinning, []Part{
			other, Nodes("a", "b"), fixed("b", "2"), Pod("web").Requests("1", "1Mi").On("a"), Pod("large").In("other").Requests("4", "1Mi").Unschedulable(),
		}, 1, ""},
		"within its own zone, by a taint": {consolidate, steering, apart(byZone), 1, ""},
		"which a pin can't do":            {consolidate, pinning, apart(byZone), 0, move.CannotPin},
		"a widespread fault": {"preset: cost", pinning, []Part{
			sick("a"), sick("b"), Nodes("c", "d"), Pod("web").Replicas("a", "a", "b"), Pod("db").On("c"), fixed("d", "1"),
		}, 0, move.WidespreadFault},
	} {
		t.Run(name, func(t *testing.T) {
			p, problems := policy.Load(name, []byte(tc.policy), strategies.Catalog)
			if p == nil {
				t.Fatal(problems)
			}
			config := DefaultConfig()
			config.DryRun = true
			tc.way(&config)
			plan := New(Cluster(tc.parts...), p, config, nil).Plan(nil, Now)
			if len(plan.Steps) != tc.moves || tc.held != "" && !slices.ContainsFunc(plan.Held, func(h move.Held) bool { return h.Reason == tc.held }) {
				t.Errorf("planned %q, want %d moves and the hold %q; it holds %v", stepsOf(plan.Steps), tc.moves, tc.held, plan.Held)
			}
			for _, step := range plan.Steps {
				if strings.Contains(tc.policy, "name: two") && (step.Profile == "one") != (step.Pod.Namespace == "other") {
					t.Errorf("%s moves under the profile %s", step.Pod, step.Profile)
				}
			}
		})
	}
}

func TestTwelveNodesAtAThirdBecomeFive(t *testing.T) {
	for name, way := range map[string]func(*Config){"pins": pinning, "taints": steering} {
		c := Cluster()
		for i := range 12 {
			node := fmt.Sprintf("n%02d", i)
			Put(c, Node(node), Pod(node+"-").Requests("200m", "400Mi").Singles(7, node))
		}
		plan := planWith(t, way, c, "Consolidate", "Rebalance")
		if got := strings.Fields(inUse(c)); len(got) != 5 || len(plan.Steps) != 49 || strategies.Load(c.Node(got[0])) > 0.851 {
			t.Errorf("with %s, %v stay in use after %d moves", name, got, len(plan.Steps))
		}
	}
}

func TestHighUtilizationEmptiesTheEmptierNodeOfEachZone(t *testing.T) {
	c, on := Cluster(), []string{}
	for _, zone := range []string{"a", "b", "c"} {
		Put(c, Node(zone+"1").Zone(zone), Node(zone+"2").Zone(zone))
		on = append(on, zone+"1", zone+"1", zone+"1", zone+"1", zone+"1", zone+"2")
	}
	Put(c, Pod("shop").Requests("150m", "200Mi").Spreads(corev1.LabelTopologyZone, corev1.DoNotSchedule).Replicas(on...))
	if plan := planWith(t, steering, c, "HighNodeUtilization: {thresholds: {cpu: 50}}"); len(plan.Steps) != 3 || inUse(c) != "a1 b1 c1" {
		t.Errorf("%s stay in use after %s", inUse(c), stepsOf(plan.Steps))
	}
}
