//go:build real && linux

package real

import (
	"testing"
	"time"

	"reseat.dev/reseat/e2e/bed"
)

func TestPowerCut(t *testing.T) {
	t.Parallel()
	c := New(t)
	c.AddNodes(small("n1", "n2", "n3")...)
	apps := append(bed.Names("app", 12), "web")
	c.Deploy(append(bed.Singles("app", 12, app()), app()(bed.Deployment("web", 3)).Probe(0))...)
	Install(t, c, "")
	c.AwaitRest()

	c.PowerOff("n2", "n3")
	c.AwaitLayout(bed.Layout{"n1": 15}, apps...)
	c.ResetLowestReady()
	earlier, wasted, returned := len(c.Moves()), c.Wasted(), time.Now()
	c.PowerOn("n2", "n3")

	gap := func() int { return c.Layout(apps...).Gap("n1", "n2", "n3") }
	c.Await("a gap of at most 4 pods", func() bool { return gap() <= 4 })
	t.Logf("balanced %v after the power came back", time.Since(returned).Round(time.Second))
	moves := c.AwaitRest()[earlier:]
	wasted = c.Wasted() - wasted
	t.Logf("%d moves, %d wasted, ending at %v", len(moves), wasted, c.Layout(apps...))
	if gap() > 4 || wasted > 1 {
		t.Errorf("came to rest with a gap of %d pods and %d wasted moves, want at most 4 and 1", gap(), wasted)
	}
	if lowest := c.LowestReady("web"); lowest < 2 {
		t.Errorf("web fell to %d Ready pods, want at least 2", lowest)
	}
	c.Await("reseat's replicas to be Ready on two nodes", func() bool { return c.Ready(Workload) == 2 && len(c.Layout(Workload)) == 2 })
}
