package planner

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy/policytest"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/strategies"
)

func TestOneRefusalStandsForReplicasOnlyWhereTheyCouldDoNoBetter(t *testing.T) {
	restarts := []string{"RemovePodsHavingTooManyRestarts: {podRestartThreshold: 1}"}
	// The replica on a is offered first, and that node no longer takes it.
	web := func(pod PodBuilder) Objects {
		return append(pod.Owners(2), pod.Copy("web-0").On("a").Restarts(9).Unready().Shrunk(), pod.Copy("web-1").On("b").Restarts(5).Unready().Shrunk())
	}
	large := func() PodBuilder { return Pod("web").Requests("3", "") }
	retired := func(name string) NodeBuilder { return Node(name).Taint("retired:NoSchedule") }
	ruleCases{
		"the second has no room either": {restarts, Cluster(retired("a"), retired("b"), Node("c").Size("1", "8Gi"), web(large())), "web-1: NoRoom"},
		"it fits in its own place":      {restarts, Cluster(retired("a"), Node("b"), web(large())), "web-1 to b"},
		"the first fits there as well":  {restarts, Cluster(Nodes("a", "b"), web(large())), "web-0 to a"},
		"it frees its zone": {
			restarts, Cluster(retired("a").Zone("x"), retired("b").Zone("y"), Node("c").Zone("y"), web(Pod("web").Avoids("web", corev1.LabelTopologyZone))), "web-1 to c",
		},
		"it lowers its zone's count": {
			restarts, Cluster(retired("a").Zone("x"), retired("b").Zone("y"), Node("c").Zone("y"), web(Pod("web").Spreads(corev1.LabelTopologyZone, corev1.DoNotSchedule))), "web-1 to c",
		},
	}.check(t)
}

func TestReplicasWithNoRoomAreNotEachPredicted(t *testing.T) {
	c := Cluster(Node("full").Size("1m", "1Mi"))
	sources := strings.Split("abcdefghij", "")
	for _, name := range sources {
		Put(c, Node(name).Taint("retired:NoSchedule"))
	}
	Put(c, Pod("web").Replicas(sources...))
	session := New(c, policytest.Enabling(t, strategies.Catalog, taintsWith()...), DefaultConfig(), nil).Begin(Now)
	defer session.End()
	ctx := session.env.For(session.env.Strategies[0])
	budget := session.budget.Begin(move.Key{Scope: move.Scope{Workload: webPod().Shrunk().Workload()}})
	ctx.Mode, ctx.Throttle, ctx.Search = rules.Live, session.live.limiter, budget
	work := 0
	for _, pod := range c.Workload(c.Pod(Namespace, "web-0").Workload()).Pods {
		candidate := rules.NewCandidate(ctx, strategies.Proposal{Pod: pod, Rank: move.HardRule})
		hold := rules.Check(ctx, candidate)
		if hold == nil || hold.Reason != move.NoRoom {
			t.Fatalf("%s is held by %+v, want NoRoom", pod, hold)
		}
		budget.Record(candidate.ForSearch(), hold, &candidate.Finding)
		work += candidate.Finding.Work
	}
	if want := len(c.Nodes()); work != want {
		t.Errorf("%d nodes were weighed, want the %d of one prediction", work, want)
	}
}
