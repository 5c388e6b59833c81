package e2e

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/e2e/bed"
)

func TestBurstOfNodesIsOneRunAndHeartbeatsAreNone(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("first")
	c.Deploy(bed.Deployment("web", 1))
	r, metrics := c.StartWithMetrics(c.Policy("Rebalance"), "--settle-time=3s")
	runs := func() float64 { return metrics.Sum("reseat_run_duration_seconds_count") }
	c.Await("the first run", func() bool { return runs() > 0 })
	c.Sleep(4 * time.Second) // the first node has settled
	before := runs()

	nodes := bed.Names("n", 50)
	c.Nodes(nodes...)
	c.Await("the run that answers them", func() bool { return runs() > before })
	for range 2 {
		c.Sleep(time.Second) // a heartbeat's time is in whole seconds
		for _, node := range nodes {
			c.Must(c.Kubelets.Heartbeat(t.Context(), node))
		}
	}

	c.Sleep(4 * time.Second)
	if got := runs() - before; got != 1 {
		t.Errorf("%v runs, want 1", got)
	}
	r.Stop()
}

func TestPodUpdatesThatChangeNothingAreNoRun(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 4).On("n1", "n2"))
	r, metrics := c.StartWithMetrics(quickly()...)
	runs := func() float64 { return metrics.Sum("reseat_run_duration_seconds_count") }
	c.Await("the runs of the start to end", func() bool {
		before := runs()
		c.Sleep(3 * time.Second)
		return before > 0 && runs() == before
	})
	before := runs()

	for _, pod := range c.Pods("web") {
		c.AnnotatePod(pod, "example.com/seen=yes")
		_, err := c.Client.CoreV1().Pods(pod.Namespace).Patch(t.Context(), pod.Name, types.MergePatchType,
			[]byte(`{"status":{"message":"all is well"}}`), metav1.PatchOptions{}, "status")
		c.Must(err)
	}
	c.Sleep(2 * time.Second)
	if got := runs() - before; got != 0 {
		t.Errorf("%v runs, want none", got)
	}

	c.Delete(c.Pods("web")[0])
	c.Await("a run for a change that matters", func() bool { return runs() > before })
	r.Stop()
}

func TestNewNodesOfALargeClusterAreFilledUnlessSamplingHidesThem(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	hot, warm, empty := bed.Names("hot", 20), bed.Names("warm", 180), bed.Names("empty", 20)
	c.Nodes(slices.Concat(hot, warm)...)
	c.Deploy(bed.Deployment("steady", 180).Requests("1800m", "1Gi").On(warm...), bed.Deployment("web", 40).Requests("1800m", "1Gi").On(hot...))
	r := c.Start(quickly(c.Policy(lnu))...)

	// The scheduler scores 107 nodes in a row, so almost half of its samples have no empty node.
	c.Nodes(empty...)
	awaitHold(t, r, "SchedulerSampling", "percentageOfNodesToScore")
	c.ExpectMoves(0)
	r.Stop()

	c.Start(quickly(c.Policy(lnu), "--scheduler-config="+c.UseScheduler("percentageOfNodesToScore: 100"))...)
	want := bed.Layout{}
	for _, node := range slices.Concat(hot, empty) {
		want[node] = 1
	}
	c.AwaitLayout(want, "web")
	c.ExpectMoves(20)
}

func TestSteeringLetsAMoveGoThatSamplingWouldSendBack(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	busy := bed.Names("busy", 200)
	c.Nodes(append(busy, "idle")...)
	c.Deploy(bed.Deployment("steady", 200).Requests("1", "1Gi").On(busy...), bed.Deployment("web", 1).On("idle"))
	c.AnnotatePod(c.Pods("web")[0], "reseat.dev/move=true")

	// Its own node is the emptiest, and wins every sample that it is in.
	unsteered := c.Start(quickly(c.Policy(taints))...)
	awaitHold(t, unsteered, "SchedulerSampling", "--steer")
	c.ExpectMoves(0)
	unsteered.Stop()

	c.Start(quickly(c.Policy(taints), "--steer")...)
	c.Await("web to run on a busy node", func() bool { return c.Layout()["idle"] == 0 && c.Ready() == 201 })
	c.ExpectMoves(1)
	expectWasted(t, c, 0)
	c.Await("the taint to be lifted", func() bool { return len(steered(t, c)) == 0 })
}
