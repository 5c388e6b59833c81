//go:build trace

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"reseat.dev/reseat/e2e/bed"
)

var traceCluster = flag.String("cluster", "", "what hack/quality -write has written")

func TestATraceClusterEndsAsPlanned(t *testing.T) {
	// An amount is millicores, MiB and GPUs.
	type amount [3]int64
	var scene struct {
		Nodes []struct {
			Size amount
			Pods []amount
		}
		Pending []amount
	}
	c := bed.New(t)
	text, err := os.ReadFile(*traceCluster)
	c.Must(err)
	c.Must(json.Unmarshal(text, &scene))
	const gpu = "example.com/gpu"
	workload := func(name string, a amount) *bed.Workload {
		return bed.Deployment(name, 1).Requests(fmt.Sprint(a[0], "m"), fmt.Sprint(a[1], "Mi")).Limit(gpu, fmt.Sprint(a[2]))
	}
	for i, node := range scene.Nodes {
		name := fmt.Sprint("n", i)
		c.AddNodes(bed.Node(name).Size(fmt.Sprint(node.Size[0], "m"), fmt.Sprint(node.Size[1], "Mi")).Offers(gpu, fmt.Sprint(node.Size[2])))
		var workloads []*bed.Workload
		for j, pod := range node.Pods {
			workloads = append(workloads, workload(fmt.Sprint(name, "-", j), pod).On(name))
		}
		c.Deploy(workloads...)
	}
	for i, pod := range scene.Pending {
		c.Deploy(workload(fmt.Sprint("pending", i), pod).Unready())
		awaitUnschedulable(c, fmt.Sprint("pending", i))
	}
	policy := c.Policy("MakeRoom")
	var plan struct {
		Moves   []struct{ Pod, To string }
		Pending []struct{ Pod, Node string }
	}
	c.Must(json.Unmarshal([]byte(c.Command("plan", "--pin", "-o=json", policy).Succeeds()), &plan))

	startPinning(c, policy)

	c.Await("the planned pods to run", func() bool { return c.Layout()[""] == len(scene.Pending)-len(plan.Pending) })
	moves := c.AwaitRest()
	same := 0
	for _, move := range moves {
		if slices.Contains(plan.Moves, struct{ Pod, To string }{move.Pod, move.To}) {
			same++
		}
	}
	t.Logf("%d of %d Pending pods run after %d moves; the plan had %d, and %d are the same", len(plan.Pending), len(scene.Pending), len(moves), len(plan.Moves), same)
	if len(plan.Pending) == 0 || len(moves) > len(plan.Moves) || c.Wasted() > 0 {
		t.Errorf("%d moves were wasted", c.Wasted())
	}
}
