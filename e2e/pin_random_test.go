package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/e2e/bed"
)

var pinnedClusters = flag.Uint64("pinned-clusters", 1, "in how many random clusters to pin moves")

// randomCluster has unequal nodes, on some of them more than the scheduler would score, and one pod of each workload asks for a node.
func randomCluster(t *testing.T, dice *rand.Rand, seed uint64) *bed.Cluster {
	c, nodes := bed.New(t), bed.Names("n", []int{8, 5, 30, 130}[seed%4])
	anyNode := func() string { return nodes[dice.IntN(len(nodes))] }
	var specs []*bed.NodeSpec
	for i, name := range nodes {
		specs = append(specs, bed.Node(name).Zone(fmt.Sprint("z", i%3)).Size(fmt.Sprint(4+dice.IntN(5)), fmt.Sprint(8+dice.IntN(9), "Gi")))
	}
	c.AddNodes(specs...)
	var workloads []*bed.Workload
	for i, name := range bed.Names("app", 50) {
		w := []func(string, int) *bed.Workload{bed.Deployment, bed.Deployment, bed.StatefulSet}[dice.IntN(3)](name, 1+dice.IntN(2))
		w.Requests(fmt.Sprint(20+dice.IntN(400), "m"), fmt.Sprint(20+dice.IntN(600), "Mi")).On(anyNode(), anyNode())
		switch dice.IntN(6) {
		case 0:
			w.Spread(bed.Zone, corev1.DoNotSchedule)
		case 1:
			w.PrefersApart()
		case 2:
			w.Annotate(surgeAnnotation)
		case 3:
			w.HostPort(int32(9000 + i%3))
		}
		workloads = append(workloads, w)
	}
	c.Deploy(workloads...)
	for _, name := range bed.Names("app", len(workloads)) {
		c.AnnotatePod(c.Pods(name)[0], moveTo+anyNode())
	}
	return c
}

// It runs by itself, because the webhook gives up on an API server that other scenarios have starved of CPU.
func TestPinnedMovesLandOnTheirNodes(t *testing.T) {
	var pinned, landed int
	var longest time.Duration
	for seed := range *pinnedClusters {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := randomCluster(t, rand.New(rand.NewPCG(seed, 0)), seed)
			r := startPinning(c, "--surge", c.Policy(noMovesOf))

			// A surge begins with a release, and any other move with an eviction.
			begun := func(fields ...string) int {
				count := func(parts ...string) int { return len(r.Lines(append(parts, fields...)...)) }
				return count("Released pod") + count("Moving pod") - count("Moving pod", "method=Surge")
			}
			c.AwaitMoves(1)
			c.Await("every move to end", func() bool {
				ended := len(r.Lines("Move ended"))
				c.Quiet()
				return begun() == ended
			})

			pinned += begun("pinned=true")
			for _, pod := range c.EverGated() {
				if longest = max(longest, pod.Lifted.Sub(pod.Seen)); pod.Node != "" && pod.Node == pod.Nominated {
					landed++
				}
			}
			if pending := c.Layout()[""]; pending > 0 {
				t.Errorf("%d pods are Pending", pending)
			}
		})
	}
	t.Logf("%d of %d pinned moves landed on their nodes, and the longest gate lasted %v", landed, pinned, longest.Round(time.Millisecond))
	if pinned == 0 || 1000*landed < 999*pinned {
		t.Error("want 99.9% of them to")
	}
}
