package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

func planned(t *testing.T, c *cluster.Cluster, parts []string, recent ...move.Record) *Plan {
	t.Helper()
	config := DefaultConfig()
	config.DryRun = true
	return New(c, policyOf(t, parts), config, nil).Plan(recent, Now)
}

func stepsOf(steps []Step) string {
	var parts []string
	for _, step := range steps {
		parts = append(parts, fmt.Sprintf("%s>%s%s", step.Pod.Name, step.To, map[bool]string{true: "?"}[step.DryRun]))
	}
	return strings.Join(parts, " ")
}

func TestAPlanGoesToTheEndAndKnowsHowLongThatTakes(t *testing.T) {
	// Its pods took half a minute to turn Ready.
	slow := func(name string) PodBuilder { return Pod(name).Created(Now.Add(-time.Hour - 30*time.Second)) }
	for name, tc := range map[string]struct {
		policy []string
		pods   Objects
		moves  int
		takes  time.Duration
	}{
		"a burst, then one a second":   {taintsWith(), Pod("x").Singles(12, "a"), 12, 8 * time.Second},
		"replicas go one by one":       {taintsWith(), slow("web").Replicas("a", "a", "a"), 3, 90 * time.Second},
		"five at a time from one node": {taintsWith(), slow("x").Singles(10, "a"), 10, time.Minute},
		"a limit for each window":      {taintsWith("maxNoOfPodsToEvictPerNode: 2"), Pod("x").Singles(5, "a"), 5, 4*time.Minute + time.Second},
		"a limit of none":              {taintsWith("maxNoOfPodsToEvictTotal: 0"), Pod("x").Singles(5, "a"), 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			plan := planned(t, retiring(tc.pods), tc.policy)
			if len(plan.Steps) != tc.moves || plan.Duration != tc.takes {
				t.Errorf("%d moves take %s, want %d in %s", len(plan.Steps), plan.Duration, tc.moves, tc.takes)
			}
		})
	}
}

func TestAPlanCountsRecentMovesAgainstTheHourlyLimit(t *testing.T) {
	moved := move.Record{Namespace: Namespace, Workload: webPod().Shrunk().Workload(), Optional: true, Started: Now.Add(-time.Minute)}
	plan := planned(t, Cluster(Nodes("a", "b"), webPod().Replicas("a", "a")), nil, moved, moved)
	if len(plan.Steps) > 0 || len(plan.Held) == 0 || plan.Held[0].Reason != move.HourlyLimit {
		t.Errorf("planned %q and held %v, want only a hold for the hourly limit", stepsOf(plan.Steps), plan.Held)
	}
}

func TestAPlanGivesRealMovesTheRoomFirst(t *testing.T) {
	c := retiring(NamespaceWith("a-trial", cluster.MarkEnabled, "dry-run"),
		Pod("first").In("a-trial").Requests("3", "1Gi").On("a"), Pod("small").In("a-trial").On("a"), webPod().Requests("3", "1Gi"))
	if got, want := stepsOf(planned(t, c, taintsWith()).Steps), "web>b small>b?"; got != want {
		t.Errorf("planned %q, want %q", got, want)
	}
}

func TestEachOutsiderIsTriedAloneOnTopOfThePlan(t *testing.T) {
	c := retiring(NamespaceWith("one"), NamespaceWith("two", cluster.MarkEnabled, "false"), NamespaceWith("big"), NamespaceWith("empty"),
		webPod().Requests("1", "1Gi"), Pod("x").In("one").Requests("2", "1Gi").On("a"), Pod("y").In("two").Requests("2", "1Gi").On("a"),
		Pod("z").In("big").Requests("3500m", "1Gi").On("a"))
	outsiders := New(c, policyOf(t, nil), DefaultConfig(), nil).Outsiders()
	plan := planned(t, c, taintsWith())
	var got []string
	for _, namespace := range outsiders {
		steps, held := plan.IfOptedIn(namespace)
		got = append(got, fmt.Sprintf("%s: [%s], %d held", namespace, stepsOf(steps), len(held)))
	}
	if want := []string{"big: [], 1 held", "one: [x>b], 0 held", "two: [y>b], 0 held"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	plan.End()
	if len(c.Node("b").Pods) > 0 || c.Namespace("one").Marks.Has(cluster.MarkEnabled) || !c.Namespace(Namespace).Marks.Is(cluster.MarkEnabled, "true") {
		t.Error("the model is not as it was before the plan")
	}
}
