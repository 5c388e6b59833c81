package tracker

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

func TestTheManualDrawsTheTableOfTransitions(t *testing.T) {
	manual, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	diagram := regexp.MustCompile("(?s)## A move's phases.*?```mermaid(.*?)```").FindSubmatch(manual)
	if diagram == nil {
		t.Fatal("docs/architecture.md has no diagram of the phases")
	}
	var want []string
	for from, next := range transitions {
		for _, to := range next {
			want = append(want, fmt.Sprintf("%s --> %s", from, to))
		}
	}
	got := regexp.MustCompile(`\w+ --> \w+`).FindAllString(string(diagram[1]), -1)
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("the table (-) and the diagram (+) differ:\n%s", diff)
	}
}

func TestAMoveEntersOnlyThePhasesThatMayFollow(t *testing.T) {
	for _, tc := range []struct {
		from, to move.Phase
		allowed  bool
	}{
		{move.PhasePreparing, move.PhaseEvicting, true},
		{move.PhaseProbation, move.PhaseFailed, true},
		{move.PhaseSurging, move.PhaseCancelled, true},
		{move.PhaseStarting, move.PhaseEvicting, false},
		{move.PhasePreparing, move.PhaseSucceeded, false},
		{move.PhaseSucceeded, move.PhaseFailed, false},
	} {
		t.Run(fmt.Sprint(tc.from, " to ", tc.to), func(t *testing.T) {
			defer func() {
				if refusal := recover(); (refusal == nil) != tc.allowed {
					t.Errorf("allowed is %t, and the refusal is %v", tc.allowed, refusal)
				}
			}()
			m := &trackedMove{Move: &move.Move{Pod: clustertest.Pod("web").Shrunk()}, Tracking: move.Tracking{Phase: tc.from}}
			m.enter(tc.to)
		})
	}
}
