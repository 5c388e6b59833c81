package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
)

const consolidate = "HighNodeUtilization: {thresholds: {cpu: 40, memory: 40}}"

// steered returns the nodes that have any trace of steering.
func steered(t *testing.T, c *bed.Cluster) (names []string) {
	t.Helper()
	nodes, err := c.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	c.Must(err)
	for _, node := range nodes.Items {
		if node.Annotations["reseat.dev/steered"] != "" ||
			slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == "reseat.dev/steer" }) {
			names = append(names, node.Name)
		}
	}
	return names
}

func fourNodesAtFifteenPercent(t *testing.T) *bed.Cluster {
	t.Helper()
	c, nodes := bed.New(t), bed.Names("n", 4)
	c.Nodes(nodes...)
	var workloads []*bed.Workload
	for _, node := range nodes {
		workloads = append(workloads, fivePercents(node, 3)...)
	}
	c.Deploy(workloads...)
	return c
}

func TestSteeringTurnsFourNodesIntoTwo(t *testing.T) {
	t.Parallel()
	c := fourNodesAtFifteenPercent(t)
	unsteered := c.Start(quickly(c.Policy(consolidate))...)
	awaitHold(t, unsteered, "WouldNotHelp", "--steer")
	unsteered.Stop()
	var plan struct {
		Moves []struct{ Steer []string }
	}
	c.Must(json.Unmarshal([]byte(c.Command("plan", "--steer", "-o", "json").Succeeds()), &plan))
	if len(plan.Moves) != 6 || !slices.Contains(plan.Moves[0].Steer, "n1") {
		t.Errorf("the plan is %+v, want six moves, steered off n1 at first", plan.Moves)
	}
	c.Launch(quickly(c.Policy(consolidate), "--steer", "--dry-run", "--once")...).Succeeds()
	for _, request := range c.Requests() {
		if request.Writes() && (request.Resource == "nodes" || strings.HasPrefix(request.Resource, "pods")) {
			t.Errorf("before any real steering, reseat asked for %s %s", request.Verb, request.URI)
		}
	}

	c.Start(quickly(c.Policy(consolidate), "--steer")...)

	c.Await("two empty nodes", func() bool { return len(c.Layout()) == 2 && c.Ready() == 12 })
	c.Await("the taints to be lifted", func() bool { return len(steered(t, c)) == 0 })
	var from []string
	for _, move := range c.ExpectMoves(6) {
		from = append(from, move.From)
	}
	if want := []string{"n1", "n1", "n1", "n2", "n2", "n2"}; !slices.Equal(from, want) {
		t.Errorf("pods left %v, want %v", from, want)
	}
	expectWasted(t, c, 0)
}

func TestPackingSchedulerEmptiesEqualNodes(t *testing.T) {
	t.Parallel()
	c := fourNodesAtFifteenPercent(t)

	// The first pod goes on a tie. If it comes back, its back-off must not outlast the scenario.
	c.Start(quickly(c.Policy(consolidate), "--backoff=1s", "--scheduler-config="+c.UseScheduler(packingScheduler))...)

	c.Await("an empty node", func() bool { return len(c.Layout()) < 4 && c.Ready() == 12 })
	for _, request := range c.Requests() {
		if request.Writes() && request.Resource == "nodes" {
			t.Errorf("reseat asked for %s %s", request.Verb, request.URI)
		}
	}
}

// One node is stuck at each step of a steered move when the process ends: tainted
// with its eviction unanswered, and evicted from with no replacement yet.
func TestSteeringIsUndoneAtEveryStep(t *testing.T) {
	t.Parallel()
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			c.AddNodes(bed.Node("n1").Label("pool=a").Taint("own:PreferNoSchedule"), bed.Node("n2").Label("pool=a"),
				bed.Node("n3").Label("pool=b"), bed.Node("n4").Label("pool=b"))
			c.Deploy(ballast("n2", "2", "4Gi"), ballast("n4", "2", "4Gi"),
				bed.Deployment("evicted", 1).Selects("pool=a").Tolerates("own").On("n1"), bed.Deployment("unevicted", 1).Selects("pool=b").On("n3"))
			var asked atomic.Bool
			lift := c.Admit(func(a *bed.Admission) {
				switch {
				case a.Pod != nil:
					a.Deny(403, "not now")
				case strings.HasPrefix(a.Evicts, "unevicted-"):
					asked.Store(true)
					a.Deny(429, "Eviction triggered evacuation") // to reseat, the pod is then about to leave
				}
			})
			flags := quickly("--steer", c.Policy(taints), "--move-timeout=1h")
			r := c.Start(flags...)
			for _, pod := range c.Pods("evicted", "unevicted") {
				c.AnnotatePod(pod, "reseat.dev/move=true")
			}
			c.Await("each move to reach its step", func() bool { return asked.Load() && len(c.Moves("evicted")) == 1 })
			if got := steered(t, c); !slices.Equal(got, []string{"n1", "n3"}) {
				t.Fatalf("the steered nodes are %v, want n1 and n3", got)
			}

			if resumed := end(c, r, lift, flags); resumed {
				c.AwaitLayout(bed.Layout{"n4": 1}, "unevicted")
			}

			c.Await("the taints to be lifted", func() bool { return len(steered(t, c)) == 0 })
			node, err := c.Client.CoreV1().Nodes().Get(t.Context(), "n1", metav1.GetOptions{})
			if c.Must(err); len(node.Spec.Taints) != 1 || node.Spec.Taints[0].Key != "own" {
				t.Errorf("n1 has the taints %v, want only its own", node.Spec.Taints)
			}
		})
	}
}
