package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/e2e/bed"
)

// withRoomInPieces has 1.5 CPUs free on each of three nodes. Only the pods of n1 may move.
func withRoomInPieces(t *testing.T) *bed.Cluster {
	t.Helper()
	c := bed.New(t)
	c.Nodes("n1", "n2", "n3")
	c.Deploy(append(bed.Singles("app", 5, on("n1", "500m", "100Mi")), ballast("n2", "2500m", "1Gi"), ballast("n3", "2500m", "1Gi"))...)
	return c
}

func awaitUnschedulable(c *bed.Cluster, workload string) {
	c.Await("the scheduler to turn "+workload+" down", func() bool {
		return slices.ContainsFunc(c.Pods(workload), func(pod *corev1.Pod) bool {
			return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
		})
	})
}

func TestRoomIsMadeAndKeptForAPendingPod(t *testing.T) {
	t.Parallel()
	c := withRoomInPieces(t)
	finishStopping := c.SlowStop(time.Hour)
	c.Deploy(bed.Deployment("large", 1).Requests("2500m", "100Mi").Unready())
	awaitUnschedulable(c, "large")
	expectText(t, c.Command("plan").Succeeds(), "would run on n1 after 2 moves, with the strategy MakeRoom")
	addRestrictedNamespace(c)
	runAsAdmin(t, c, "helm", "install", "reseat", chartPath(t), "--set=preset=cost,replicas=1", "--set-json=policy="+
		`{"profiles": [{"plugins": {"balance": {"disabled": ["Consolidate"]}}}]}`).Succeeds()
	r := runPinning(t, c, installedPods(t, c, 1, "--pin")[0])

	c.AwaitMoves(2)
	c.Deploy(bed.Deployment("rival", 1).Requests("1", "100Mi").Selects(bed.Hostname + "=n1").Unready())
	awaitUnschedulable(c, "rival")
	finishStopping()

	c.AwaitLayout(bed.Layout{"n1": 1}, "large")
	r.Await("Goal ended", "outcome=Met")
	expectNothingGated(c)
	expectNothingForbidden(t, c)
	if warnings := r.Lines("Warning"); len(warnings) > 0 {
		t.Errorf("reseat logged: %s", warnings[0].Text)
	}
}

func TestRoomIsMadeForADaemonSetsPod(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(append(bed.Singles("app", 4, on("n1", "1", "100Mi")), ballast("n2", "2", "1Gi"))...)
	startPinning(c, c.Policy("MakeRoom"))

	c.Deploy(bed.DaemonSet("agent", 2).Requests("500m", "100Mi"))

	c.ExpectMoves(1)
}

func TestNodesAreConsolidatedAndKeptEmpty(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes(bed.Names("n", 5)...)
	for i, node := range bed.Names("n", 5) {
		c.Deploy(bed.Singles(node+"-app", 1+i, on(node, "400m", "400Mi"))...)
	}
	policy := c.Policy("Consolidate: {keepEmptyFor: 1h}")
	expectText(t, c.Command("plan", "--pin", policy).Succeeds(), "3 nodes emptied, of at most 3")

	r := startPinning(c, "--steer", policy)

	r.AwaitLines(3, "Goal ended", "outcome=Met")
	c.ExpectMoves(6)
	c.Deploy(bed.Deployment("new", 1))
	if layout := c.Layout(); len(layout) != 2 || layout["n4"] == 0 || layout["n5"] == 0 {
		t.Errorf("the pods lie %v, want them all on n4 and n5", layout)
	}
}
