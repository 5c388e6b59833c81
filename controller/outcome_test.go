package controller

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/controller/evictor"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/triggers"
)

func expectGrowingGaps(t *testing.T, evictions []eviction) {
	t.Helper()
	if len(evictions) < 4 {
		t.Fatalf("there were only %d attempts", len(evictions))
	}
	for i, backoff := 1, time.Minute; i < len(evictions); i, backoff = i+1, 2*backoff {
		if gap := evictions[i].at - evictions[i-1].at; gap < backoff || gap > backoff+5*time.Second {
			t.Errorf("attempt %d came after %s, want a back-off of %s", i+1, gap, backoff)
		}
	}
}

func TestAReplacementThatCrashesTooBacksOff(t *testing.T) {
	for name, crash := range map[string]func(PodBuilder) PodBuilder{
		"never Ready": func(pod PodBuilder) PodBuilder {
			return pod.Phase(corev1.PodRunning).Waiting("CrashLoopBackOff").Restarts(5)
		},
		"Ready between crashes": func(pod PodBuilder) PodBuilder { return ready(pod).Restarts(5) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.quirks.start = func(pod PodBuilder) (PodBuilder, bool) { return crash(pod), true }
				w.plainNodes("n1")
				w.deploy(crash(Pod("web")), "n1")
				p := w.run(under(t, restarts))
				w.pass(time.Hour)
				expectGrowingGaps(t, w.evicted())
				p.expectHeld(move.BackingOff)
			})
		})
	}
}

func TestCrashingReplicasGoOneAtATime(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1")
		w.deploy(Pod("web"), "n1", "n1", "n1")
		w.editPods("web", func(pod PodBuilder) PodBuilder { return pod.Unready().Restarts(5) })
		w.run(under(t, restarts))
		w.pass(time.Minute)
		for i, e := range w.expectEvictions(3) {
			if e.serving != i {
				t.Errorf("eviction %d came with %d replacements Ready", i+1, e.serving)
			}
		}
	})
}

func TestPodsThatComeBackBackOffAcrossRestarts(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.redirect = func(string) string { return "n1" }
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("web"), "n1")
		store := newMemoryStore()
		for range 6 {
			p := w.run(withStore(store))
			w.pass(10 * time.Minute)
			p.expectHeld(move.BackingOff)
			p.stop()
		}
		expectGrowingGaps(t, w.evicted())
	})
}

func TestANodeWhosePodsAllComeBackIsLeftAlone(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.redirect = func(string) string { return "n1" }
		w.plainNodes("n1", "n2")
		w.deploySingles(Pod("solo"), 30, "n1")
		p := w.run()
		w.pass(55 * time.Second)
		w.expectEvictions(5)
		p.expectHeld(move.BackingOff)
	})
}

func TestNoMoreReplicasGoWhileOneIsNotReady(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.start = func(pod PodBuilder) (PodBuilder, bool) { return pod, true }
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("web"), "n1", "n1", "n1")
		p := w.run()
		w.pass(24 * time.Hour)
		w.expectEvictions(1)
		p.expectLogged(1, "Move ended", "NeverReady")

		w.change(func() { w.quirks.start = nil })
		w.editPods("web", ready)
		w.pass(time.Minute)
		w.expectLayout(map[string]int{"n2": 3})
	})
}

func TestANodeThatStartsNoPodsCostsOnlyItsCanary(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.start = func(pod PodBuilder) (PodBuilder, bool) { return pod, pod.API.Spec.NodeName == "n2" }
		powerCut(w, Pod("solo"))
		p := w.run()
		w.plainNodes("n2")
		w.pass(8 * time.Second)
		w.plainNodes("n3")
		w.pass(24 * time.Hour)
		if lost := w.layout()["n2"]; lost != 1 {
			t.Errorf("%d pods were lost to n2, want 1", lost)
		}
		p.expectLogged(1, "no more pods will be moved to its node", "n2")
	})
}

func TestTheBreakerKeepsReadyPodsUntilItCloses(t *testing.T) {
	for name, closeBreaker := range map[string]func(*world, *process){
		"because they recover":  func(w *world, _ *process) { w.change(func() { w.quirks.refuseCreate = nil }) },
		"because of the resume": func(_ *world, p *process) { p.writePause(state.Pause{ResumedAt: time.Now()}) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.quirks.refuseCreate = func(string) bool { return true }
				w.setNodes(Node("n1").Taint(retired), Node("n2"))
				w.deploySingles(Pod("solo"), 10, "n1")
				store := newMemoryStore()
				p := w.run(withStore(store))
				w.pass(time.Hour)
				p.expectLogged(1, "Breaker tripped")
				p.stop()
				p = w.run(withStore(store))
				w.pass(time.Hour)
				w.expectEvictions(5)
				p.expectHeld(move.BreakerOpen)

				closeBreaker(w, p)
				w.pass(2 * time.Minute)
				w.expectEvictions(10)
			})
		})
	}
}

func TestABudgetHoldsWithoutACallAndWakesAtOnce(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("web"), "n1", "n2")
		w.setBudget("web", 2)
		p := w.run()
		w.pass(time.Hour)
		p.expectLogged(1, "Holding pod", "DisruptionBudget")

		w.setBudget("web", 1)
		w.pass(triggers.MergeTime)
		w.expectEvictions(1)
		if w.calls != 1 {
			t.Errorf("the API was called %d times, want once", w.calls)
		}
	})
}

func TestARefusalIsRetriedOnBackoff(t *testing.T) {
	for _, verdict := range []evictor.Verdict{evictor.Refused, evictor.Unknown} {
		t.Run(string(verdict), func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.quirks.answer = func(*move.Move) (evictor.Answer, bool) {
					return evictor.Answer{Verdict: verdict, Hold: move.Holdf(move.EvictionRefused, 0, "no")}, w.now() < 10*time.Minute
				}
				w.setNodes(Node("n1").Taint(retired), Node("n2"))
				w.deploy(Pod("web"), "n1")
				p := w.run()
				w.pass(9 * time.Minute)
				p.expectHeld(move.EvictionRefused)
				w.pass(12 * time.Minute)
				w.expectEvictions(1)
				if w.calls > 11 {
					t.Errorf("the API was called %d times", w.calls)
				}
			})
		})
	}
}

func TestEvictionsInTheBackgroundCountAsInFlight(t *testing.T) {
	simulate(t, 1, func(w *world) {
		var asked []time.Duration
		w.quirks.answer = func(m *move.Move) (evictor.Answer, bool) {
			asked = append(asked, w.now())
			w.after(4*time.Minute, func() { w.terminate(w.pods[m.Pod.Name]) })
			return evictor.Answer{Verdict: evictor.Background}, true
		}
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploySingles(Pod("vm"), 4, "n1")
		w.run(under(t, taints, "maxNoOfPodsToEvictPerNode: 2"))
		w.pass(time.Hour)
		w.expectLayout(map[string]int{"n2": 4})
		if len(asked) != 4 || asked[2] < 4*time.Minute {
			t.Errorf("evictions were asked for at %v, want two, and two more once those had gone", asked)
		}
	})
}

func TestAMoveWhoseWorkloadIsScaledAwayIsCancelled(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("web"), "n1")
		p := w.run()
		w.scale("web", 0)
		w.pass(time.Second)
		p.expectLogged(1, "Move ended", "Cancelled")
	})
}

func TestTheNextProcessPicksUpAMoveInFlight(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("web"), "n1", "n1")
		store := newMemoryStore()
		first := w.run(withStore(store))
		w.pass(time.Second)
		first.stop()
		second := w.run(withStore(store))
		w.expectEvictions(1)
		w.pass(time.Minute)
		second.expectLogged(2, "Move ended", "Helped")
	})
}

func TestAPauseHoldsUntilTheResume(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1", "n2")
		w.deploy(Pod("web"), "n1")
		p := w.run()
		p.writePause(state.Pause{Paused: true})
		w.setNodes(Node("n1").Taint(retired))
		w.pass(time.Hour)
		w.expectEvictions(0)
		p.expectHeld(move.Paused)

		p.writePause(state.Pause{ResumedAt: time.Now()})
		w.pass(0)
		w.expectEvictions(1)
	})
}

func TestAHoldEndsWithItsCause(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("web").Annotate(cluster.MarkEnabled, "false"), "n1")
		p := w.run()
		p.expectHeld(move.Protected)
		w.plainNodes("n1")
		w.pass(time.Minute)
		if held := p.held(); len(held) > 0 {
			t.Errorf("still held: %v", held)
		}
	})
}

func TestADryRunReportsEachMoveOnceAndWritesNothing(t *testing.T) {
	for name, dry := range map[string]func(*world, *Options){
		"by the flag":       func(_ *world, o *Options) { o.DryRun = true },
		"by the annotation": func(w *world, _ *Options) { w.add(NamespaceWith(Namespace, cluster.MarkEnabled, "dry-run")) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.plainNodes("n1", "n2")
				w.deploySingles(Pod("solo"), 30, "n1")
				p := w.run(func(o *Options) { dry(w, o) })
				w.add(Pod("late").Requests("1m", "1Mi").Replicas("n2"))
				w.pass(time.Hour)
				p.expectLogged(14, "Would move pod")
				if w.calls > 0 || p.options.DryRun && p.store.saves > 0 {
					t.Errorf("there were %d evictions and %d saves", w.calls, p.store.saves)
				}
			})
		})
	}
}

func TestOnceEndsWhenTheLastReplacementIsReady(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("web"), "n1", "n1", "n1")
		w.deploy(Pod("huge").Requests("5", ""), "n1")
		p := w.run(under(t, taints, "PodLifeTime: {maxPodLifeTimeSeconds: 1, labelSelector: {matchLabels: {app: web}}}"), func(o *Options) { o.Once = true })
		<-p.led
		summary := p.Summary()
		if w.expectEvictions(3); w.serving("web") != 3 || !summary.Finished || summary.Ended[move.Helped] != 3 ||
			!slices.ContainsFunc(summary.Held, func(h move.Held) bool { return h.Reason == move.NoRoom }) {
			t.Errorf("at %s, with %d Ready, the summary is %+v", w.now(), w.serving("web"), summary)
		}
	})
}

func TestOnceWaitsOutABriefRefusal(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.answer = func(*move.Move) (evictor.Answer, bool) {
			return evictor.Answer{Verdict: evictor.Refused, Hold: move.Holdf(move.EvictionRefused, 0, "too many requests")}, w.calls <= 2
		}
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("web"), "n1")
		<-w.run(func(o *Options) { o.Once = true }).led
		w.expectLayout(map[string]int{"n2": 1})
	})
}

func TestOnceWaitsForABudgetToCatchUp(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.start = func(pod PodBuilder) (PodBuilder, bool) {
			w.apps["web"].minAvailable = 2
			w.after(time.Second, func() { w.apps["web"].minAvailable = 1 })
			return ready(pod), true
		}
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("web"), "n1", "n1")
		w.setBudget("web", 1)
		<-w.run(func(o *Options) { o.Once = true }).led
		w.expectLayout(map[string]int{"n2": 2})
	})
}

func TestARestartBringsNoSecondBurst(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploySingles(Pod("solo"), 8, "n1")
		store := newMemoryStore()
		for range 3 {
			w.run(withStore(store), withRate(0.1, 1)).stop()
			w.pass(3 * time.Second)
		}
		w.expectEvictions(1)
	})
}

func TestReplacementsOfBrokenPodsDoNotKeepOthersWaiting(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.start = func(pod PodBuilder) (PodBuilder, bool) { return pod.Waiting("ImagePullBackOff"), true }
		w.plainNodes("n1")
		w.deploySingles(Pod("solo").Unready().Restarts(5), 7, "n1")
		w.run(under(t, restarts))
		w.pass(time.Minute)
		w.expectEvictions(7)
	})
}

func TestANodeThatIsLabelledIntoThePolicyIsLookedAt(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1")
		w.deploy(Pod("web").Restarts(5), "n1")
		w.run(under(t, restarts, "nodeSelector: pool=a"))
		w.pass(time.Minute)
		w.expectEvictions(0)
		w.setNodes(Node("n1").Label("pool", "a"))
		w.pass(time.Second)
		w.expectEvictions(1)
	})
}

func TestALandingThatIsNoBetterDidNotHelp(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.redirect = func(string) string { return "n2" }
		w.plainNodes("n1", "n2", "n3")
		w.deploy(Pod("web"), "n1", "n1", "n1", "n2", "n2")
		p := w.run(under(t, "RemoveDuplicates"))
		w.pass(30 * time.Second)
		p.expectLogged(1, "Move ended", "DidNotHelp")
		p.expectHeld(move.BackingOff)
	})
}

func TestASlowEvacuationKeepsItsPlaceAndDoesNotFail(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.answer = func(m *move.Move) (evictor.Answer, bool) {
			w.after(20*time.Minute, func() { w.terminate(w.pods[m.Pod.Name]) })
			return evictor.Answer{Verdict: evictor.Background}, true
		}
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploySingles(Pod("vm"), 4, "n1")
		store := newMemoryStore()
		for range 2 {
			p := w.run(under(t, taints, "maxNoOfPodsToEvictPerNode: 2"), withStore(store))
			w.pass(9 * time.Minute)
			p.stop()
		}
		if w.calls != 2 {
			t.Errorf("%d evictions were asked for, want 2", w.calls)
		}
		p := w.run(under(t, taints, "maxNoOfPodsToEvictPerNode: 2"), withStore(store))
		w.pass(time.Hour)
		p.expectLogged(4, "Move ended", "Helped")
	})
}

func TestAResumeForgivesMovesThatAreStillInFlight(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.start = func(pod PodBuilder) (PodBuilder, bool) { return pod, true }
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploySingles(Pod("solo"), 3, "n1")
		p := w.run()
		w.pass(2 * time.Minute)
		p.writePause(state.Pause{ResumedAt: time.Now()})
		w.change(func() { w.quirks.start = nil })
		w.deploy(Pod("late"), "n1")
		w.pass(time.Second)
		w.expectEvictions(4)
		w.pass(time.Hour)
		p.expectLogged(1, "Breaker tripped")
	})
}

func TestAnAppThatGoesOnCrashingDoesNotStallItsNode(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.start = func(pod PodBuilder) (PodBuilder, bool) {
			return pod.Phase(corev1.PodRunning).Waiting("CrashLoopBackOff").Restarts(1), true
		}
		w.plainNodes("n1")
		w.deploySingles(Pod("solo").Restarts(5), 7, "n1")
		p := w.run(under(t, restarts))
		w.pass(time.Minute)
		w.expectEvictions(7)
		p.expectLogged(0, "Breaker tripped")
	})
}

func TestFailuresWhileReseatWasAwayStillCount(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.start = func(pod PodBuilder) (PodBuilder, bool) { return pod, true }
		w.plainNodes("n1", "n2")
		w.deploySingles(Pod("solo"), 30, "n1")
		store := newMemoryStore()
		w.run(withStore(store)).stop()
		w.pass(10 * time.Minute)
		w.run(withStore(store))
		w.pass(time.Hour)
		w.expectEvictions(5)
	})
}

func TestNothingMovesOnceThePauseCanNoLongerBeRead(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1", "n2")
		w.deploy(Pod("web"), "n1")
		p := w.run()
		p.writePause(state.Pause{Unreadable: state.ErrForbidden})
		w.setNodes(Node("n1").Taint(retired))
		w.pass(time.Hour)
		w.expectEvictions(0)
		p.expectHeld(move.StateForbidden)
		p.expectLogged(1, "Warning", "can't read whether it is paused")

		p.writePause(state.Pause{})
		w.pass(0)
		w.expectEvictions(1)
	})
}
