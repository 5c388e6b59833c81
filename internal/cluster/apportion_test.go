package cluster_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

// queried is two nodes of four CPUs. Four like pods run on a, which a query has put at 80%.
type queried struct {
	*cluster.Cluster
	now time.Time
}

func newQueried() *queried {
	q := &queried{ct.Cluster(ct.Nodes("a", "b"), ct.Pod("p").Singles(4, "a")), ct.Now}
	q.see(0.8, 0)
	return q
}

func (q *queried) see(a, b float64) {
	q.now = q.now.Add(15 * time.Second)
	sample := func(share float64) cluster.Sample {
		return cluster.Sample{At: q.now, Window: time.Minute, Share: share}
	}
	q.Record(cluster.UsageNeed{Source: "busy", Samples: 3}, &cluster.Poll{At: q.now, Nodes: map[string]cluster.Sample{"a": sample(a), "b": sample(b)}})
}

func (q *queried) pod(name string) *cluster.Pod { return q.Pod(ct.Namespace, name) }

func unstarted(pod *corev1.Pod) { pod.Status = corev1.PodStatus{Phase: corev1.PodPending} }

func TestAQuerysFigureIsDividedAmongThePods(t *testing.T) {
	stops := func(q *queried) { q.Put(q.pod("p-0").Leaving()) }
	leaves := func(q *queried) { q.Delete(q.pod("p-0").Key()) }
	for name, tc := range map[string]struct {
		change func(*queried)
		share  float64
		pod    string
		want   int64
	}{
		"it follows the node":                    {func(*queried) {}, 0.4, "p-1", 400},
		"a pod that is stopping keeps its part":  {stops, 0.6, "p-0", 800},
		"and so do those that stay":              {stops, 0.6, "p-1", 800},
		"they don't inherit what one has left":   {leaves, 0.79, "p-1", 800},
		"but do follow a rise while pods change": {leaves, 1, "p-1", 1000},
		"a newcomer doesn't thin them out":       {func(q *queried) { ct.Put(q.Cluster, ct.Pod("new").On("a").Created(q.now)) }, 0.81, "p-1", 800},
		"a pod that has not started gets no part": {
			func(q *queried) { ct.Put(q.Cluster, ct.Pod("new").On("a").Edit(unstarted)) }, 0.4, "p-1", 400,
		},
	} {
		t.Run(name, func(t *testing.T) {
			q := newQueried()
			tc.change(q)
			q.see(tc.share, 0)
			if got := q.Usage("busy").Of(q.pod(tc.pod)).MilliCPU; got != tc.want {
				t.Errorf("%s uses %dm, want %dm", tc.pod, got, tc.want)
			}
		})
	}
}

func TestAReplacementCountsInFullUntilItIsMeasured(t *testing.T) {
	q := newQueried()
	replacement := func() ct.PodBuilder { return ct.Pod("next").Of("p-0").On("b") }
	expect := func(when string) {
		t.Helper()
		q.see(0.6, 0)
		series := q.Estimates(q.Usage("busy"), q.Node("b"), false)
		if got := series[len(series)-1].Most.MilliCPU; got != 800 {
			t.Errorf("%s, its node may use %dm, want 800m", when, got)
		}
		if at := q.Usage("busy").Measured(q.pod("next")); !at.IsZero() {
			t.Errorf("%s, it counts as measured at %s", when, at)
		}
	}
	q.Put(q.pod("p-0").Leaving())
	ct.Put(q.Cluster, replacement().Edit(unstarted))
	expect("when it is bound")
	q.Delete(q.pod("p-0").Key())
	ct.Put(q.Cluster, replacement().Created(q.now))
	expect("when it has just started")
}
