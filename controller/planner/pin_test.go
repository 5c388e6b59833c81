package planner

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy/policytest"
	"reseat.dev/reseat/strategies"
)

// The ways of guiding a landing.
var (
	unguided = func(*Config) {}
	pinning  = func(c *Config) { c.Pin = true }
	steering = func(c *Config) { c.Steer = true }
)

func plannerWith(t *testing.T, way func(*Config), c *cluster.Cluster, policy ...string) *Planner {
	config := DefaultConfig()
	way(&config)
	return New(c, policytest.Enabling(t, strategies.Catalog, policy...), config, nil)
}

func TestAHoldAdvisesJustTheFlagsThatLiftIt(t *testing.T) {
	ballast := func(node string) Part { return Pod("ballast-"+node).Bare().Requests("1", "2Gi").On(node) }
	piled := func(pod PodBuilder, parts ...Part) func() *cluster.Cluster {
		return func() *cluster.Cluster {
			return Cluster(append(parts, Node("a").Label("disk", "ssd"), Node("b"), pod.Requests("400m", "800Mi").Singles(8, "a"))...)
		}
	}
	asked := func(to string, pod PodBuilder, parts ...Part) func() *cluster.Cluster {
		return func() *cluster.Cluster {
			return Cluster(append(parts, Nodes("a", "b"), ballast("c"), pod.Annotate(cluster.MarkMoveTo, to))...)
		}
	}
	for name, tc := range map[string]struct {
		cluster func() *cluster.Cluster
		// held is in the hold without a flag. pinned and steered are where the first pod goes with one, or "" if it stays.
		held, pinned, steered string
	}{
		"another architecture": {piled(Pod("web"), ballast("b"), Node("c").Label(corev1.LabelArchStable, "arm64")), "OtherArchitecture", "b", "b"},
		"a sick node":          {piled(Pod("web"), ballast("b"), Node("c").Condition("KernelDeadlock", "True")), "UnsafeNode", "b", "b"},
		"its own preference":   {piled(Pod("web").Prefers("disk", "ssd", 100)), "WouldNotHelp", "", ""},
		"a named node":         {asked("c", webPod(), Node("c")), "outscores c for its share of free resources (NodeResourcesFit)", "c", ""},
		"one that is full":     {asked("c", webPod().Requests("3500m", ""), Node("c")), "NodeResourcesFit: Insufficient cpu", "", ""},
		"one that is tainted":  {asked("c", webPod(), Node("c").Taint("gpu:NoSchedule")), "TaintToleration", "", ""},
		"one that is missing":  {asked("d", webPod(), Node("c")), `there is no node "d"`, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			hold := decided(plannerWith(t, unguided, tc.cluster(), "Rebalance"))
			if !strings.Contains(hold, tc.held) {
				t.Errorf("decided:\n%s\nwant %s", hold, tc.held)
			}
			for flag, want := range map[string]string{"--pin": tc.pinned, "--steer": tc.steered} {
				way := map[string]func(*Config){"--pin": pinning, "--steer": steering}[flag]
				first, _, _ := strings.Cut(decided(plannerWith(t, way, tc.cluster(), "Rebalance")), "\n")
				if moved := !strings.Contains(first, ":"); moved != (want != "") || moved && !strings.HasSuffix(first, " to "+want) {
					t.Errorf("with %s it decided %q, want a move to %q", flag, first, want)
				}
				if strings.Contains(hold, "use "+flag) != (want != "") {
					t.Errorf("the hold is wrong about %s: %s", flag, hold)
				}
			}
		})
	}
}

func TestAPodThatKeepsCrashingTriesAnotherNode(t *testing.T) {
	oomKilled := webPod().Restarts(1).Edit(func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: cluster.OOMKilled, FinishedAt: metav1.NewTime(Now)}
	})
	for policy, pod := range map[string]PodBuilder{
		"RemovePodsHavingTooManyRestarts: {podRestartThreshold: 5}":    webPod().Restarts(5).Waiting("CrashLoopBackOff"),
		"PodLifeTime: {maxPodLifeTimeSeconds: 1, states: [OOMKilled]}": oomKilled,
	} {
		for want, ways := range map[string][]func(*Config){"web to a": {unguided}, "web to b": {pinning, steering}} {
			for _, way := range ways {
				c := Cluster(Nodes("a", "b"), Pod("ballast").Bare().Requests("2", "4Gi").On("b"), pod)
				if got := decided(plannerWith(t, way, c, policy)); got != want {
					t.Errorf("under %s it decided %q, want %q", policy, got, want)
				}
			}
		}
	}
}

func TestRoomIsReservedWhereItCouldBeLost(t *testing.T) {
	const always = "DefaultEvictor: {migrationLimits: {reservationFirst: true}}"
	for name, tc := range map[string]struct {
		pod    PodBuilder
		policy []string
		want   move.Reservation
	}{
		"a replacement that comes at once": {webPod(), taintsWith(), move.NoReservation},
		"one that comes late":              {webPod().OwnedBy(cluster.KindStatefulSet, "web"), taintsWith(), move.ReservationWanted},
		"room for only one":                {webPod().Requests("3", ""), taintsWith(), move.ReservationWanted},
		"reservationFirst":                 {webPod(), taintsWith(always), move.ReservationRequired},
	} {
		session := plannerWith(t, pinning, retiring(tc.pod), tc.policy...).Begin(Now)
		moves := session.Exhaust().Moves
		session.End()
		if len(moves) != 1 || moves[0].Reservation != tc.want || moves[0].Pinned != (tc.want != move.NoReservation) {
			t.Errorf("for %s the moves are %+v, want one with reservation %d", name, moves, tc.want)
		}
	}
}

func TestNewNodesOfALargeClusterFillToTheMean(t *testing.T) {
	const full, empty, podsPerNode = 160, 60, 17
	var parts []Part
	for i := range full {
		name := fmt.Sprintf("old%03d", i)
		parts = append(parts, Node(name), Pod(name+"-").Requests("200m", "200Mi").Singles(podsPerNode, name))
	}
	for i := range empty {
		parts = append(parts, Node(fmt.Sprintf("new%02d", i)))
	}
	c := Cluster(parts...)
	plan := plannerWith(t, func(c *Config) { c.Pin, c.DryRun = true, true }, c, "Rebalance").Plan(nil, Now)
	defer plan.End()

	mean := 0.85 * full / (full + empty)
	for _, node := range c.Nodes() {
		if load := strategies.Load(node); node.Name < "old" && load < mean-0.05 {
			t.Errorf("%s is at %.2f after %d moves, and the mean is %.2f", node.Name, load, len(plan.Steps), mean)
		}
	}
}
