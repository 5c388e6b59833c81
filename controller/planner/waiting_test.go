package planner

import (
	"fmt"
	"testing"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy/policytest"
	"reseat.dev/reseat/strategies"
)

func TestAPodThatWaitsForALandingIsPredictedOnlyOnceMeanwhile(t *testing.T) {
	const pods = 30
	c := Cluster()
	for i := range pods {
		source := fmt.Sprint("source", i)
		Put(c, Node(source).Taint("retired:NoSchedule"), Node(fmt.Sprint("a", i)), Node(fmt.Sprint("b", i)))
		Put(c, Pod(fmt.Sprint("app", i)).Requests("400m", "800Mi").Replicas(source))
	}
	config := DefaultConfig()
	config.Burst = pods
	p := New(c, policytest.Enabling(t, strategies.Catalog, taintsWith()...), config, nil)

	wasted := 0
	for moved := range pods {
		session := p.Begin(Now)
		for i := range pods {
			if decision, predicted := runFor(session, fmt.Sprint("app", i)); len(decision.Held) > 0 && predicted {
				wasted++
			}
		}
		session.End()
		inFlight := p.tracker.InFlight()
		if want := min(5, pods-moved); len(inFlight) != want {
			t.Fatalf("after %d moves, %d are in flight, want %d", moved, len(inFlight), want)
		}
		p.tracker.NotEvicted(inFlight[0], nil, 0, Now)
		c.Put(inFlight[0].Pod.AssumedOn(inFlight[0].To))
	}
	if wasted != pods-5 {
		t.Errorf("%d predictions led to no move, want one for each of the %d pods that had to wait", wasted, pods-5)
	}
}

func TestALargeClusterPredictsOnlySoManyPodsThatMustWait(t *testing.T) {
	const nodes, pods = 2000, 40
	c := Cluster()
	for n := range nodes {
		Put(c, largeNode(n))
	}
	retire := func(name string, pod PodBuilder) { Put(c, Node(name).Taint("retired:NoSchedule"), pod.Replicas(name)) }
	for i := range pods {
		// No two share their rules, so nothing known of one stands for another.
		retire(fmt.Sprint("source", i), Pod(fmt.Sprint("app", i)).Tolerates(fmt.Sprint("own", i)))
	}
	retire("source-of-huge", Pod("huge").Requests("100", "1Gi"))
	retire("source-of-model", Pod("model").Selects("gpu", "yes").Tolerates("gpu"))
	Put(c, Node("gpu").Label("gpu", "yes").Taint("gpu:NoSchedule"))
	retire("source-of-late", Pod("late"))
	config := DefaultConfig()
	config.Burst = pods
	p := New(c, policytest.Enabling(t, strategies.Catalog, taintsWith()...), config, nil)

	session := p.Begin(Now)
	wasted := 0
	for i := range pods {
		decision, predicted := runFor(session, fmt.Sprint("app", i))
		if i < 5 {
			continue
		}
		if len(decision.Held) != 1 || decision.Held[0].Reason != move.TooManyMoves || len(decision.Gates) != 1 || p.tracker.Limiter().Open(decision.Gates[0]) {
			t.Fatalf("app%d: %+v, want it held behind a landing that is at its limit", i, decision)
		}
		if predicted {
			wasted++
		} else if pool := c.Pod(Namespace, fmt.Sprintf("app%d-0", i)).Rules; decision.Gates[0].Pool != pool {
			t.Errorf("app%d was not predicted, and does not wait with its pool", i)
		}
	}
	if want := 20_000 / nodes; wasted != want {
		t.Errorf("%d predictions led to no move, want %d", wasted, want)
	}
	if decision, _ := runFor(session, "huge"); len(decision.Held) != 1 || decision.Held[0].Reason != move.NoRoom {
		t.Errorf("a pod that fits nowhere: %+v, want NoRoom", decision.Held)
	}
	if decision, _ := runFor(session, "model"); len(decision.Moves) != 1 {
		t.Errorf("a pod that fits no node at its limit was held: %+v", decision.Held)
	}
	session.End()

	// Asking about a pod predicts its landing, and must not spend the budget that a new trigger has renewed.
	p.Observe(move.Change{What: move.NodeTainted, New: c.Node("source-of-late").Node}, Now)
	for range pods {
		explained(t, p, "late-0")
	}
	session = p.Begin(Now)
	defer session.End()
	if _, predicted := runFor(session, "late"); !predicted {
		t.Error("after a node changed, a pod was still held with no prediction")
	}
}

func runFor(s *Session, deployment string) (decision Decision, predicted bool) {
	workload := cluster.Key{Kind: cluster.KindDeployment, Namespace: Namespace, Name: deployment}
	// A prediction shows as a what-if.
	before := s.env.Cluster.Version(cluster.KindPod)
	decision = s.Run(s.Keys(move.Scope{Workload: workload})[0])
	return decision, s.env.Cluster.Version(cluster.KindPod) > before
}
