package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

const spread = "RemovePodsViolatingTopologySpreadConstraint"

func honourTaints(c *corev1.TopologySpreadConstraint) {
	c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
}

// addThreeZones adds a1, a2, b1, b2, c1 and c2. Zone c has been drained.
func addThreeZones(c *bed.Cluster) {
	c.AddNodes(bed.Node("a1").Zone("a"), bed.Node("a2").Zone("a"), bed.Node("b1").Zone("b"), bed.Node("b2").Zone("b"),
		bed.Node("c1").Zone("c").Cordoned(), bed.Node("c2").Zone("c").Cordoned())
}

func expectTwoPerZone(t *testing.T, c *bed.Cluster) {
	t.Helper()
	c.Await("six Ready pods", func() bool { return c.Ready("web") == 6 })
	if l := c.Layout("web"); l["a1"]+l["a2"] != 2 || l["b1"]+l["b2"] != 2 {
		t.Errorf("pods are at %v, want two in each zone", l)
	}
}

func TestZoneComesBack(t *testing.T) {
	t.Parallel()
	for _, when := range []corev1.UnsatisfiableConstraintAction{corev1.ScheduleAnyway, corev1.DoNotSchedule} {
		t.Run(string(when), func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			addThreeZones(c)
			c.Deploy(bed.Deployment("web", 6).Spread(bed.Zone, when, honourTaints).On("a1", "b1", "a2", "b2"))
			c.Start()

			opened := time.Now()
			c.Uncordon("c1")
			c.Uncordon("c2")

			logLatency(t, c, "uncordon", opened)
			c.AwaitMoves(2)
			c.AwaitRest()
			c.ExpectMoves(2)
			expectTwoPerZone(t, c)
			expectFloor(t, c, 5, "web")
		})
	}
}

func TestZoneComesBackToPendingPods(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	addThreeZones(c)
	// Without the taints policy the drained zone still counts as empty, so the scheduler stops at a skew of 1.
	c.Deploy(bed.Deployment("web", 4).Spread(bed.Zone, corev1.DoNotSchedule).On("a1", "b1", "a2", "b2"))
	c.Scale("web", 6)
	c.Await("two Pending pods", func() bool { return c.Layout()[""] == 2 })
	// Both may land on c1 before c2 opens, and parting them is RemoveDuplicates' business.
	c.Start(quickly(c.Policy(spread, restarts))...)

	c.Uncordon("c1")
	c.Uncordon("c2")

	expectTwoPerZone(t, c)
	expectOnlyCanary(t, c, "a1")
}

func TestReplicasThatPreferToBeApartUseANewNode(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).PrefersApart().On("n1", "n2"))
	c.Start(quickly()...)

	c.Nodes("n3")

	c.AwaitLayout(bed.Layout{"n1": 1, "n2": 1, "n3": 1})
	c.ExpectMoves(1)
}

func TestSchedulersDefaultSpreadIsFollowed(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	config := c.UseScheduler(`
profiles:
- pluginConfig:
  - name: PodTopologySpread
    args:
      defaultingType: List
      defaultConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}]`)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 12).On("n1", "n2"))
	c.Start(quickly("--scheduler-config="+config, c.Policy(spread+": {constraints: [DoNotSchedule, ScheduleAnyway]}"))...)

	c.Nodes("n3")

	c.AwaitLayout(bed.Layout{"n1": 4, "n2": 4, "n3": 4})
	c.ExpectMoves(4)
}

func TestRolloutIsLeftAloneUntilItEnds(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNodes(bed.Node("a").Zone("a"), bed.Node("b").Zone("b"), bed.Node("c").Zone("c"))
	perRevision := func(s *corev1.TopologySpreadConstraint) { s.MatchLabelKeys = []string{"pod-template-hash"} }
	c.Deploy(bed.Deployment("web", 3).Spread(bed.Zone, corev1.DoNotSchedule, perRevision).On("a"))
	// New pods start at once and take minutes to count as available, so the old ones linger.
	c.PatchDeployment("web", `{"spec":{"minReadySeconds":500,"strategy":{"rollingUpdate":{"maxSurge":3,"maxUnavailable":0}}}}`)
	c.RollOut("web")
	c.AwaitLayout(bed.Layout{"a": 4, "b": 1, "c": 1})

	r := c.Start(quickly()...)
	awaitHold(t, r, "RollingOut")
	c.ExpectMoves(0)

	c.PatchDeployment("web", `{"spec":{"minReadySeconds":0}}`)
	c.AwaitLayout(bed.Layout{"a": 1, "b": 1, "c": 1})
	expectOnlyCanary(t, c, "a")
}

func TestRolloutThatEndsLopsidedIsThenSpread(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 2).Spread(bed.Hostname, corev1.ScheduleAnyway).On("n1"))
	unpin := c.Redirect("web", "n1")
	proceed := c.Doom(kubelet.NeverReady, "web")
	c.PatchDeployment("web", `{"spec":{"strategy":{"rollingUpdate":{"maxSurge":2}}}}`)
	c.RollOut("web")
	c.Await("both new pods", func() bool { return c.Layout()["n1"] == 4 })
	unpin()
	r := c.Start(quickly()...)
	awaitHold(t, r, "RollingOut")
	c.ExpectMoves(0)

	proceed()

	c.AwaitLayout(bed.Layout{"n1": 1, "n2": 1})
	c.ExpectMoves(1)
}

func TestSpreadsThatCannotBothHoldComeToRest(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	// An even share for each zone is 4 and 4, and for each node 2, 2, 2 and 2.
	c.AddNodes(bed.Node("a1").Zone("a"), bed.Node("b1").Zone("b"), bed.Node("b2").Zone("b"), bed.Node("b3").Zone("b"))
	c.Deploy(bed.Deployment("web", 8).On("a1", "a1", "a1", "a1", "b1", "b1", "b2", "b3").
		Spread(bed.Zone, corev1.ScheduleAnyway).Spread(bed.Hostname, corev1.ScheduleAnyway))

	r := c.Start(quickly()...)

	awaitHold(t, r, "Conflict", "spread over")
	if moves := c.AwaitRest(); len(moves) > 2 {
		t.Errorf("made %d moves, and no layout is more than 2 away", len(moves))
	}
	expectWasted(t, c, 0)
}

func TestRoomCanBeWaivedToSummonANode(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNodes(bed.Node("a").Zone("a"), bed.Node("b").Zone("b"), bed.Node("c").Zone("c"))
	c.Deploy(ballast("c", "4", "1Gi"), bed.Deployment("web", 6).Spread(bed.Zone, corev1.DoNotSchedule).On("a", "b"))
	r := c.Start(quickly(c.Policy(spread))...)
	awaitHold(t, r, "NoRoom", "evictWithoutRoom")
	c.ExpectMoves(0)
	r.Stop()

	c.Start(quickly(c.Policy(spread, "evictWithoutRoom: true"))...)
	if move := c.ExpectMoves(1)[0]; move.To != "" {
		t.Errorf("the replacement landed on %s, want it Pending", move.To)
	}

	c.AddNodes(bed.Node("c2").Zone("c")) // the autoscaler's answer
	c.AwaitLayout(bed.Layout{"a": 2, "b": 2, "c2": 2}, "web")
	c.ExpectMoves(2)
	expectFloor(t, c, 5, "web")
}
