package controller

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/watchers"
)

func TestOnceTellsASlowClockFromADeadNode(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("slow"), Node("dead").Taint("reserved:NoSchedule"))
		w.deploy(Pod("web"), "n1")
		slow := &cluster.ExpiredLease{Node: "slow", Found: Now}
		w.add(Objects{slow, &cluster.ExpiredLease{Node: "dead", Found: Now}})
		p := w.run(func(o *Options) { o.Once = true })
		w.pass(9 * time.Second)
		w.change(func() {
			w.truth.Delete(slow.Key())
			w.send(cluster.KindLease, watchers.Delete(slow.Key()))
		})
		w.pass(time.Minute)
		w.expectLayout(map[string]int{"slow": 1})
		p.expectLogged(1, "Counting nodes as down", `["dead"]`)
	})
}

func TestAPodWakesWhenANodesProblemClears(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1"), Node("n2").Condition("KernelDeadlock", corev1.ConditionTrue))
		w.deploySingles(Pod("solo"), 30, "n1")
		p := w.run()
		w.pass(time.Hour)
		w.expectEvictions(0)
		p.expectHeld(move.UnsafeNode)

		w.setNodes(Node("n2").Condition("KernelDeadlock", corev1.ConditionFalse))
		w.pass(5 * time.Minute)
		w.expectGap(2, "n1", "n2")
	})
}

func TestAnOldCordonHoldsPodsOnlyWhileOneStopsThere(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("old").Cordoned(), Node("n1"), Node("n2"))
		w.deploy(Pod("web"), "old", "n1", "n1")
		w.doom("", fate{stops: 30 * time.Second})
		w.deploy(Pod("other"), "old")
		w.pass(2 * time.Hour)
		w.scale("other", 0)
		p := w.run(under(t, "RemoveDuplicates"))
		w.pass(time.Second)
		p.expectHeld(move.Draining)

		w.pass(time.Minute)
		w.expectLayout(map[string]int{"old": 1, "n1": 1, "n2": 1})
	})
}
