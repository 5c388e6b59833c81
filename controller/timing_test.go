package controller

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/triggers"
	"reseat.dev/reseat/watchers"
)

const (
	taints   = "RemovePodsViolatingNodeTaints"
	restarts = "RemovePodsHavingTooManyRestarts: {podRestartThreshold: 5}"
	retired  = "retired:NoSchedule"
)

// powerCut leaves thirty pods on n1, with n2 and n3 down.
func powerCut(w *world, pod PodBuilder) {
	w.setNodes(Node("n1"), Node("n2").DownSince(Now), Node("n3").DownSince(Now))
	w.deploySingles(pod, 24, "n1")
	w.deploy(pod.Copy("web").Of("web"), "n1", "n1", "n1")
	w.deploy(pod.Copy("api").Of("api"), "n1", "n1", "n1")
}

func (w *world) expectNoPodMovedTwice() {
	w.t.Helper()
	for _, e := range w.evicted() {
		if !e.move.Pod.Created.Before(Now) {
			w.t.Errorf("%s was itself a replacement", e.move.Pod.Name)
		}
	}
}

func (w *world) expectGap(most int, nodes ...string) {
	w.t.Helper()
	layout := w.layout()
	var counts []int
	for _, node := range nodes {
		counts = append(counts, layout[node])
	}
	if slices.Max(counts)-slices.Min(counts) > most {
		w.t.Errorf("at %s the pods lie %v, want a gap of at most %d", w.now(), layout, most)
	}
}

func TestAPowerCutIsAnsweredInSeconds(t *testing.T) {
	for name, pod := range map[string]PodBuilder{"with requests": Pod("solo"), "without": Pod("solo").Requests("", "")} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				powerCut(w, pod)
				w.run()
				w.plainNodes("n2")
				w.pass(8 * time.Second)
				w.plainNodes("n3")
				w.pass(30 * time.Second)

				w.expectGap(2, "n1", "n2", "n3")
				w.expectNoPodMovedTwice()
				if first := w.evicted()[0].at; first != 3*time.Second {
					t.Errorf("the first eviction came after %s, want the settle time", first)
				}
			})
		})
	}
}

func TestANodeThatIsStillDownKeepsItsShare(t *testing.T) {
	for name, tc := range map[string]struct {
		third []string
		want  []string
	}{
		"and comes back": {[]string{"n3"}, []string{"n1", "n2", "n3"}},
		"and stays down": {nil, []string{"n1", "n2"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				powerCut(w, Pod("solo"))
				p := w.run()
				w.plainNodes("n2")
				w.pass(9 * time.Minute)
				w.expectLayout(map[string]int{"n1": 20, "n2": 10})
				p.expectHeld(move.NodeExpected)

				w.plainNodes(tc.third...)
				w.pass(2 * time.Minute)
				w.expectGap(2, tc.want...)
				w.expectNoPodMovedTwice()
			})
		})
	}
}

func TestRequiredMovesStartWithinTheMergeTime(t *testing.T) {
	for name, tc := range map[string]struct {
		pod     PodBuilder
		disrupt func(*world)
	}{
		"a taint":      {Pod("web"), func(w *world) { w.setNodes(Node("n1").Label("disk", "ssd").Taint(retired)) }},
		"a lost label": {Pod("web").Selects("disk", "ssd"), func(w *world) { w.plainNodes("n1") }},
		"a restart":    {Pod("web"), func(w *world) { w.editPods("web", func(pod PodBuilder) PodBuilder { return pod.Restarts(100) }) }},
		"a neighbour":  {Pod("web").Avoids("noisy", corev1.LabelHostname), func(w *world) { w.deploy(Pod("noisy"), "n1") }},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.setNodes(Node("n1").Label("disk", "ssd"), Node("n2").Label("disk", "ssd"))
				w.deploy(tc.pod, "n1")
				w.run()
				w.expectEvictions(0)
				tc.disrupt(w)
				w.pass(triggers.MergeTime)
				w.expectEvictions(1)
			})
		})
	}
}

func TestANamespaceThatOptsInLaterIsActedOn(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.add(NamespaceWith(Namespace))
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("web"), "n1")
		p := w.run()
		w.pass(time.Hour)
		w.expectEvictions(0)
		p.expectLogged(1, "No namespace has opted in", OptInCommand)

		w.add(NamespaceWith(Namespace, cluster.MarkEnabled, "true"))
		w.pass(triggers.MergeTime)
		w.expectEvictions(1)
	})
}

func expectThrottled(t *testing.T, evictions []eviction, qps float64, burst int) {
	t.Helper()
	for i, first := range evictions {
		for j, last := range evictions[i:] {
			if stretch := last.at - first.at; float64(j+1) > float64(burst)+qps*stretch.Seconds()+1e-6 {
				t.Fatalf("%d evictions within %s, from %s on", j+1, stretch, first.at)
			}
		}
	}
}

func TestTheThrottleIsKeptAndUsedInFull(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"), Node("n3"))
		w.deploySingles(Pod("solo"), 20, "n1")
		w.run(under(t, taints), withRate(1, 2))
		w.pass(18*time.Second + time.Millisecond)
		expectThrottled(t, w.expectEvictions(20), 1, 2)
	})
}

func TestTheRunsOfADrainGrowWithItsMovesAndNotWithTheirSquare(t *testing.T) {
	const pods = 80
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Size("64", "128Gi").Taint(retired), Node("n2").Size("64", "128Gi"))
		w.deploySingles(Pod("solo"), pods, "n1")
		p := w.run(under(t, taints), withRate(1000, 1000))
		w.pass(5 * time.Minute)
		w.expectEvictions(pods)
		if runs := len(p.logged(`"Ran"`)); runs > 5*pods {
			t.Errorf("%d moves took %d runs", pods, runs)
		}
	})
}

func TestWorkloadsTakeTurnsAndUrgentOnesGoFirst(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Size("64", "128Gi").Taint(retired), Node("n2").Size("64", "128Gi"))
		for _, name := range []string{"big", "other"} {
			w.deploy(Pod(name), slices.Repeat([]string{"n1"}, 40)...)
		}
		w.deploy(Pod("crashing"), "n2")
		w.run(under(t, taints, restarts), withRate(0.1, 1))
		w.pass(35 * time.Second)
		w.editPods("crashing", func(pod PodBuilder) PodBuilder { return pod.Restarts(5) })
		w.pass(10 * time.Second)

		var order []string
		for _, e := range w.evicted() {
			order = append(order, e.move.Pod.Labels["app"])
		}
		if len(order) != 5 || order[4] != "crashing" || len(slices.Compact(slices.Clone(order[1:]))) != 4 {
			t.Errorf("the order was %v, want the two in turn and then the crashing pod", order)
		}
	})
}

func TestAPodIsEvictedAtTheMomentItGrowsTooOld(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1")
		w.deploy(Pod("demo").Created(Now), "n1", "n1", "n1")
		w.deploy(Pod("other"), "n1")
		p := w.run(under(t, "PodLifeTime: {maxPodLifeTimeSeconds: 300, labelSelector: {matchLabels: {app: demo}}}"))
		w.pass(300 * time.Second)
		w.expectEvictions(0)
		p.expectLogged(2, `"Ran"`) // the first pass of PodLifeTime, and of Requested

		w.pass(time.Second)
		w.expectEvictions(1)
		w.pass(time.Minute)
		for _, e := range w.expectEvictions(3) {
			if e.serving < 2 {
				t.Errorf("%s left %d replicas Ready", e.move.Pod.Name, e.serving)
			}
		}
		w.pass(5 * time.Minute)
		w.expectEvictions(6)
	})
}

func TestNodesThatJoinTogetherAreOneRunAndNoiseIsNone(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n0")
		w.deploy(Pod("web"), "n0")
		p := w.run(under(t, "Rebalance"))
		for i := range 50 {
			w.plainNodes(fmt.Sprint("new", i))
			w.pass(100 * time.Millisecond)
		}
		w.pass(time.Minute)
		p.expectLogged(3, `"Ran"`) // the first pass of Rebalance and of Requested, then the nodes

		for range 10 {
			w.plainNodes("n0", "new1")
			w.editPods("web", func(pod PodBuilder) PodBuilder { return pod.Annotate("seen", w.now().String()) })
			w.pass(time.Hour)
		}
		p.expectLogged(3, `"Ran"`)
	})
}

func TestTaintsInARowRunALoadStrategyAtMostOnceASecond(t *testing.T) {
	simulate(t, 1, func(w *world) {
		const taints = 20
		for i := range taints + 1 {
			w.plainNodes(fmt.Sprint("n", i))
		}
		p := w.run(under(t, "Rebalance"))
		w.pass(time.Minute)
		const ran = `"Ran" "strategy"="Rebalance"`
		p.expectLogged(1, ran)

		// Each comes too late to be merged with the last.
		for i := range taints {
			w.setNodes(Node(fmt.Sprint("n", i)).Taint(retired))
			w.pass(300 * time.Millisecond)
		}
		w.pass(30 * time.Second)
		if runs := len(p.logged(ran)) - 1; runs < 1 || runs > 7 {
			t.Errorf("%d runs for six seconds of taints, want at least one, and at most one a second", runs)
		}
	})
}

func TestOptionalMovesWaitForANewNodesDaemons(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1")
		w.deploySingles(Pod("solo"), 30, "n1")
		w.run()
		storage := Pod("storage").OwnedBy(cluster.KindDaemonSet, "storage").On("n2")
		w.plainNodes("n2")
		w.add(storage.Unready())
		w.pass(4 * time.Minute)
		w.expectEvictions(0)

		w.add(ready(storage))
		w.pass(0)
		w.expectEvictions(1) // the canary
	})
}

func TestNothingIsDecidedWhileTheWatchesAreBroken(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1", "n2")
		w.deploy(Pod("web"), "n1")
		p := w.run()
		p.updates <- watchers.Health(false)
		w.setNodes(Node("n1").Taint(retired))
		w.pass(time.Hour)
		w.expectEvictions(0)

		p.updates <- watchers.Health(true)
		w.pass(0)
		w.expectEvictions(1)
	})
}

func TestManyNodesTaintedTogetherHoldEverythingForAMinute(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1", "n2", "n3", "n4")
		w.deploy(Pod("web"), "n1")
		p := w.run()
		w.setNodes(Node("n1").Taint(retired), Node("n2").Taint(retired), Node("n3").Taint(retired))
		w.pass(59 * time.Second)
		w.expectEvictions(0)
		p.expectHeld(move.ClusterUnsettled)
		w.pass(time.Second)
		w.expectEvictions(1)
	})
}

func TestAWindowOpensOnTime(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.add(NamespaceWith(Namespace, cluster.MarkEnabled, "true", cluster.MarkWindows, "01:00-05:00"))
		w.plainNodes("n1", "n2")
		w.deploy(Pod("web"), "n1", "n1")
		p := w.run()
		w.pass(time.Hour - time.Second)
		w.expectEvictions(0)
		p.expectHeld(move.OutsideWindow)
		w.pass(time.Second)
		w.expectEvictions(1)
	})
}

func TestLateNodesKeepTheirShareHoweverLongThePowerWasOut(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1", "n2")
		w.add(Objects{&cluster.ExpiredLease{Node: "n3", Renewed: Now.Add(-time.Hour), Found: Now}})
		w.setNodes(Node("n3").DownSince(Now))
		w.deploySingles(Pod("solo"), 30, "n1")
		w.run()
		w.pass(5 * time.Minute)
		w.expectLayout(map[string]int{"n1": 20, "n2": 10})
	})
}

func TestLargeReplicasAreNotPutWhereTheyWouldMoveAgain(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1"), Node("n2"), Node("n3").DownSince(Now))
		w.deploySingles(Pod("solo"), 24, "n1")
		w.deploy(Pod("web").Requests("300m", "600Mi"), "n1", "n1", "n1")
		w.run(withRate(0.1, 1))
		w.pass(5 * time.Minute)
		w.plainNodes("n3")
		w.pass(time.Hour)
		w.expectNoPodMovedTwice()
	})
}

func TestAConflictWithADownNodesShareRunsOut(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint("tired:PreferNoSchedule"), Node("n2"), Node("n3").DownSince(time.Now()))
		w.deploy(Pod("web"), "n1", "n1", "n2")
		w.run(under(t, "RemovePodsViolatingNodeTaints: {includePreferNoSchedule: true}", "RemoveDuplicates"))
		w.pass(time.Minute)
		w.expectEvictions(0)
		w.pass(time.Hour)
		w.expectLayout(map[string]int{"n1": 1, "n2": 2})
	})
}
