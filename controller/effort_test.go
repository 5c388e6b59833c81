package controller

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"reseat.dev/reseat/controller/planner"
	. "reseat.dev/reseat/internal/cluster/clustertest"
)

const lowUtilization = "LowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}"

// twoFullOneEmpty has nodes at 90, 90 and 0%, in pods of 5%.
func twoFullOneEmpty(w *world) {
	w.plainNodes("n1", "n2", "n3")
	w.deploySingles(Pod("one").Requests("200m", ""), 18, "n1")
	w.deploySingles(Pod("two").Requests("200m", ""), 18, "n2")
}

func expectFilled(w *world) {
	w.t.Helper()
	if pods := w.layout()["n3"]; pods != 10 {
		w.t.Errorf("n3 has %d pods, want the 10 that fill it to its target", pods)
	}
}

func TestARebalanceOutlastsAPolicysLimit(t *testing.T) {
	simulate(t, 1, func(w *world) {
		twoFullOneEmpty(w)
		p := w.run(under(t, lowUtilization, "maxNoOfPodsToEvictTotal: 5"), func(o *Options) { o.DryRun = true })
		w.change(func() {
			plan := planner.New(w.truth, p.options.Policy, p.options.Config, nil).Plan(nil, time.Now())
			if plan.End(); len(plan.Steps) != 10 {
				t.Errorf("the plan has %d moves, want 10", len(plan.Steps))
			}
		})
		p.stop()
		w.run(under(t, lowUtilization, "maxNoOfPodsToEvictTotal: 5"))
		w.pass(time.Hour)
		expectFilled(w)
	})
}

func TestOptionalMovesInQuickSuccessionShareAWriteOfTheState(t *testing.T) {
	simulate(t, 1, func(w *world) {
		twoFullOneEmpty(w)
		w.run(under(t, lowUtilization), withRate(20, 1))
		w.pass(time.Minute)
		moves := w.expectEvictions(10)
		for i, move := range moves[1:] {
			if gap := move.at - moves[i].at; gap < saveEvery {
				t.Fatalf("two evictions were %s apart: %v", gap, moves)
			}
		}
	})
}

func TestAMoveThatWaitsForASaveIsDecidedAgainIfANodeChanges(t *testing.T) {
	simulate(t, 1, func(w *world) {
		twoFullOneEmpty(w)
		w.run(under(t, lowUtilization), withRate(20, 1))
		w.pass(saveEvery / 3)
		w.setNodes(Node("n3").Taint("retired:NoSchedule"))
		w.pass(time.Minute)
		w.expectEvictions(1)
	})
}

func TestAStopWithdrawsTheMovesThatWaitForTheNextSave(t *testing.T) {
	simulate(t, 1, func(w *world) {
		twoFullOneEmpty(w)
		store := newMemoryStore()
		p := w.run(under(t, lowUtilization), withRate(20, 1), withStore(store))
		w.pass(saveEvery - time.Millisecond)
		p.stop()
		w.expectEvictions(1)
		var stored storedState
		if err := json.Unmarshal(store.saved, &stored); err != nil || len(stored.State.InFlight) != 1 {
			t.Errorf("the state has %d moves in flight, want only the one whose eviction was sent (%v)", len(stored.State.InFlight), err)
		}
	})
}

func TestARebalanceOutlastsARestart(t *testing.T) {
	simulate(t, 1, func(w *world) {
		twoFullOneEmpty(w)
		store := newMemoryStore()
		w.run(under(t, lowUtilization), withStore(store)).stop()
		w.pass(time.Minute)
		w.expectEvictions(5)
		w.run(under(t, lowUtilization), withStore(store))
		w.pass(time.Hour)
		expectFilled(w)
	})
}

func TestARebalanceOutlastsABudgetThatLags(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.start = func(pod PodBuilder) (PodBuilder, bool) {
			w.apps["web"].minAvailable = 18
			w.after(10*time.Second, func() { w.apps["web"].minAvailable = 17 })
			return ready(pod), true
		}
		w.plainNodes("n1", "n3")
		w.deploy(Pod("web").Requests("200m", ""), slices.Repeat([]string{"n1"}, 18)...)
		w.setBudget("web", 17)
		w.run(under(t, lowUtilization))
		w.pass(time.Hour)
		w.expectLayout(map[string]int{"n1": 10, "n3": 8})
	})
}
