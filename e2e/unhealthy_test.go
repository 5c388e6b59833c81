package e2e

import (
	"testing"
	"time"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

func TestCrashingPodIsEvictedAtItsThreshold(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Deploy(bed.Deployment("web", 1), bed.Deployment("nearly", 1))
	r := c.Start()
	c.Befall(kubelet.CrashLoops(99), c.Pods()...)

	reached := time.Now()
	c.Befall(crashing, c.Pods("web")...)

	logLatency(t, c, "100th restart", reached)
	r.Await("Move ended", "outcome=Helped")
	if move := c.ExpectMoves(1)[0]; move.Workload != "web" {
		t.Errorf("evicted %v, want web's pod", move)
	}
}

func TestBackOffGrowsWhileReplacementsCrashToo(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Deploy(bed.Deployment("web", 1))
	r := c.Start(quickly("--backoff=1s")...)

	c.Doom(crashing, "web")
	c.Befall(crashing, c.Pods("web")...)

	awaitHold(t, r, "BackingOff")
	expectGrowingWaits(t, c.AwaitMoves(4), time.Second)
}

// expectGrowingWaits allows for jitter, and for the moment at which the recorder happened to see each eviction.
func expectGrowingWaits(t *testing.T, moves []bed.Move, first time.Duration) {
	t.Helper()
	for i := 1; i < len(moves); i++ {
		waited, least := moves[i].At.Sub(moves[i-1].At), first<<(i-1)*7/10
		t.Logf("waited %v before attempt %d", waited.Round(time.Millisecond), i+1)
		if waited < least {
			t.Errorf("waited %v before attempt %d, want at least %v", waited, i+1, least)
		}
	}
}

func TestCrashingReplicasGoOneAtATime(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Deploy(bed.Deployment("web", 3))
	c.Start(quickly()...)

	start := c.Doom(kubelet.NeverStarts, "web")
	c.Befall(crashing, c.Pods("web")...)
	c.ExpectMoves(1)

	start()
	c.AwaitLayout(bed.Layout{"n1": 3})
	c.ExpectMoves(3)
}

func TestPodsGoWhenTheirLifetimeEnds(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Deploy(bed.Deployment("demo", 3), bed.Deployment("other", 3))
	const lifetime = 8 * time.Second
	r := c.Start(c.Policy("PodLifeTime: {maxPodLifeTimeSeconds: 8, labelSelector: {matchLabels: {app: demo}}}"))
	synced := time.Now()

	for _, move := range c.AwaitMoves(3) {
		t.Logf("evicted at an age of %v", move.Age.Round(time.Millisecond))
		if move.Workload != "demo" || move.Age < lifetime {
			t.Errorf("evicted %v at an age of %v, want only demo's pods, after %v", move, move.Age, lifetime)
		}
	}
	r.AwaitLines(3, "Move ended", "outcome=Helped")
	expectFloor(t, c, 2, "demo")
	for _, request := range c.Requests() {
		if request.Verb == "list" && request.At.After(synced) {
			t.Errorf("reseat polled: %s", request.URI)
		}
	}
}

func TestFailedPodGoesAndHealthyReplicasStay(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Deploy(bed.Deployment("web", 2))
	failed := c.Pods("web")[0]
	c.Befall(kubelet.Fails, failed)
	c.Await("the Failed pod's replacement", func() bool { return len(c.Pods("web")) == 3 && c.Ready("web") == 2 })

	c.Start(quickly(c.Policy("RemoveFailedPods: {minPodLifetimeSeconds: 0}", "RemoveDuplicates"))...)

	if move := c.ExpectMoves(1)[0]; move.Pod != failed.Name {
		t.Errorf("evicted %s, want %s", move.Pod, failed.Name)
	}
	expectLayout(t, c, bed.Layout{"n1": 2})
}

func TestPodsThatStayPendingAreEvicted(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNodes(bed.Node("n1"), bed.Node("down").Off())
	c.Deploy(bed.Deployment("running", 1),
		bed.Deployment("stuck", 1).On("down").Unready(),
		bed.Deployment("unscheduled", 1).Requests("64", "1Gi").Unready())

	c.Start(quickly(c.Policy("PodLifeTime: {maxPodLifeTimeSeconds: 2, states: [Pending]}"))...)

	c.Await("both to be evicted", func() bool { return len(c.Moves("stuck")) > 0 && len(c.Moves("unscheduled")) > 0 })
	c.AwaitLayout(bed.Layout{"n1": 1}, "stuck")
	if moves := c.Moves("running"); len(moves) > 0 {
		t.Errorf("evicted %v, which was not Pending", moves[0])
	}
}
