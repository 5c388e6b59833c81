package e2e

import (
	"flag"
	"slices"
	"testing"
	"time"

	"reseat.dev/reseat/e2e/bed"
)

var attachTime = flag.Duration("attach", 2*time.Second, "how long the homelab's volumes take to attach")

// It runs by itself, because the webhook gives up on an API server that other scenarios have starved of CPU.
func TestAHomelabBalancesWithItsPreset(t *testing.T) {
	c := bed.New(t)
	lab := c.Homelab(*attachTime)
	c.PowerOn("n2", "n3", lab.Pi)
	before := c.LoadGap(lab.Nodes...)
	expectText(t, c.Command("plan").Succeeds(), "are held for their claims", "With --preset homelab", "--pin")

	r := startPinning(c, "--preset=homelab")

	// Each wait has its own time limit, and slow volumes would outlast a single one.
	for ended := 0; ended == 0 || ended < len(c.Moves()); c.Quiet() {
		ended = len(r.AwaitLines(ended+1, "Move ended"))
	}
	moves := c.AwaitRest()
	closed := 1 - c.LoadGap(lab.Nodes...)/before
	t.Logf("%d moves in %v closed %.0f%% of a gap of %.0f points", len(moves), time.Since(moves[0].At).Round(time.Second), 100*closed, 100*before)
	if closed < 0.85 || c.Wasted() > 0 || c.Layout()[lab.Pi] > 0 || len(c.Layout("coredns")) != 2 || c.LowestReady("coredns") == 0 {
		t.Errorf("%d moves were wasted, the pods lie %v, and those of coredns %v", c.Wasted(), c.Layout(), c.Layout("coredns"))
	}
	for _, move := range moves {
		if slices.Contains(lab.Staying, move.Workload) {
			t.Errorf("%s should have stayed", move)
		}
	}
}
