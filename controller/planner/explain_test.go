package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/internal/policy/policytest"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/strategies"
)

func policyOf(t *testing.T, parts []string) *policy.Policy {
	t.Helper()
	if parts == nil {
		return policy.Default(strategies.Catalog)
	}
	return policytest.Enabling(t, strategies.Catalog, parts...)
}

func explained(t *testing.T, p *Planner, name string) move.Explanation {
	t.Helper()
	session := p.Begin(Now)
	defer session.End()
	e, found := session.ExplainPod(Namespace, name)
	if !found {
		t.Fatalf("there is no pod %s", name)
	}
	return e
}

func TestExplainPod(t *testing.T) {
	packing := []string{"HighNodeUtilization: {thresholds: {cpu: 20}}"}
	packable := func(other PodBuilder) *cluster.Cluster {
		return Cluster(Nodes("a", "b"), webPod(), other.On("a"), Pod("big").Requests("2", "1Gi").On("b"))
	}
	for name, tc := range map[string]struct {
		policy  []string
		cluster *cluster.Cluster
		want    string
	}{
		"nothing is wrong":  {nil, Cluster(Nodes("a", "b"), webPod()), "Stays: It stays: no strategy"},
		"free to move":      {nil, retiring(webPod()), "Movable: It is free to move to b"},
		"in a dry run":      {nil, retiring(webPod(), NamespaceWith(Namespace, cluster.MarkEnabled, "dry-run")), "only reported"},
		"not opted in":      {nil, retiring(webPod(), NamespaceWith(Namespace)), "annotate --overwrite namespace apps reseat.dev/enabled=true"},
		"a misspelt opt-in": {nil, retiring(webPod(), NamespaceWith(Namespace, cluster.MarkEnabled, "yes")), `is annotated reseat.dev/enabled: "yes"`},
		"protected":         {nil, retiring(webPod().Annotate(cluster.MarkEnabled, "false")), "Held: It is held: it is annotated"},
		"no room":           {nil, retiring(webPod().Requests("5", "1Gi")), "Insufficient cpu"},
		"terminating":       {nil, retiring(webPod().Terminating()), "Terminating"},
		"finished":          {nil, retiring(webPod().Phase(corev1.PodSucceeded)), "Stays"},
		"its node is gone":  {nil, retiring(webPod().On("z")), "Stays"},
		"Pending, and fits": {nil, retiring(webPod().On("")), "Unscheduled: It has no node yet, and fits on b"},
		"fits nowhere":      {nil, retiring(webPod().On("").Selects("disk", "ssd")), "Unscheduled: It has no node: 0/2 nodes"},
		"Pending too long":  {[]string{"PodLifeTime: {states: [Pending]}"}, retiring(webPod().On("")), "Movable"},

		"outside nodeSelector":   {taintsWith("nodeSelector: pool=x"), retiring(webPod()), "widen the policy's nodeSelector (pool=x)"},
		"outside labelSelector":  {taintsWith("DefaultEvictor: {labelSelector: {matchLabels: {app: db}}}"), retiring(webPod()), "widen DefaultEvictor's labelSelector (app=db)"},
		"outside the arguments":  {[]string{"RemovePodsViolatingNodeTaints: {namespaces: {exclude: [apps]}}"}, retiring(webPod()), "argument of RemovePodsViolatingNodeTaints"},
		"load, not opted in":     {nil, Cluster(Nodes("a", "b"), webPod().Requests("1", "1Gi"), Pod("db").Requests("1", "1Gi").On("a"), NamespaceWith(Namespace)), "Held: It is held: the namespace"},
		"a neighbour that stays": {packing, packable(Pod("db").Annotate(cluster.MarkEnabled, "false").Priority(-1)), "Held"},
	} {
		t.Run(name, func(t *testing.T) {
			e := explained(t, New(tc.cluster, policyOf(t, tc.policy), DefaultConfig(), nil), "web")
			got := fmt.Sprintf("%s: %s %+v", e.Verdict, e.Summary, e.Obstacle)
			if !strings.Contains(got, tc.want) {
				t.Errorf("explained %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestAnExplanationAsksEveryRule(t *testing.T) {
	p := New(retiring(webPod().Bare(), NamespaceWith(Namespace)), policyOf(t, nil), DefaultConfig(), nil)
	p.SetPaused(true)
	e := explained(t, p, "web")
	var reasons []move.Reason
	for _, result := range e.Rules {
		if result.Obstacle != nil {
			reasons = append(reasons, result.Obstacle.Reason)
		}
	}
	if want := []move.Reason{move.NotOptedIn, move.Protected, move.Paused}; !slices.Equal(reasons, want) || len(e.Rules) != len(rules.All)+2 {
		t.Errorf("%d rules gave %v, want %v", len(e.Rules), reasons, want)
	}
}

func TestAnExplanationTellsOfAMoveInFlight(t *testing.T) {
	p := New(retiring(webPod()), policyOf(t, nil), DefaultConfig(), nil)
	decided(p)
	if e := explained(t, p, "web"); e.Verdict != move.PodMoving || e.To != "b" {
		t.Errorf("explained %+v, want it moving to b", e)
	}
}

func TestExplainingLeavesNoTrace(t *testing.T) {
	tooLarge := Pod("huge").Requests("9", "1Gi").On("").Edit(func(pod *corev1.Pod) {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: "no room"})
	})
	start := func() *Planner {
		c := retiring(Node("c"), Pod("x").Singles(2, "a"), Pod("y").Requests("500m", "1Gi").Singles(6, "b"), tooLarge)
		return New(c, policyOf(t, nil), DefaultConfig(), nil)
	}
	asked := start()
	for _, name := range []string{"x-0", "y-0", "y-5", "huge"} {
		explained(t, asked, name)
	}
	if left := len(asked.unschedulable) + len(asked.live.efforts) + len(asked.dryRunMoves) + asked.tracker.Limiter().InFlight(); left > 0 {
		t.Errorf("explaining left %d things in the planner", left)
	}
	if diff := cmp.Diff(decided(start()), decided(asked)); diff != "" {
		t.Errorf("explaining changed the decisions (-want +got):\n%s", diff)
	}
}
