//go:build soak

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/controlplane"
)

var (
	soakTime = flag.Duration("soak", 20*time.Minute, "how long to soak")
	soakSeed = flag.Uint64("soak-seed", uint64(time.Now().Unix()), "seed of the faults")
)

// soaker is one replica. Neither is ever killed, since that would hide a leak.
type soaker struct {
	*bed.Reseat
	port     *bed.Port
	profiles string
}

// footprint is the least of several samples, each after a collection.
func (s soaker) footprint(c *bed.Cluster) (goroutines, heap float64) {
	s.port.AwaitMetric(1, "reseat_watches_healthy")
	var counts, sizes []float64
	for range 5 {
		c.Sleep(time.Second)
		response, err := http.Get("http://" + s.profiles + "/debug/pprof/heap?gc=1")
		c.Must(err)
		c.Must(response.Body.Close())
		sizes, counts = append(sizes, s.port.Sum("go_memstats_heap_alloc_bytes")), append(counts, s.port.Sum("go_goroutines"))
	}
	return slices.Min(counts), slices.Min(sizes) / (1 << 20)
}

func TestSoak(t *testing.T) {
	t.Logf("SEED=%d", *soakSeed)
	random := rand.New(rand.NewPCG(*soakSeed, 0))
	c := bed.NewPrivate(t, controlplane.Options{})
	nodes, guarded := bed.Names("n", 4), bed.Names("web", 4)
	c.Nodes(nodes...)
	c.AddNodes(bed.Node("flapper").Taint("spare:NoSchedule"))
	for _, name := range guarded {
		c.Deploy(bed.Deployment(name, 3))
	}
	link := c.Link()
	var replicas []soaker
	for range 2 {
		s := soaker{port: bed.NewPort(t), profiles: bed.FreeAddress(t)}
		s.Reseat = c.Start(append(slices.Clone(briefLease), link.Flag, s.port.Flag, "--pprof-address="+s.profiles, "--settle-time=500ms", "--eviction-qps=10")...)
		replicas = append(replicas, s)
	}

	briefly := func() { c.Sleep(time.Duration(500+random.IntN(3000)) * time.Millisecond) }
	failLink := func(fault bed.Fault) func() {
		return func() {
			link.Fail(fault)
			link.Cut()
			briefly()
			link.Mend()
		}
	}
	faults := map[string]func(){
		"none": func() {},
		"429":  failLink(bed.Answers(http.StatusTooManyRequests)),
		"500":  failLink(bed.Answers(http.StatusInternalServerError)),
		"hang": failLink(bed.Hangs),
		"refused evictions": func() {
			link.Fail(bed.Only("/eviction", bed.Answers(http.StatusTooManyRequests)))
			briefly()
			link.Mend()
		},
		"freeze": func() {
			victim := replicas[random.IntN(len(replicas))]
			victim.Signal(syscall.SIGSTOP)
			c.Sleep(8 * time.Second)
			victim.Signal(syscall.SIGCONT)
		},
		"pause": func() {
			c.Command("pause").Succeeds()
			briefly()
			c.Command("resume").Succeeds()
		},
		"flap": func() {
			c.PowerOff("flapper")
			c.PowerOn("flapper")
		},
		"API server hang": func() {
			c.Must(c.Plane.SignalAPIServer(syscall.SIGSTOP))
			briefly()
			c.Must(c.Plane.SignalAPIServer(syscall.SIGCONT))
		},
	}
	names, met, rounds := slices.Sorted(maps.Keys(faults)), map[string]int{}, 0
	// Each round's taint must be answered, whatever befalls reseat meanwhile.
	churn := func(span time.Duration) {
		for began := time.Now(); time.Since(began) < span; rounds++ {
			node, fault, passing := nodes[random.IntN(len(nodes))], names[random.IntN(len(names))], fmt.Sprint("passing-", rounds)
			c.Deploy(bed.Deployment(passing, 2))
			c.Taint(node, retired)
			faults[fault]()
			met[fault]++
			c.Await(fmt.Sprintf("%s to be emptied after the fault %q", node, fault), func() bool {
				return c.Layout()[node] == 0 && c.Ready(guarded...) == 3*len(guarded)
			})
			c.Untaint(node, "retired")
			c.Must(c.Client.AppsV1().Deployments(c.Namespace).Delete(t.Context(), passing, metav1.DeleteOptions{}))
		}
	}

	churn(*soakTime / 4)
	var before [2][2]float64
	for i, s := range replicas {
		before[i][0], before[i][1] = s.footprint(c)
	}
	churn(*soakTime * 3 / 4)

	t.Logf("%d rounds, %d moves, faults %v", rounds, len(c.Moves()), met)
	expectFloor(t, c, 2, guarded...)
	for i, s := range replicas {
		goroutines, heap := s.footprint(c)
		t.Logf("replica %d: %.0f to %.0f goroutines, %.1f to %.1f MiB of live heap", i, before[i][0], goroutines, before[i][1], heap)
		// A standby that has become the leader has a few more of each.
		if flat := goroutines <= before[i][0]+10 && heap <= before[i][1]+2; !flat {
			t.Errorf("replica %d has grown", i)
		}
	}
}
