package e2e

import (
	"testing"
	"time"

	"reseat.dev/reseat/e2e/bed"
)

func expectRecovery(t *testing.T, c *bed.Cluster, since time.Time) {
	t.Helper()
	c.Await("a gap of at most 4 pods", func() bool { return c.Layout().Gap("n1", "n2", "n3") <= 4 })
	t.Logf("balanced after %v", time.Since(since).Round(100*time.Millisecond))
	moves := c.AwaitRest()
	t.Logf("%d moves, %d wasted, ending at %v", len(moves), c.Wasted(), c.Layout())
	if gap := c.Layout().Gap("n1", "n2", "n3"); gap > 4 {
		t.Errorf("came to rest with a gap of %d pods, want at most 4", gap)
	}
	expectWasted(t, c, 1)
	expectFloor(t, c, 2, "web", "api")
}

// This one runs with every default, as a new user's would.
func TestPowerCut(t *testing.T) {
	t.Parallel()
	for name, shape := range map[string]func(*bed.Workload){
		"with requests":    func(*bed.Workload) {},
		"with no requests": func(w *bed.Workload) { w.Requests("", "") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			c.PowerCut(shape)
			c.Start()

			opened := time.Now()
			c.PowerOn("n2")
			c.Sleep(8 * time.Second)
			c.PowerOn("n3")

			logLatency(t, c, "n2 Ready", opened)
			expectRecovery(t, c, opened)
		})
	}
}

func TestPowerCutWhenReseatStartsLast(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.PowerCut()
	c.PowerOn("n2", "n3")

	started := time.Now()
	c.Start(quickly()...)

	expectRecovery(t, c, started)
}

func TestPowerCutKeepsALateNodesShare(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.PowerCut()
	r := c.Start(quickly()...)

	c.PowerOn("n2")
	awaitHold(t, r, "NodeExpected", "n3")
	c.AwaitLayout(bed.Layout{"n1": 20, "n2": 10})
	c.ExpectMoves(10)

	opened := time.Now()
	c.PowerOn("n3")
	expectRecovery(t, c, opened)
	expectWasted(t, c, 0)
}

func TestPowerCutGivesUpOnANodeThatStaysDown(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.PowerCut()
	c.Start(quickly("--down-node-grace=8s")...)

	c.PowerOn("n2")

	c.Await("n1 and n2 to share the load", func() bool { return c.Layout().Gap("n1", "n2") <= 4 })
	c.AwaitRest()
	expectWasted(t, c, 0)
}

func TestTinyPodsSpreadOverLargeNodes(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNodes(bed.Node("n1").Size("16", "32Gi"))
	c.Deploy(bed.Singles("app", 36, on("n1", "10m", "128Mi"))...)
	c.Start(quickly()...)

	c.AddNodes(bed.Node("n2").Size("16", "32Gi"))

	c.Await("12 pods on n2", func() bool { return c.Layout()["n2"] >= 12 })
	c.AwaitRest()
	t.Logf("ended at %v", c.Layout())
	expectWasted(t, c, 0)
}
