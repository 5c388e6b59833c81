package search

import (
	"testing"

	"reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

func TestOneCostlyFailureLeavesOtherNodesTheirTurn(t *testing.T) {
	search, hold := NewBudget().Begin(move.Key{}), move.Holdf(move.WouldNotHelp, move.OnRoom, "it would come back")
	other := clustertest.Pod("web").On("other").Shrunk()
	for failures, node := range []string{"a", "b", "c", "d", "e"} {
		if search.GaveUpOn(other) {
			t.Fatalf("the search gave up on every node after %d had failed", failures)
		}
		pod := clustertest.Pod("web").On(node).Shrunk()
		if search.Record(Proposal{Pod: pod}, hold, &Finding{Work: limitInAll}); !search.GaveUpOn(pod) || !search.Yield() {
			t.Fatalf("the search goes on with %s", node)
		}
	}
	if !search.GaveUpOn(other) {
		t.Error("the search never gives up")
	}
}
