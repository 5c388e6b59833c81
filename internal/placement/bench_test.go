package placement

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

// fleet has thirty pods a node, in workloads of a hundred.
func fleet(nodes int) *cluster.Cluster {
	random, c := rand.New(rand.NewPCG(1, 1)), ct.Cluster(data(reaching(zone, "0")))
	for i := range nodes {
		name := fmt.Sprint("n", i)
		ct.Put(c, withImage(ct.Node(name).Size("16", "64Gi").Zone(fmt.Sprint(i%3)), fmt.Sprint("app:", i%4), 300), attaches(name, csi, 25))
	}
	for i := range nodes * 30 / 100 {
		pod := ct.Pod(fmt.Sprint("app", i)).Requests(fmt.Sprint(100+random.IntN(400), "m"), "512Mi")
		ct.Put(c, pod.Owners(100))
		first := pod.Shrunk()
		for j := range 100 {
			replica := *first
			replica.Name, replica.Node = fmt.Sprint(first.Name, "-", j), fmt.Sprint("n", random.IntN(nodes))
			c.Put(&replica)
		}
	}
	return c
}

func BenchmarkPredict(b *testing.B) {
	for _, nodes := range []int{100, 5000} {
		c := fleet(nodes)
		for _, tc := range []struct {
			name string
			pod  ct.PodBuilder
		}{
			{"plain", ct.Pod("app1")},
			{"rules", ct.Pod("app1").Spreads(zone, corev1.DoNotSchedule).Spreads(hostname, corev1.ScheduleAnyway).Avoids("app2", hostname).Prefers(zone, "1", 5)},
			{"volume", ct.Pod("app1").Claim("data")},
			{"no-room", ct.Pod("app1").Requests("17", "1Gi")},
		} {
			b.Run(fmt.Sprint(nodes, "/", tc.name), func(b *testing.B) {
				p, class := New(c, nil, 0), tc.pod.Shrunk().PodClass
				b.ReportAllocs()
				for b.Loop() {
					p.Predict(class, Options{})
				}
			})
		}
	}
}
