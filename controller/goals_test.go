package controller

import (
	"fmt"
	"testing"
	"time"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
)

// withRoomInPieces has 1.5 CPUs free on each of three nodes, and pods that take half a minute to stop.
func (w *world) withRoomInPieces() {
	for _, node := range []string{"n1", "n2", "n3"} {
		w.plainNodes(node)
		w.deploySingles(Pod(node+"-").Requests("500m", "1Mi"), 5, node)
	}
	w.doom("", fate{stops: 30 * time.Second})
}

func (w *world) launch(pod PodBuilder, replicas int) {
	w.deploy(pod)
	w.scale(pod.API.Name, replicas)
}

func (w *world) expectServing(app string, want int) {
	w.t.Helper()
	var got int
	if w.change(func() { got = w.serving(app) }); got != want {
		w.t.Errorf("at %s %s has %d Ready pods, want %d", w.now(), app, got, want)
	}
}

func TestRoomIsKeptForItsPodThroughAnyCut(t *testing.T) {
	for name, cut := range cuts {
		for _, at := range []time.Duration{time.Second, 1200 * time.Millisecond, 10 * time.Second} {
			t.Run(fmt.Sprint(name, " at ", at), func(t *testing.T) {
				simulate(t, 1, func(w *world) {
					w.withRoomInPieces()
					r := w.runReplicas(under(t, "MakeRoom"), withPins)
					w.launch(Pod("large").Requests("2500m", "1Mi"), 1)
					w.pass(at)
					cut(w, r)
					w.pass(10 * time.Second)
					w.launch(Pod("rival").Requests("1500m", "1Mi").Priority(-1), 2)
					w.pass(2 * time.Minute)

					w.expectServing("large", 1)
					w.expectEvictions(2)
					w.expectTemporaryWrites()
					r.leader.expectLogged(1, "Goal ended", `"outcome"="Met"`)
				})
			})
		}
	}
}

func TestRoomsAreHandedOverInTurnOnceTheSchedulerHasRetried(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("a").Label("gpu", "y"), Node("b").Label("gpu", "y"), Node("c").Label("gpu", "n"))
		w.deploySingles(Pod("on-a").Selects("gpu", "n"), 1, "a")
		w.deploySingles(Pod("on-b").Selects("gpu", "n"), 1, "b")
		w.run(under(t, "MakeRoom"), withPins)
		w.launch(Pod("first").Requests("4", "1Mi").Selects("gpu", "y"), 1)
		w.launch(Pod("second").Requests("4", "1Mi").Selects("gpu", "y"), 1)
		w.pass(time.Minute)

		w.expectServing("first", 1)
		w.expectServing("second", 1)
		var at []time.Duration
		w.change(func() { at = w.handovers })
		if moves := w.expectEvictions(2); len(at) != 2 || at[0] < moves[0].at+time.Second || at[1] < at[0]+200*time.Millisecond {
			t.Errorf("the rooms were handed over at %v, after the moves %v", at, moves)
		}
	})
}

func TestNoFurtherMoveIsMadeForAPodThatIsDeleted(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.withRoomInPieces()
		p := w.run(under(t, "MakeRoom"), withPins, withRate(0.1, 1))
		w.launch(Pod("large").Requests("2500m", "1Mi"), 1)
		w.pass(3 * time.Second)
		w.scale("large", 0)
		w.pass(time.Hour)
		w.expectEvictions(1)
		w.expectTemporaryWrites()
		p.expectLogged(1, "Goal ended", `"outcome"="Dropped"`)
	})
}

func TestAChainLeavesNoPodPending(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("a").Label("gpu", "y").Label("ssd", "y"), Node("b").Label("ssd", "y"), Node("c"))
		w.deploy(Pod("second").Requests("3", "1Mi").Selects("ssd", "y"), "a")
		w.deploy(Pod("first").Requests("2", "1Mi"), "b")
		w.doom("", fate{stops: 30 * time.Second})
		w.run(under(t, "MakeRoom"), withPins)
		w.launch(Pod("model").Requests("4", "1Mi").Selects("gpu", "y"), 1)
		w.pass(2 * time.Minute)

		if moves := w.expectEvictions(2); moves[1].at-moves[0].at < 30*time.Second {
			t.Errorf("the second pod left before the first had gone: %v", moves)
		}
		w.expectLayout(map[string]int{"a": 1, "b": 1, "c": 1})
	})
}

func TestAnEmptiedNodeIsKeptEmptyForAWhile(t *testing.T) {
	for name, cut := range cuts {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.plainNodes("n1", "n2")
				w.deploySingles(Pod("a"), 2, "n1")
				w.deploySingles(Pod("b"), 5, "n2")
				r := w.runReplicas(under(t, "Consolidate: {keepEmptyFor: 15m}"), withPins, withSteering)
				w.pass(time.Minute)
				cut(w, r)
				w.pass(10 * time.Minute)
				w.launch(Pod("new"), 3)
				w.pass(time.Minute)
				w.expectLayout(map[string]int{"n2": 10})
				w.pass(5 * time.Minute)
				w.expectTemporaryWrites()
			})
		})
	}
}

func TestLoadThatComesAndGoesEmptiesNoNodeTwice(t *testing.T) {
	simulate(t, 1, func(w *world) {
		for i := range 6 {
			node := fmt.Sprint("n", i)
			w.plainNodes(node)
			w.deploySingles(Pod(node+"-").Requests("300m", "1Mi"), 4, node)
		}
		w.run(under(t, "Rebalance", "Consolidate", "MakeRoom"), withPins)
		w.launch(Pod("web").Requests("400m", "1Mi"), 0)
		for range 8 {
			w.pass(90 * time.Minute)
			w.scale("web", 20)
			w.pass(80 * time.Minute)
			w.scale("web", 2)
		}
		emptied := map[string]time.Duration{}
		for _, e := range w.evicted() {
			from, consolidates := e.move.Pod.Node, e.move.Strategy == "Consolidate"
			if _, seen := emptied[from]; consolidates && !seen {
				emptied[from] = e.at
			}
			if _, refills := emptied[e.move.To]; refills || consolidates && e.at-emptied[from] > 10*time.Minute {
				t.Errorf("this move undoes or repeats an earlier one: %v", e)
			}
		}
		if len(emptied) < 3 {
			t.Errorf("only %v were ever emptied", emptied)
		}
	})
}

func TestANodeThatCouldNotBeEmptiedIsTriedAgain(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1", "n2")
		w.deploy(Pod("db"), "n1")
		w.setBudget("db", 1)
		w.deploySingles(Pod("app").Annotate(cluster.MarkEnabled, "false"), 5, "n2")
		w.run(under(t, "Consolidate"), withPins)
		w.pass(time.Minute)
		w.expectEvictions(0)

		w.setBudget("db", 0)
		w.pass(time.Minute)
		w.expectLayout(map[string]int{"n2": 6})
	})
}
