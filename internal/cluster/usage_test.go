package cluster_test

import (
	"fmt"
	"testing"
	"time"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

// pollAt says that node a uses that many millicores over the last ten seconds, and each of the pods 300.
func pollAt(second int, milliCPU int64, pods ...string) *cluster.Poll {
	sample := cluster.Sample{At: ct.Now.Add(time.Duration(second) * time.Second), Window: 10 * time.Second}
	sample.MilliCPU = milliCPU
	poll := &cluster.Poll{At: sample.At, Nodes: map[string]cluster.Sample{"a": sample}, Pods: cluster.PodSamples{}}
	sample.MilliCPU = 300
	for _, name := range pods {
		poll.Pods.Set(ct.Pod(name).Shrunk().Namespace, name, sample)
	}
	return poll
}

func TestAPollThatIsRecordedInPartsShowsOnlyAtTheEnd(t *testing.T) {
	c := ct.Cluster(ct.Node("a"), ct.Node("b"), ct.Node("c"), ct.Node("d"))
	poll := pollAt(0, 1000)
	for _, name := range []string{"b", "c", "d"} {
		poll.Nodes[name] = poll.Nodes["a"]
	}
	recording := c.BeginRecording(cluster.UsageNeed{Samples: 1, Wanted: 1}, poll)
	if recording.Advance(2) != nil || c.Usage("") != nil {
		t.Fatal("half a poll was shown")
	}
	c.Delete(ct.Node("a").Shrunk().Key())
	c.Delete(ct.Node("c").Shrunk().Key())
	usage := recording.Advance(2)
	if usage == nil || usage != c.Usage("") {
		t.Fatal("the whole poll was not shown")
	}
	for name, want := range map[string]bool{"b": true, "c": false, "d": true} {
		if _, sampled := usage.Latest(name); sampled != want {
			t.Errorf("%s has a sample: %t, want %t", name, sampled, want)
		}
	}
}

func TestEstimatesFollowThePods(t *testing.T) {
	need, old := cluster.UsageNeed{Samples: 2, Wanted: 2}, ct.Pod("web").On("a")
	c := ct.Cluster(ct.Node("a"), old)
	expect := func(when, want string) {
		t.Helper()
		got := ""
		for _, e := range c.Estimates(c.Usage(""), c.Node("a"), false) {
			got += fmt.Sprint([]int64{e.Least.MilliCPU, e.Likely.MilliCPU, e.Most.MilliCPU})
		}
		if got != want {
			t.Errorf("%s, the least, likely and most are %s, want %s", when, got, want)
		}
	}

	c.Record(need, pollAt(0, 1000, "web"))
	if !c.Record(need, pollAt(0, 1000, "web")).Filling() {
		t.Error("a repeated sample was counted twice")
	}
	undo := c.Try()
	c.Put(old.Shrunk().Leaving())
	expect("in a what-if", "[700 700 1000]")
	undo()
	expect("after it", "[1000 1000 1000]")

	// metrics-server forgets a deleted pod at once, while the node's sample still holds it.
	c.Delete(old.Shrunk().Key())
	if c.Record(need, pollAt(15, 1000)).Filling() {
		t.Error("two samples were not enough")
	}
	expect("once the pod is deleted", "[700 700 1000][700 700 1000]")
	ct.Put(c, old.Copy("web-2").Created(ct.Now.Add(16*time.Second)))
	expect("once a sibling has come", "[700 1000 1300][700 1000 1300]")
	c.Record(need, pollAt(30, 1000, "web-2"))
	expect("with one sample of the present", "[700 1000 1300][1000 1000 1000]")
}

func TestAStandInUsesWhatItsPodDid(t *testing.T) {
	small, large := ct.Pod("web").On("a"), ct.Pod("web").On("a").Copy("web-2")
	c, poll := ct.Cluster(ct.Nodes("a", "b"), small, large), pollAt(0, 1000, "web")
	poll.Pods.Set(ct.Namespace, "web-2", cluster.Sample{At: poll.At, Amount: cluster.Amount{MilliCPU: 600}})
	usage, pod := c.Record(cluster.UsageNeed{Samples: 1}, poll), small.Shrunk()
	moved := pod.StandIn(pod.PodClass, "b", true, ct.Now)
	for name, tc := range map[string]struct {
		pod      *cluster.Pod
		want     int64
		measured bool
	}{
		"a later version of the pod":      {pod.Leaving(), 300, true},
		"its stand-in on another node":    {moved, 300, false},
		"the stand-in's own":              {moved.StandIn(pod.PodClass, "a", true, ct.Now), 300, false},
		"a new replica, like the busiest": {small.Copy("web-3").Shrunk(), 600, false},
	} {
		if got, measured := usage.Of(tc.pod).MilliCPU, !usage.Measured(tc.pod).IsZero(); got != tc.want || measured != tc.measured {
			t.Errorf("%s uses %dm, measured: %t; want %dm, %t", name, got, measured, tc.want, tc.measured)
		}
	}
}

func BenchmarkRecordUsage(b *testing.B) {
	for _, nodes := range []int{1000, 5000} {
		c, poll := thirtyToANode(nodes), pollAt(0, 0)
		for _, node := range c.Nodes() {
			poll.Nodes[node.Name] = poll.Nodes["a"]
			for _, pod := range node.Pods {
				poll.Pods.Set(pod.Namespace, pod.Name, poll.Nodes["a"])
			}
		}
		b.Run(fmt.Sprintf("%d pods", 30*nodes), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.Record(cluster.UsageNeed{Samples: 3}, poll)
			}
		})
	}
}
