package e2e

import (
	"testing"
	"time"

	"reseat.dev/reseat/e2e/bed"
)

func TestOnlyTaintsThatAreNotExcludedEvict(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2", "n3")
	c.Deploy(bed.Deployment("web", 3).On("n1", "n2", "n3"))
	c.Start(c.Policy(taints + ": {excludedTaints: [deschedule=not-allow]}"))

	c.Taint("n1", "deschedule=not-allow:NoSchedule")
	tainted := time.Now()
	c.Taint("n2", "deschedule=allow:NoSchedule")

	logLatency(t, c, "taint", tainted)
	c.AwaitLayout(bed.Layout{"n1": 1, "n3": 2})
	c.ExpectMoves(1)
}

func TestNodeLosesARequiredLabel(t *testing.T) {
	t.Parallel()
	for name, needs := range map[string]func(*bed.Workload, string) *bed.Workload{
		"affinity":     (*bed.Workload).Requires,
		"nodeSelector": (*bed.Workload).Selects,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			c.AddNodes(bed.Node("n1").Label("disktype=ssd"), bed.Node("n2").Label("disktype=ssd"), bed.Node("n3"))
			c.Deploy(needs(bed.Deployment("db", 1), "disktype=ssd").On("n1"))
			r := c.Start(quickly()...)

			lost := time.Now()
			c.Label("n1", "disktype-")
			logLatency(t, c, "lost label", lost)
			c.AwaitLayout(bed.Layout{"n2": 1})

			c.Label("n2", "disktype-")
			awaitHold(t, r, "NoRoom", "affinity/selector")
			c.ExpectMoves(1)

			c.Label("n3", "disktype=ssd")
			c.AwaitLayout(bed.Layout{"n3": 1})
		})
	}
}

func TestNamespacesOptInOneByOne(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNamespace("later")
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"), bed.Deployment("web", 1).In("later").On("n1"))
	c.Start()

	c.Taint("n1", retired)
	c.AwaitLayout(bed.Layout{"n2": 1}, "web")
	c.ExpectMoves(1)

	optedIn := time.Now()
	c.OptIn("later")
	logLatency(t, c, "opt-in", optedIn)
	c.AwaitLayout(bed.Layout{"n2": 2})
}

func TestCordonsAreNotDrains(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	nodes := bed.Names("n", 6)
	c.Nodes(nodes...)
	c.Deploy(bed.Deployment("web", 6).On(nodes...))
	c.Start(quickly(c.Policy(taints, restarts), "--calm-time=1s")...)

	for _, node := range nodes[:5] {
		c.Cordon(node)
	}

	c.Sleep(time.Second)
	expectOnlyCanary(t, c, "n6")
}

func TestNetworkAgentsUpgradeIsNotADrain(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	nodes := bed.Names("n", 6)
	c.Nodes(nodes...)
	c.Deploy(bed.Deployment("web", 6).On(nodes...))
	c.Start(quickly(c.Policy(taints, restarts))...)

	for _, node := range nodes {
		c.Taint(node, "node.cilium.io/agent-not-ready:NoSchedule")
		c.Sleep(500 * time.Millisecond)
		c.Untaint(node, "node.cilium.io/agent-not-ready")
	}

	expectOnlyCanary(t, c, "n6")
}

func TestAnnotationsProtectAPod(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	protected := map[string]string{
		"upstream":   "descheduler.alpha.kubernetes.io/evict=false",
		"own":        "reseat.dev/enabled=false",
		"karpenter":  "karpenter.sh/do-not-disrupt=true",
		"autoscaler": "cluster-autoscaler.kubernetes.io/safe-to-evict=false",
	}
	for name, annotation := range protected {
		c.Deploy(bed.Deployment(name, 1).Annotate(annotation).On("n1"))
	}
	r := c.Start(quickly()...)

	c.Taint("n1", retired)
	for name := range protected {
		awaitHold(t, r, "Protected", c.Pods(name)[0].Name)
	}
	c.ExpectMoves(0)

	c.AnnotatePod(c.Pods("upstream")[0], "descheduler.alpha.kubernetes.io/evict-")
	c.AwaitLayout(bed.Layout{"n2": 1}, "upstream")
	c.ExpectMoves(1)
}

func TestPodFollowsTheOneItRequires(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2", "full")
	c.Deploy(ballast("full", "3850m", "1Gi"), bed.Deployment("cache", 1).On("n1"), bed.Deployment("app", 1).Beside("cache").On("n1"))
	r := c.Start(quickly(c.Policy("RemovePodsViolatingInterPodAffinity"))...)
	moveCache := func(node string) {
		defer c.Redirect("cache", node)()
		c.Delete(c.Pods("cache")[0])
		c.AwaitLayout(bed.Layout{node: 1}, "cache")
	}

	moved := time.Now()
	moveCache("n2")
	logLatency(t, c, "cache's move", moved)
	c.AwaitLayout(bed.Layout{"n2": 1}, "app")

	moveCache("full")
	awaitHold(t, r, "NoRoom", "Insufficient cpu")
	c.ExpectMoves(1)
}
