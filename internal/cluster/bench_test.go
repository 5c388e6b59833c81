package cluster_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

func replica(app string) ct.PodBuilder {
	return ct.Pod(app).On("n0").Spreads(corev1.LabelTopologyZone, corev1.ScheduleAnyway).Avoids(app, corev1.LabelHostname).Tolerates("spot")
}

func BenchmarkShrinkPod(b *testing.B) {
	b.Run("another replica", func(b *testing.B) {
		pod := replica("web").API
		first := cluster.ShrinkPod(pod)
		b.ReportAllocs()
		for b.Loop() {
			if cluster.ShrinkPod(pod).PodClass != first.PodClass {
				b.Fatal("the template is not shared")
			}
		}
	})
	b.Run("a new template", func(b *testing.B) {
		pod := replica("web").API
		pod.Spec.Priority = new(int32)
		b.ReportAllocs()
		for b.Loop() {
			*pod.Spec.Priority++
			cluster.ShrinkPod(pod)
		}
	})
}

// thirtyToANode has workloads of ten.
func thirtyToANode(nodes int) *cluster.Cluster {
	c := cluster.New()
	for n := range nodes {
		c.Put(ct.Node(fmt.Sprint("n", n)).Shrunk())
	}
	for w := range 3 * nodes {
		on := make([]string, 10)
		for i := range on {
			on[i] = fmt.Sprint("n", (10*w+i)%nodes)
		}
		ct.Put(c, replica(fmt.Sprint("app", w)).Replicas(on...))
	}
	return c
}

func BenchmarkModel(b *testing.B) {
	for _, nodes := range []int{1000, 5000} {
		c := thirtyToANode(nodes)
		pod := c.Pod(ct.Namespace, "app0-0")
		selector := labels.SelectorFromSet(pod.Labels)
		for _, op := range []struct {
			name string
			run  func()
		}{
			{"change", func() { c.Put(pod.Leaving()) }},
			{"what-if", func() {
				defer c.Try()()
				c.Delete(pod.Key())
				c.Put(pod.StandIn(pod.PodClass, "n1", true, ct.Now))
			}},
			{"select", func() {
				for group := range c.Select(ct.Namespace, selector) {
					c.Seeking(group.PodClass)
				}
			}},
		} {
			b.Run(fmt.Sprintf("%s/%d pods", op.name, 30*nodes), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					op.run()
				}
			})
		}
	}
}
