package controller

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

const unhealthy = "RemovePodsOnUnhealthyNodes"

func reporting(name string, kind corev1.NodeConditionType, status corev1.ConditionStatus) NodeBuilder {
	node := Node(name)
	node.API.Status.Conditions = append(node.API.Status.Conditions, corev1.NodeCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(time.Now())})
	return node
}

// withNodes has two single replicas on each of so many nodes.
func (w *world) withNodes(count int) {
	for i := range count {
		w.plainNodes(fmt.Sprint("n", i))
		w.deploySingles(Pod(fmt.Sprint("n", i, "-")), 2, fmt.Sprint("n", i))
	}
}

func TestANodeIsClearedOnceItsConditionHasLasted(t *testing.T) {
	for args, kind := range map[string]corev1.NodeConditionType{"": "KernelDeadlock", "conditions: [{type: MaintenanceScheduled, for: 5m}]": "MaintenanceScheduled"} {
		simulate(t, 1, func(w *world) {
			w.withNodes(3)
			w.run(under(t, unhealthy+": {"+args+"}"), withPins)
			for range 5 {
				w.setNodes(reporting("n0", kind, corev1.ConditionTrue))
				w.pass(4 * time.Minute)
				w.setNodes(reporting("n0", kind, corev1.ConditionFalse))
				w.pass(time.Second)
			}
			w.expectEvictions(0)

			w.setNodes(reporting("n0", kind, corev1.ConditionTrue))
			w.pass(5*time.Minute + 10*time.Second)
			if w.expectEvictions(2); w.layout()["n0"] > 0 {
				t.Errorf("the pods lie %v", w.layout())
			}
		})
	}
}

func TestAFaultThatManyNodesHaveMovesNothing(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.withNodes(12)
		p := w.run(under(t, unhealthy), withPins)
		for i := range 4 {
			w.setNodes(reporting(fmt.Sprint("n", i), "KernelDeadlock", corev1.ConditionTrue))
			w.pass(time.Minute)
		}
		w.pass(time.Hour)
		w.expectEvictions(0)
		p.expectHeld(move.WidespreadFault)

		w.plainNodes("n0", "n1")
		w.pass(time.Minute)
		if moves := w.expectEvictions(4); moves[1].move.Pod.Node != moves[0].move.Pod.Node || moves[2].at-moves[0].at < startDelay {
			t.Errorf("the nodes were not cleared one after the other: %v", moves)
		}
	})
}

func TestACordonMovesOnlyThePodsThatSurge(t *testing.T) {
	for name, closed := range map[string]func() NodeBuilder{
		"a cordon":           Node("n1").Cordoned,
		"Karpenter":          func() NodeBuilder { return Node("n1").Taint("karpenter.sh/disrupted:NoSchedule") },
		"cluster-autoscaler": func() NodeBuilder { return Node("n1").Taint("ToBeDeletedByClusterAutoscaler=1:NoSchedule") },
	} {
		simulate(t, 1, func(w *world) {
			w.plainNodes("n1", "n2")
			w.deploy(Pod("wiki").Annotate(cluster.MarkSurge, "true"), "n1")
			w.setBudget("wiki", 1)
			w.deploy(Pod("plain"), "n1")
			w.deploy(Pod("db").Annotate(cluster.MarkSurge, "true").OwnedBy(cluster.KindStatefulSet, "db"), "n1")
			w.run(under(t, "SurgeOffCordonedNodes"), withSurge)
			w.setNodes(closed())
			w.pass(time.Hour)
			if moved := w.expectEvictions(1)[0]; moved.move.Pod.Labels["app"] != "wiki" || moved.serving != 1 {
				t.Errorf("after %s, %v left %d pods serving", name, moved, moved.serving)
			}
		})
	}
}

func TestAProfileHasItsOwnWindowsAndLimits(t *testing.T) {
	const profile = `{name: %[1]s, %s, plugins: {balance: {enabled: [RemoveDuplicates]}},
  pluginConfig: [{name: RemoveDuplicates, args: {labelSelector: {matchLabels: {team: %[1]s}}}}]}`
	p, problems := policy.Load("teams", fmt.Appendf(nil, "{apiVersion: descheduler/v1alpha2, kind: DeschedulerPolicy, maxNoOfPodsToEvictTotal: 4, limitWindow: 1h, profiles: [%s, %s, %s]}",
		fmt.Sprintf(profile, "careful", "maxNoOfPodsToEvictTotal: 1, limitWindow: 24h"), fmt.Sprintf(profile, "eager", "maxNoOfPodsToEvictTotal: 50"),
		fmt.Sprintf(profile, "nightly", `windows: [{days: [Mon-Sun], start: "03:00", end: "04:00", timeZone: UTC}]`)), strategies.Catalog)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1", "n2")
		for _, team := range []string{"careful", "eager", "nightly"} {
			for i := range 4 {
				w.deploy(Pod(fmt.Sprint(team, i)).Label("team", team), "n1", "n1")
			}
		}
		r := w.runReplicas(func(o *Options) { o.Policy = p }, withPins)
		for _, want := range []string{"map[careful:1 eager:3]", "map[careful:1 eager:4]", "map[careful:1 eager:4]", "map[careful:1 eager:4 nightly:4]"} {
			w.pass(55 * time.Minute)
			moves := map[string]int{}
			for _, e := range w.evicted() {
				moves[e.move.Profile]++
			}
			if got := fmt.Sprint(moves); got != want {
				t.Errorf("at %s the moves are %s, want %s", w.now(), got, want)
			}
			cuts["a failover"](w, r)
		}
	})
}

func TestALongDryRunReachesNoHourlyLimit(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1", "n2")
		w.deploy(Pod("web"), "n1", "n1")
		p := w.run(func(o *Options) { o.DryRun = true })
		for i := range 6 {
			w.setNodes(Node("n2").Label("round", fmt.Sprint(i)))
			w.pass(time.Minute)
		}
		p.expectLogged(7, "Would move pod")
		p.expectLogged(0, "HourlyLimit")
	})
}
