package controller

import (
	"io"
	"slices"
	"testing"
	"time"

	"reseat.dev/reseat/controller/evictor"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

// surging has one replica that asks for a surge, on a tainted node.
func surging(w *world) {
	w.setNodes(Node("n1").Taint(retired), Node("n2"))
	w.deploy(Pod("web").Annotate(cluster.MarkSurge, "true"), "n1")
}

func (w *world) expectTemporaryWrites(want ...string) {
	w.t.Helper()
	if got := w.temporaryWrites(); !slices.Equal(got, want) {
		w.t.Errorf("at %s there are temporary writes on %v, want %v", w.now(), got, want)
	}
}

func TestASurgeEvictsOnlyOnceItsReplacementIsReady(t *testing.T) {
	simulate(t, 1, func(w *world) {
		surging(w)
		w.setBudget("web", 1)
		p := w.run(withSurge)
		w.pass(startDelay)
		w.expectEvictions(0)
		w.expectTemporaryWrites("web-1")

		w.pass(time.Minute)
		if e := w.expectEvictions(1)[0]; e.serving != 1 {
			t.Errorf("the eviction left %d pods Ready", e.serving)
		}
		w.expectLayout(map[string]int{"n2": 1})
		p.expectLogged(1, "Move ended", "Helped")
	})
}

func TestASurgeThatCannotFinishPutsItsPodBack(t *testing.T) {
	for name, tc := range map[string]struct {
		disrupt func(*world, *process)
		outcome move.Outcome
	}{
		"the replacement never turns Ready": {func(w *world, _ *process) {
			w.change(func() { w.quirks.start = func(pod PodBuilder) (PodBuilder, bool) { return pod, true } })
		}, move.NeverReady},
		"the eviction is always refused": {func(w *world, _ *process) {
			w.change(func() {
				w.quirks.answer = func(*move.Move) (evictor.Answer, bool) {
					return evictor.Answer{Verdict: evictor.Refused, Hold: move.Holdf(move.EvictionRefused, 0, "no")}, true
				}
			})
		}, move.DidNotHelp},
		"reseat is paused":        {func(_ *world, p *process) { p.writePause(state.Pause{Paused: true}) }, move.Cancelled},
		"the namespace opts out":  {func(w *world, _ *process) { w.add(NamespaceWith(Namespace)) }, move.Cancelled},
		"the workload is removed": {func(w *world, _ *process) { w.scale("web", 0) }, move.Cancelled},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				surging(w)
				p := w.run(withSurge)
				w.pass(time.Second)
				tc.disrupt(w, p)
				w.pass(5*time.Minute + 30*time.Second)
				w.expectEvictions(0)
				w.expectTemporaryWrites()
				p.expectLogged(1, "Move ended", string(tc.outcome))
			})
		})
	}
}

func TestASurgesRefusedEvictionIsTriedAgain(t *testing.T) {
	for _, verdict := range []evictor.Verdict{evictor.Refused, evictor.Unknown} {
		t.Run(string(verdict), func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.quirks.answer = func(*move.Move) (evictor.Answer, bool) {
					return evictor.Answer{Verdict: verdict, Hold: move.Holdf(move.EvictionRefused, 0, "no")}, w.calls <= 2
				}
				surging(w)
				p := w.run(withSurge)
				w.pass(time.Minute)
				w.expectEvictions(1)
				p.expectLogged(1, "Released pod")
				p.expectLogged(1, "Move ended", "Helped")
			})
		})
	}
}

func TestASurgeIsJudgedEvenIfSomeoneElseDeletesItsPod(t *testing.T) {
	simulate(t, 1, func(w *world) {
		surging(w)
		p := w.run(withSurge)
		w.pass(time.Second)
		w.change(func() { w.terminate(w.pods["web-1"]) })
		w.pass(time.Minute)
		w.expectEvictions(0)
		p.expectLogged(1, "Move ended", "Helped")
	})
}

// returning has a pod that asks to move, and that the scheduler would send back.
func returning(w *world) {
	w.plainNodes("n1", "n2")
	w.deploy(Pod("ballast").Requests("2", "4Gi"), "n2")
	w.deploy(Pod("web"), "n1")
	w.editPods("web", func(pod PodBuilder) PodBuilder { return pod.Annotate(cluster.MarkMove, "true") })
}

func TestASteeredMoveTaintsFirstAndLiftsTheTaintAfter(t *testing.T) {
	simulate(t, 1, func(w *world) {
		returning(w)
		w.run(under(t, taints), withSteering)
		w.expectTemporaryWrites("n1")
		w.expectEvictions(0)
		w.pass(10 * time.Second)
		w.expectLayout(map[string]int{"n2": 2})
		w.expectTemporaryWrites()
	})
}

func TestATemporaryWriteIsUndoneHoweverItsProcessEnds(t *testing.T) {
	for kind, cluster := range map[string]func(*world){"a release": surging, "a taint": returning} {
		for name, end := range map[string]func(*process){"stopped": func(p *process) { p.stop() }, "killed": (*process).kill} {
			t.Run(kind+", "+name, func(t *testing.T) {
				simulate(t, 1, func(w *world) {
					cluster(w)
					store := newMemoryStore()
					first := w.run(under(t, taints), withStore(store), withSurge, withSteering)
					w.pass(100 * time.Millisecond)
					if end(first); len(w.temporaryWrites()) != map[string]int{"killed": 1}[name] {
						t.Errorf("it left %v", w.temporaryWrites())
					}
					first.writePause(state.Pause{Paused: true})
					w.run(under(t, taints), withStore(store), withSurge, withSteering)
					w.pass(time.Second)
					w.expectTemporaryWrites()
					w.expectEvictions(0)
				})
			})
		}
	}
}

func TestARefusedWriteHoldsThePodAndARefusedUndoIsRepeated(t *testing.T) {
	for reason, cluster := range map[move.Reason]func(*world){move.CannotSurge: surging, move.CannotSteer: returning} {
		t.Run(string(reason), func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				cluster(w)
				w.quirks.refuseWrite = func(write *move.Write) bool {
					return w.now() < time.Minute || write.Action.Undoes() && w.now() < time.Hour
				}
				p := w.run(under(t, taints), withSurge, withSteering)
				w.pass(50 * time.Second)
				w.expectEvictions(0)
				p.expectHeld(reason)
				w.pass(time.Hour)
				w.expectEvictions(1)
				w.expectTemporaryWrites()
			})
		})
	}
}

func TestUndoingWaitsForNeitherTheStateNorTheWatches(t *testing.T) {
	forbidden := state.Pause{Unreadable: state.ErrForbidden}
	for name, tc := range map[string]struct {
		disrupt func(*process)
		within  time.Duration
	}{
		"the state may no longer be read": {func(p *process) { p.writePause(forbidden) }, time.Second},
		"the state does not answer":       {func(p *process) { p.writePause(state.Pause{Unreadable: io.EOF}) }, 6 * time.Minute},
		"a watch stays broken":            {func(p *process) { p.breakWatches(time.Hour) }, 6 * time.Minute},
		"reseat is paused meanwhile":      {func(p *process) { p.breakWatches(time.Hour); p.writePause(state.Pause{Paused: true}) }, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				surging(w)
				p := w.run(withSurge)
				w.pass(time.Second)
				tc.disrupt(p)
				w.pass(tc.within)
				w.expectEvictions(0)
				w.expectTemporaryWrites()
			})
		})
	}
}
