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

func TestAPodThatWaitsForACrowdedLandingIsPredictedInVainOnlyOnce(t *testing.T) {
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

	inVain := 0
	for moved := range pods {
		session := p.Begin(Now)
		for i := range pods {
			workload := cluster.Key{Kind: cluster.KindDeployment, Namespace: Namespace, Name: fmt.Sprint("app", i)}
			// A prediction shows as a what-if.
			before := c.Version(cluster.KindPod)
			if decision := session.Run(p.Keys(move.Scope{Workload: workload})[0]); len(decision.Held) > 0 && c.Version(cluster.KindPod) > before {
				inVain++
			}
		}
		session.End()
		flying := p.InFlight()
		if want := min(5, pods-moved); len(flying) != want {
			t.Fatalf("after %d moves, %d are in flight, want %d", moved, len(flying), want)
		}
		p.NotEvicted(flying[0], nil, 0, Now)
		c.Put(flying[0].Pod.AssumedOn(flying[0].To))
	}
	if inVain != pods-5 {
		t.Errorf("%d predictions led to no move, want one for each of the %d pods that had to wait", inVain, pods-5)
	}
}
