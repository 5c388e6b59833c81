package controller

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/strategies"
)

// TestRebalanceIgnoresChurnAndMendsAPileUp weighs Rebalance's own start and stop
// against fixed ones. Run it with -v for the table.
func TestRebalanceIgnoresChurnAndMendsAPileUp(t *testing.T) {
	clusters := *seeds / 10
	for _, gaps := range []string{"", "startGap: 10, stopGap: 2", "startGap: 15, stopGap: 3", "startGap: 25, stopGap: 12", "startGap: 40, stopGap: 8"} {
		var churned, mended int
		var gap float64
		for seed := range clusters {
			simulate(t, seed, func(w *world) {
				s := story{w, rand.New(rand.NewPCG(seed, 2))}
				s.fillEvenly()
				s.run(under(t, "Rebalance: {"+gaps+"}"))
				for range 50 {
					s.scale(s.appName(), s.dice.IntN(4))
					s.pass(time.Minute)
				}
				quiet := len(s.evicted())
				s.plainNodes("n9")
				s.pass(time.Hour)
				churned, mended, gap = churned+quiet, mended+len(s.evicted())-quiet, gap+s.loadGap()
			})
		}
		n := float64(clusters)
		t.Logf("{%-26s} %5.1f moves for churn; a new node takes %4.1f, and leaves a gap of %4.1f points", gaps, float64(churned)/n, float64(mended)/n, 100*gap/n)
		if gaps == "" && (float64(churned)/n > 0.5 || gap/n > 0.08) {
			t.Errorf("by default, churn should move next to nothing and a new node should be filled")
		}
	}
}

// fillEvenly has the scheduler fill a few nodes to between a fifth and two thirds.
func (s story) fillEvenly() {
	nodes := 3 + s.dice.IntN(3)
	for i := range nodes {
		s.plainNodes(fmt.Sprint("n", i))
	}
	for i := range nodes * (4 + s.dice.IntN(8)) {
		name := fmt.Sprint("app", i)
		s.deploy(Pod(name).Requests(pick(s, "", "50m", "100m", "250m"), pick(s, "", "100Mi", "400Mi")))
		s.scale(name, 1+s.dice.IntN(2))
	}
	s.pass(time.Minute)
}

func (w *world) loadGap() float64 {
	var loads []float64
	w.change(func() {
		for _, node := range w.truth.Nodes() {
			loads = append(loads, strategies.Load(node))
		}
	})
	return slices.Max(loads) - slices.Min(loads)
}
