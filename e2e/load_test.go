package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

const packingScheduler = `
profiles:
- pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]`

// fivePercents are n workloads of one pod, which takes 5% of a node's CPU and a little less of its memory.
func fivePercents(node string, n int) []*bed.Workload {
	return bed.Singles(node+"-app", n, on(node, "200m", "400Mi"))
}

func TestPodsThatPreferTheirNodeAreNotSentBackToIt(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Deploy(bed.Singles("app", 6, func(w *bed.Workload) *bed.Workload {
		return w.Requests("450m", "900Mi").Prefers(bed.Hostname + "=n1")
	})...)
	r := c.Start(quickly(c.Policy(lnu))...)

	c.Nodes("n2")

	awaitHold(t, r, "WouldNotHelp")
	c.ExpectMoves(0)
}

func TestGapNarrowsAndThenNothingMoves(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2", "n3")
	c.Deploy(slices.Concat(fivePercents("n1", 18), fivePercents("n2", 17), fivePercents("n3", 7))...)

	r := c.Start(quickly()...)

	c.Await("a gap of 10 points", func() bool { return c.Layout().Gap("n1", "n2", "n3") <= 2 })
	moves := c.AwaitRest()
	r.Stop()
	c.Start(quickly()...)
	c.ExpectMoves(len(moves))
	expectWasted(t, c, 0)
}

func TestUnderusedNodeIsFilledToItsTarget(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2", "n3")
	c.Deploy(slices.Concat(fivePercents("n1", 18), fivePercents("n2", 18))...)

	c.Start(quickly(c.Policy(lnu))...)

	c.Await("n3 to reach 50%", func() bool { return c.Layout()["n3"] == 10 })
	c.ExpectMoves(10)
	expectWasted(t, c, 0)
}

func TestBalancingLeavesJobsStartingPodsAndShrinkingWorkloads(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Doom(kubelet.NeverReady, "starting")
	c.Deploy(bed.Job("job", 1).Requests("1", "1Gi"),
		bed.Deployment("starting", 1).Requests("1", "1Gi").Unready(),
		bed.Deployment("shrinking", 3).Requests("500m", "1Gi"))
	c.Kubelets.SetDelays(0, time.Hour)
	c.Scale("shrinking", 2)
	c.Await("a pod to be terminating", func() bool { return len(c.Pods("shrinking")) == 2 })
	r := c.Start(quickly(c.Policy(lnu))...)

	c.Nodes("n2")

	awaitHold(t, r, "RunningJob", "/job-")
	awaitHold(t, r, "NotReady", "/starting-")
	awaitHold(t, r, "Scaling", "/shrinking-")
	c.ExpectMoves(0)

	c.Kubelets.SetDelays(0, 0)
	c.AwaitLayout(bed.Layout{"n1": 1, "n2": 1}, "shrinking")
}

func TestNodeIsNotUsedUntilItsDaemonSetPodsAreReady(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Deploy(bed.DaemonSet("storage", 1), bed.Deployment("web", 2))
	c.Start(quickly("--settle-time=2s")...)

	ready := c.Doom(kubelet.NeverReady, "storage")
	c.Nodes("n2")
	c.Await("the storage pod on n2", func() bool { return c.Layout("storage")["n2"] == 1 })
	c.Sleep(2 * time.Second)
	c.ExpectMoves(0)

	ready()
	c.AwaitLayout(bed.Layout{"n1": 1, "n2": 1}, "web")
}

func TestWorkloadIsNotSentToAnArchitectureItHasNotRunOn(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Deploy(bed.Singles("app", 4, on("n1", "800m", "1Gi"))...)
	r := c.Start(quickly()...)

	c.AddNodes(bed.Node("n2").Label(corev1.LabelArchStable + "=arm64"))

	awaitHold(t, r, "OtherArchitecture", "arm64")
	c.ExpectMoves(0)
}

func TestNodeIsEmptiedWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2", "n3", "n4", "n5")
	for _, node := range []string{"n1", "n2", "n3", "n4"} {
		c.Deploy(ballast(node, "3960m", "1Gi"))
	}
	// The small pods would fit, and a packing scheduler would take them. The large one fits nowhere.
	c.Deploy(bed.Deployment("large", 1).Requests("3320m", "1Gi").On("n5"), bed.Deployment("small", 4).Requests("20m", "10Mi").On("n5"))

	r := c.Start(quickly("--scheduler-config="+c.UseScheduler(packingScheduler), c.Policy("HighNodeUtilization: {thresholds: {cpu: 90}}"))...)

	r.Await("Holding pod", "/large-")
	c.ExpectMoves(0)
}

func TestNodeWithoutTheResourceIsLeftOutOfPacking(t *testing.T) {
	t.Parallel()
	const gpu = "nvidia.com/gpu"
	c := bed.New(t)
	c.AddNodes(bed.Node("busy").Offers(gpu, "8"), bed.Node("idle").Offers(gpu, "8"), bed.Node("plain"))
	c.Deploy(bed.Deployment("train", 1).Limit(gpu, "6").Requests("2", "4Gi").On("busy"),
		bed.Deployment("infer", 1).Limit(gpu, "1").On("idle"),
		bed.Deployment("web", 1).On("plain"))

	c.Start(quickly("--scheduler-config="+c.UseScheduler(packingScheduler), c.Policy("HighNodeUtilization: {thresholds: {"+gpu+": 30}}"))...)

	c.AwaitLayout(bed.Layout{"busy": 2, "plain": 1})
	c.ExpectMoves(1)
}
