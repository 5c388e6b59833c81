package status

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

func second(n int) time.Time { return clustertest.Now.Add(time.Duration(n) * time.Second) }

func opening(node string, at int) move.Cause {
	return move.Cause{Kind: move.NodeOpen, Subject: cluster.Key{Kind: cluster.KindNode, Name: node}, At: second(at)}
}

func TestTimelineSortsMovesAndHoldsUnderTheirTriggers(t *testing.T) {
	moved := func(pod string, cause move.Cause, at int) Move {
		return Move{Record: move.Record{Pod: pod, Trigger: cause.String(), Triggered: cause.At, Started: second(at)}}
	}
	timeline := Timeline(
		[]Move{moved("a", opening("n2", 0), 3), moved("b", opening("n2", 5), 8), moved("c", opening("n2", 0), 9)},
		map[move.Cause]int{opening("n2", 0): 2, opening("n3", 5): 1},
	)
	var got []string
	for _, trigger := range timeline {
		line := fmt.Sprintf("%s at %d, %d held:", trigger.Text, trigger.At.Second(), trigger.Held)
		for _, m := range trigger.Moves {
			line += " " + m.Pod
		}
		got = append(got, line)
	}
	want := []string{"NodeOpened n2 at 0, 2 held: c a", "NodeOpened n2 at 5, 0 held: b", "NodeOpened n3 at 5, 1 held:"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("timeline (-want +got):\n%s", diff)
	}
}

func TestTimelineKeepsOnlyTheNewestTriggersThatMovedNothing(t *testing.T) {
	held := map[move.Cause]int{}
	for i := range 1000 {
		held[opening("n1", i)] = 1
	}
	timeline := Timeline(nil, held)
	if len(timeline) != maxHoldingTriggers || !timeline[len(timeline)-1].At.Equal(second(1000-maxHoldingTriggers)) {
		t.Errorf("got %v", timeline)
	}
}

func TestGroupHoldsCountsAllAndListsTheFirst(t *testing.T) {
	held := []*move.Held{{Hold: move.Hold{Reason: move.NodeSettling}, Pod: clustertest.Pod("soon").Shrunk()}}
	for i := range 100 {
		held = append(held, &move.Held{Hold: move.Hold{Reason: move.Protected}, Pod: clustertest.Pod(fmt.Sprintf("p%02d", i*37%100)).Shrunk()})
	}
	var got []string
	for _, g := range GroupHolds(slices.Values(held)) {
		got = append(got, fmt.Sprintf("%d wait for %s: %s to %s", g.Count, g.WaitsFor, g.Pods[0].Pod, g.Pods[len(g.Pods)-1].Pod))
	}
	want := []string{"100 wait for a change to the policy, or to the pod's annotations: p00 to p24", "1 wait for a node that has just changed to settle: soon to soon"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("groups (-want +got):\n%s", diff)
	}
}
