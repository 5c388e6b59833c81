package controller

import (
	"fmt"
	"testing"
	"time"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

// withAFullNode has so many pods on n1, and a node n3 that the scheduler would never choose.
func (w *world) withAFullNode(pods int) {
	w.plainNodes("n1", "n2", "n3")
	w.deploy(Pod("ballast").Requests("2", "4Gi"), "n3")
	w.deploySingles(Pod("web"), pods, "n1")
}

func (w *world) askToMove(app, node string) {
	w.editPods(app, func(pod PodBuilder) PodBuilder { return pod.Annotate(cluster.MarkMoveTo, node) })
}

func TestPinsAreCountedOnOnlyWhileTheWebhookIsReached(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.withAFullNode(1)
		p := w.run(under(t, taints), withPins)
		w.change(func() { w.quirks.webhookUnreached = true })
		w.askToMove("web0", "n3")
		w.pass(time.Minute)
		w.expectEvictions(0)
		p.expectLogged(1, "landings are only predicted")

		w.change(func() { w.quirks.webhookUnreached = false })
		w.pass(15 * time.Second)
		w.expectLayout(map[string]int{"n3": 2})
		w.expectTemporaryWrites()
	})
}

func TestPinningStopsWhenTheSchedulerIgnoresNominations(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.withAFullNode(5)
		w.quirks.ignoreNominations = true
		r := w.runReplicas(under(t, taints), withPins)
		for i := range 5 {
			w.askToMove(fmt.Sprint("web", i), "n3")
			w.pass(20 * time.Second)
		}
		cuts["a failover"](w, r)
		w.pass(time.Minute)
		w.expectEvictions(3)
		r.leader.expectHeld(move.WouldNotHelp)

		w.change(func() { w.quirks.ignoreNominations = false })
		r.leader.writePause(state.Pause{ResumedAt: time.Now()})
		w.pass(time.Minute)
		if landed := w.layout()["n3"]; landed != 3 {
			t.Errorf("n3 has %d pods after the resume, want its own and the two that were held", landed)
		}
	})
}

func TestAPodThatWasPlacedByHandStaysForAnHour(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.withAFullNode(1)
		w.editPods("ballast", func(pod PodBuilder) PodBuilder { return pod.Annotate(cluster.MarkEnabled, "false") })
		r := w.runReplicas(under(t, "Rebalance"), withPins)
		w.askToMove("web0", "n3")
		w.pass(time.Minute)
		cuts["a failover"](w, r)
		w.pass(50 * time.Minute)
		w.expectLayout(map[string]int{"n3": 2})
		w.pass(15 * time.Minute)
		w.expectEvictions(2)
	})
}
