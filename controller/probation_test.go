package controller

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

// unavailable counts the replicas that all apps together are short of.
func (w *world) unavailable() (missing int) {
	w.change(func() {
		for name, a := range w.apps {
			missing += a.replicas - w.available(name)
		}
	})
	return missing
}

func TestAReplacementThatCrashesBeforeItIsAvailableEndsTheMoves(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("web"), "n1", "n1", "n1", "n1")
		w.setMinReady("web", 30*time.Second)
		w.setBudget("web", 3)
		w.doom("n2", fate{crashesAfter: 10 * time.Second})
		p := w.run(under(t, taints))
		w.pass(24 * time.Hour)
		w.expectEvictions(1)
		p.expectLogged(1, "Move ended")
		p.expectLogged(1, "Move ended", "Crashed", "was Ready on n2")
	})
}

func TestAPodInACrashLoopDoesNotCountBetweenItsCrashes(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"), Node("n3"))
		w.deploy(Pod("web"), "n1", "n1", "n1", "n1")
		w.doom("", fate{crashesAfter: time.Second})
		w.run(under(t, taints, restarts), withRate(0.2, 1))
		w.pass(24 * time.Hour)
		if left := w.layout()["n1"]; left != 3 || len(w.evicted()) < 3 {
			t.Errorf("%d healthy pods are left, after %v", left, w.evicted())
		}
	})
}

func TestACrashLoopThatNoMoveCausedCountsAgainstTheFloor(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"), Node("n3"))
		w.deploy(Pod("web"), "n3", "n1", "n1")
		w.doom("n3", fate{crashesAfter: 10 * time.Second})
		w.change(func() { w.crash(w.pods["web-1"]) })
		p := w.run(under(t, taints))
		w.pass(time.Hour)
		w.expectEvictions(0)
		p.expectHeld(move.WorkloadBusy)

		w.doom("n3", fate{})
		w.pass(10 * time.Minute)
		w.expectEvictions(2)
	})
}

// badNodeOpens has twenty healthy apps on two nodes, and then a third node on which every pod exits after 3 s.
func badNodeOpens(w *world, options ...option) *process {
	w.plainNodes("n1", "n2")
	w.deploySingles(Pod("a"), 10, "n1")
	w.deploySingles(Pod("b"), 10, "n2")
	w.doom("n3", fate{crashesAfter: 3 * time.Second})
	p := w.run(options...)
	w.plainNodes("n3")
	return p
}

func TestTheFirstCrashStallsItsNode(t *testing.T) {
	simulate(t, 1, func(w *world) {
		p := badNodeOpens(w)
		w.pass(24 * time.Hour)
		const firstCrash = 3*time.Second + startDelay + 3*time.Second + time.Second
		if evictions := w.evicted(); len(evictions) > 7 || evictions[len(evictions)-1].at > firstCrash {
			t.Errorf("pods went on moving after the first crash: %v", evictions)
		}
		if len(p.logged("Warning", "stalled", `"node"="n3"`)) == 0 {
			t.Error("no warning names the node")
		}
	})
}

func TestSteeringTakesBackEveryMoveThatHurt(t *testing.T) {
	simulate(t, 1, func(w *world) {
		badNodeOpens(w, withSteering)
		w.pass(time.Minute)
		if layout, missing := w.layout(), w.unavailable(); layout["n3"] > 0 || missing > 0 || len(w.evicted()) == 0 {
			t.Errorf("the pods lie %v, and %d are not available, after %v", layout, missing, w.evicted())
		}
		w.expectTemporaryWrites()
	})
}

func TestANodeThatHasHadACrashIsTriedAgainWithOnePod(t *testing.T) {
	simulate(t, 1, func(w *world) {
		badNodeOpens(w, withSteering)
		w.pass(50 * time.Minute)
		before := len(w.evicted())
		w.pass(time.Hour)
		w.expectEvictions(before + 2) // there, and back

		w.doom("n3", fate{})
		w.pass(4 * time.Hour)
		w.expectGap(2, "n1", "n2", "n3")
	})
}

func TestAMoveIsTakenBackOnlyOnce(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"), Node("n3"), Node("n4"))
		w.deploy(Pod("web"), "n1")
		w.doom("", fate{crashesAfter: 10 * time.Second})
		w.run(under(t, taints), withSteering)
		w.pass(24 * time.Hour)
		if back := w.expectEvictions(2)[1].move; back.Strategy != move.TakeBack {
			t.Errorf("the second move is %s's", back.Strategy)
		}
	})
}

func TestAPodThatIsReadyBetweenCrashesIsNotTakenBackWhileItsSiblingIsDown(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"), Node("n3"))
		w.deploy(Pod("web"), "n1", "n3")
		w.doom("n2", fate{crashesAfter: 10 * time.Second})
		w.run(under(t, taints), withSteering, withRate(1.0/18, 1)) // the next token comes after its first restart
		w.pass(5 * time.Second)
		w.editPods("web", func(pod PodBuilder) PodBuilder {
			if pod.API.Spec.NodeName == "n3" {
				return pod.Unready()
			}
			return pod
		})
		w.pass(time.Minute)
		if back := w.expectEvictions(2)[1]; back.move.Strategy != move.TakeBack || back.wasServing {
			t.Errorf("the only pod that was serving left: %v", back)
		}
	})
}

func TestCrashesTripTheBreaker(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("old").Taint(retired))
		for i := range 8 {
			name := fmt.Sprint("app", i)
			w.plainNodes(name)
			w.deploy(Pod(name).Selects(corev1.LabelHostname, name), "old")
		}
		w.doom("", fate{crashesAfter: 5 * time.Second})
		p := w.run(under(t, taints), withRate(0.1, 1))
		w.pass(24 * time.Hour)
		w.expectEvictions(3)
		p.expectHeld(move.BreakerOpen)
	})
}

func TestOnlyACrashInProbationCounts(t *testing.T) {
	for name, tc := range map[string]struct {
		old     PodBuilder
		after   time.Duration
		befall  func(*world, PodBuilder)
		crashed int
	}{
		"a restart":                          {Pod("web"), time.Minute, (*world).crash, 1},
		"the loss of Ready":                  {Pod("web"), time.Minute, func(w *world, pod PodBuilder) { w.setPod(pod.Unready()) }, 1},
		"a later restart":                    {Pod("web"), 3 * time.Minute, (*world).crash, 0},
		"a deletion":                         {Pod("web"), time.Minute, (*world).terminate, 0},
		"of a pod that was not Ready before": {Pod("web").Unready(), time.Minute, (*world).crash, 0},
		"with its whole node": {Pod("web"), time.Minute, func(w *world, pod PodBuilder) {
			w.put(Node("n2").DownSince(time.Now()))
			w.setPod(pod.Unready())
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.setNodes(Node("n1").Taint(retired), Node("n2"))
				w.deploy(tc.old, "n1")
				p := w.run(under(t, taints))
				w.pass(tc.after)
				p.expectLogged(1, "Move ended", "Helped")
				w.change(func() { tc.befall(w, w.live("web")[0]) })
				w.pass(time.Hour)
				p.expectLogged(tc.crashed, "Move ended", "Crashed")
			})
		})
	}
}

func TestEachSuccessDoublesWhatANewNodeMayHaveInFlight(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1")
		w.deploySingles(Pod("solo"), 36, "n1")
		w.doom("", fate{mounts: 8 * time.Second})
		w.run(withRate(100, 100))
		w.plainNodes("n2")
		w.pass(4 * time.Second)
		for _, want := range []int{1, 3, 8, 13} {
			w.expectEvictions(want)
			w.pass(10*time.Second + 100*time.Millisecond)
		}
	})
}

func TestACanaryThatIsNeverCreatedDoesNotHoldItsNode(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.refuseCreate = func(app string) bool { return app == "solo0" }
		w.setNodes(Node("n1").Taint(retired))
		w.deploySingles(Pod("solo"), 3, "n1")
		w.run(under(t, taints))
		w.plainNodes("n2")
		w.pass(30 * time.Second)
		w.expectLayout(map[string]int{"n2": 2})
	})
}

func TestANodeThatJoinedJustBeforeTheStartGetsACanaryToo(t *testing.T) {
	simulate(t, 1, func(w *world) {
		joined := Node("n2")
		joined.API.Status.Conditions[0].LastTransitionTime.Time = Now.Add(-2 * time.Minute)
		w.setNodes(Node("n1").Taint(retired), joined)
		w.deploySingles(Pod("solo"), 5, "n1")
		w.run(under(t, taints))
		w.expectEvictions(1)
	})
}

func TestTheCanaryIsThePodThatIsCheapestToLose(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1")
		w.deploySingles(probed(Pod("a-slow"), 90), 10, "n1")
		w.deploy(Pod("m-quick"), "n1")
		w.deploySingles(probed(Pod("z-slow"), 90), 10, "n1")
		w.run(under(t, "Rebalance"))
		w.plainNodes("n2")
		w.pass(4 * time.Second)
		if canary := w.expectEvictions(1)[0].move.Pod.Name; canary != "m-quick-1" {
			t.Errorf("the canary is %s", canary)
		}
	})
}

func TestReplacementsThatLandElsewhereAndFailTripTheBreaker(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.quirks.redirect = func(string) string { return "n1" }
		w.plainNodes("n1", "n2")
		w.deploySingles(Pod("solo"), 20, "n1")
		w.doom("", fate{stuckOn: "ImagePullBackOff"})
		w.setNodes(Node("n1").Annotate(cluster.MarkMove, "true"))
		p := w.run(under(t, taints), withSteering)
		w.pass(24 * time.Hour)
		p.expectLogged(1, "Breaker tripped")
		if missing := w.unavailable(); missing > 5 {
			t.Errorf("%d apps were lost", missing)
		}
	})
}

func TestEveryCleanUpBacksOffWhileReplacementsCrash(t *testing.T) {
	for _, strategy := range []string{
		"PodLifeTime: {maxPodLifeTimeSeconds: 1, states: [CrashLoopBackOff]}", "RemovePodsHavingTooManyRestarts: {podRestartThreshold: 1}",
	} {
		t.Run(strategy, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.plainNodes("n1")
				w.deploy(Pod("web"), "n1")
				w.doom("", fate{crashesAfter: time.Second})
				w.change(func() { w.crash(w.pods["web-1"]) })
				w.run(under(t, strategy))
				w.pass(time.Hour)
				evictions := w.evicted()
				if len(evictions) < 4 || len(evictions) > 7 {
					t.Fatalf("want about six evictions, at doubling gaps: %v", evictions)
				}
				for i := 1; i < len(evictions); i++ {
					if gap := evictions[i].at - evictions[i-1].at; gap < time.Minute<<(i-1) {
						t.Errorf("eviction %d came after %s", i+1, gap)
					}
				}
			})
		})
	}
}

func TestAReplacementThatIsStuckOnAnErrorIsOverdueAtOnce(t *testing.T) {
	for _, reason := range []string{"ErrImageNeverPull", "RunContainerError", "CreateContainerConfigError", "InvalidImageName"} {
		t.Run(reason, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.setNodes(Node("n1").Taint(retired), Node("n2"))
				w.deploy(Pod("web"), "n1")
				w.doom("n2", fate{stuckOn: reason})
				p := w.run()
				w.pass(startDelay + 100*time.Millisecond)
				p.expectLogged(1, "overdue", reason, "n2")
			})
		})
	}
}

func TestAResumeFreesAStalledNode(t *testing.T) {
	simulate(t, 1, func(w *world) {
		p := badNodeOpens(w)
		w.pass(time.Minute)
		w.doom("n3", fate{})
		w.deploySingles(Pod("c"), 15, "n1")
		w.pass(time.Minute)
		before := len(w.evicted())
		if !p.holdsFor(move.NodeStalled) && !p.holdsFor(move.BreakerOpen) {
			t.Errorf("nothing is held for the crashes: %v", p.held())
		}
		p.writePause(state.Pause{ResumedAt: time.Now()})
		w.pass(time.Minute)
		if len(w.evicted()) == before {
			t.Errorf("nothing moved: %v", p.held())
		}
	})
}
