package controller

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

// cuts are the ways in which one leader gives way to the next.
var cuts = map[string]func(*world, *replicas){
	"a restart": func(w *world, r *replicas) {
		r.leader.stop()
		r.leader = w.run(r.options...)
	},
	"a kill": func(w *world, r *replicas) {
		r.leader.kill()
		r.leader = w.run(r.options...)
	},
	"a failover": func(w *world, r *replicas) {
		r.leader.kill()
		w.pass(15 * time.Second)
		r.leader, r.standby = r.standby, w.standBy(r.options...)
		r.leader.takeOver()
	},
}

func (w *world) runReplicas(options ...option) *replicas {
	options = append(slices.Clone(options), withStore(newMemoryStore()))
	return &replicas{w.run(options...), w.standBy(options...), options}
}

func once(o *Options) { o.Once = true }

// plot is a short story in which a limit or a failure must end the moves.
type plot struct {
	cluster func(*world)
	policy  []string
	options []option
	// most is how many evictions an unbroken process makes within plotTime.
	most int
}

const plotTime = 30 * time.Minute

var plots = map[string]plot{
	"no replacement is ever made": {cluster: func(w *world) {
		w.quirks.refuseCreate = func(string) bool { return true }
		w.deploySingles(Pod("solo"), 8, "n1")
	}, most: 5},
	"an operator makes no replacement": {cluster: func(w *world) {
		w.quirks.refuseCreate = func(string) bool { return true }
		w.deploy(Pod("db").OwnedBy(operator, "db"), "n1", "n1", "n1")
	}, most: 1},
	"the node starts no pod": {cluster: func(w *world) {
		w.doom("n2", fate{stuckOn: "ContainerCreating"})
		w.deploySingles(Pod("solo"), 8, "n1")
	}, most: 5},
	"replacements crash before they are available": {cluster: func(w *world) {
		w.doom("n2", fate{crashesAfter: 10 * time.Second})
		w.deploy(Pod("web"), "n1", "n1", "n1", "n1")
		w.setMinReady("web", 30*time.Second)
	}, most: 1},
	"replacements crash in probation": {cluster: func(w *world) {
		w.doom("n2", fate{crashesAfter: 20 * time.Second})
		w.deploySingles(Pod("solo"), 4, "n1")
	}, options: []option{withRate(1./30, 1)}, most: 1},
	"the policy has a quota": {cluster: func(w *world) { w.deploySingles(Pod("solo"), 6, "n1") },
		policy: []string{"maxNoOfPodsToEvictPerNode: 3", "limitWindow: 1h"}, most: 3},
	"the policy has a rate": {cluster: func(w *world) { w.deploy(Pod("web"), "n1", "n1", "n1") },
		policy: []string{"DefaultEvictor: {migrationLimits: {objectLimiters: {workload: {duration: 1h, maxMigrating: 1}}}}"}, most: 1},
	"pods surge": {cluster: func(w *world) {
		w.deploySingles(Pod("solo").Annotate(cluster.MarkSurge, "true"), 3, "n1")
	}, options: []option{withSurge, withRate(0.2, 1)}, most: 3},
	"pods are pinned": {cluster: func(w *world) {
		w.setNodes(Node("n3"))
		w.deploy(Pod("ballast").Requests("2", "4Gi"), "n2")
		w.deploy(Pod("web"), "n1")
		w.deploy(Pod("db").OwnedBy(cluster.KindStatefulSet, "db"), "n1")
		w.deploy(Pod("wiki").Annotate(cluster.MarkSurge, "true"), "n1")
		w.setNodes(Node("n3").Condition("KernelDeadlock", "True"))
	}, options: []option{withPins, withSurge, withRate(0.2, 1)}, most: 3},
	"a StatefulSet moves": {cluster: func(w *world) {
		w.deploy(Pod("db").OwnedBy(cluster.KindStatefulSet, "db"), "n1", "n1", "n1")
		w.setMinReady("db", 20*time.Second)
	}, most: 3},
}

// play runs the plot, with a cut after that many steps unless cut is nil. It returns the steps until the last eviction had a minute to take effect.
func (p plot) play(t *testing.T, cut func(*world, *replicas), atStep int) (steps int) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1", "n2")
		p.cluster(w)
		r := w.runReplicas(append([]option{under(t, append([]string{taints}, p.policy...)...)}, p.options...)...)
		w.pass(time.Second)
		first := w.steps
		if w.setNodes(Node("n1").Taint(retired)); cut != nil {
			w.passSteps(atStep)
			cut(w, r)
		}
		w.pass(2 * time.Minute)
		steps = w.steps - first
		w.pass(plotTime - w.now())

		evictions := w.evicted()
		expectFloorKept(t, evictions, nil)
		expectThrottled(t, evictions, r.leader.options.QPS, r.leader.options.Burst)
		w.expectTemporaryWrites()
		// An eviction that was saved and never sent may count against a limit, so a cut may cost a move but never add one.
		if len(evictions) > p.most || cut == nil && len(evictions) < p.most {
			t.Errorf("an unbroken process makes %d evictions, and there were %v", p.most, evictions)
		}
	})
	return steps
}

func TestACutAtAnyStepBreaksNoFloorAndNoLimit(t *testing.T) {
	stride := max(1, 200/int(*seeds)) // make simulate tries every step
	for name, plot := range plots {
		steps := plot.play(t, nil, 0)
		for kind, cut := range cuts {
			for step := 1 + len(kind)%stride; step <= steps; step += stride {
				t.Run(fmt.Sprintf("%s, with %s at step %d", name, kind, step), func(t *testing.T) { plot.play(t, cut, step) })
			}
		}
	}
}

func TestTheNextLeaderKnowsTheBreakerAndEachTrigger(t *testing.T) {
	for name, cut := range cuts {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.plainNodes("n1", "n2")
				plots["no replacement is ever made"].cluster(w)
				r := w.runReplicas(under(t, taints))
				w.setNodes(Node("n1").Taint(retired))
				w.pass(time.Minute)
				r.leader.expectLogged(1, "Breaker tripped")
				cut(w, r)
				r.leader.expectHeld(move.BreakerOpen)

				w.pass(time.Hour)
				w.expectEvictions(5)
				r.leader.do(func() {
					for _, record := range r.leader.tracker.Recent() {
						if record.Trigger != w.evictions[0].move.Cause.String() {
							t.Errorf("the move of %s has the trigger %q", record.Pod, record.Trigger)
						}
					}
				})
			})
		})
	}
}

func TestEachRunOfACronJobKnowsOfTheLast(t *testing.T) {
	for _, name := range []string{"an operator makes no replacement", "the policy has a rate", "replacements crash in probation"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				plot, store := plots[name], newMemoryStore()
				w.setNodes(Node("n1").Taint(retired), Node("n2"))
				plot.cluster(w)
				// The quota ends a run after one move, as the throttle does in the plot.
				policy := under(t, append([]string{taints, "maxNoOfPodsToEvictTotal: 1", "limitWindow: 1m"}, plot.policy...)...)
				for range 3 {
					p := w.run(policy, withStore(store), once)
					<-p.led
					p.stop()
					w.pass(10 * time.Minute)
				}
				w.expectEvictions(plot.most)
			})
		})
	}
}

func TestALimitOutlastsTheRecordsOfItsMoves(t *testing.T) {
	const limit = move.MaxRecent + 30
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2").Has("pods", "500"))
		w.deploySingles(Pod("solo").Requests("1m", "1Mi"), limit+10, "n1")
		r := w.runReplicas(under(t, taints, fmt.Sprint("maxNoOfPodsToEvictTotal: ", limit), "limitWindow: 24h"))
		w.pass(time.Hour)
		cuts["a kill"](w, r)
		w.pass(time.Hour)
		w.expectEvictions(limit)
	})
}

func TestAnUnknownOwnersSizeIsNotForgotten(t *testing.T) {
	shortOfOne := func(t *testing.T, w *world) *process {
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		plots["an operator makes no replacement"].cluster(w)
		p := w.run(under(t, taints))
		w.pass(time.Hour)
		return p
	}
	t.Run("at a resume", func(t *testing.T) {
		simulate(t, 1, func(w *world) {
			p := shortOfOne(t, w)
			p.writePause(state.Pause{Paused: true})
			p.writePause(state.Pause{ResumedAt: time.Now()})
			w.pass(time.Hour)
			w.expectEvictions(1)
		})
	})
	t.Run("until a pod is restarted after a scale-down, as the fix says", func(t *testing.T) {
		simulate(t, 1, func(w *world) {
			p := shortOfOne(t, w)
			w.scale("db", 2)
			w.change(func() { w.quirks.refuseCreate = nil })
			w.pass(time.Hour)
			p.expectHeld(move.WorkloadBusy)
			w.change(func() { w.terminate(w.live("db")[0]) })
			w.pass(time.Hour)
			w.expectLayout(map[string]int{"n2": 2})
		})
	})
	t.Run("when someone else deletes a pod", func(t *testing.T) {
		simulate(t, 1, func(w *world) {
			w.plainNodes("n1", "n2")
			plots["an operator makes no replacement"].cluster(w)
			w.run(under(t, taints))
			w.change(func() { w.terminate(w.live("db")[0]) })
			w.pass(10 * time.Second)
			w.setNodes(Node("n1").Taint(retired))
			w.pass(4 * time.Minute)
			w.expectEvictions(0)
		})
	})
}

func TestASteeredStatefulSetPodThatIsStillStoppingLandsElsewhere(t *testing.T) {
	for name, cut := range cuts {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.plainNodes("n1", "n2")
				w.deploy(Pod("ballast").Requests("2", "4Gi"), "n2")
				w.deploy(Pod("db").OwnedBy(cluster.KindStatefulSet, "db"), "n1")
				w.editPods("db", func(pod PodBuilder) PodBuilder { return pod.Annotate(cluster.MarkMove, "true") })
				w.doom("", fate{stops: 25 * time.Second})
				r := w.runReplicas(under(t, taints), withSteering)
				w.pass(5 * time.Second)
				cut(w, r)
				w.pass(time.Minute)
				w.expectLayout(map[string]int{"n2": 2})
				w.expectTemporaryWrites()
				r.leader.expectLogged(1, "Move ended", "Helped")
			})
		})
	}
}
