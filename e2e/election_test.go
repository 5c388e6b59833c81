package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

// briefLease is for scenarios that wait for a Lease to expire.
var briefLease = []string{
	"--leader-elect", "--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=5s", "--leader-elect-retry-period=500ms",
}

// endlessLease can change hands within a scenario only by being released, and only if the standby watches it.
var endlessLease = []string{
	"--leader-elect", "--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=50m", "--leader-elect-retry-period=10m",
}

func startLeader(c *bed.Cluster, lease []string, flags ...string) *bed.Reseat {
	r := c.Start(slices.Concat(lease, flags)...)
	r.Await("Leading")
	return r
}

func startStandby(c *bed.Cluster, lease []string, flags ...string) *bed.Reseat {
	r := c.Start(slices.Concat(lease, flags)...)
	r.Await("Standing by")
	return r
}

func TestStandbyEvictsNothingUntilTheLeaderHandsOver(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	// Only the standby's policy minds the taint, so any eviction is the standby's.
	leader := startLeader(c, endlessLease, c.Policy("RemoveFailedPods"))
	port := bed.NewPort(t)
	standby := startStandby(c, endlessLease, c.Policy(taints), port.Flag)
	c.Taint("n1", retired)
	port.AwaitStatus("/readyz", 200)
	port.AwaitMetric(0, "reseat_leader")
	c.ExpectMoves(0)

	stopped := time.Now()
	leader.Stop()

	t.Logf("the standby led %v after SIGTERM", standby.Await("Leading").At.Sub(stopped))
	c.AwaitLayout(bed.Layout{"n2": 3})
	port.AwaitMetric(1, "reseat_leader")
	expectFloor(t, c, 2, "web")
}

func TestLeaderKilledMidMove(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	policy := c.Policy(taints)
	leader, standby := startLeader(c, briefLease, policy), startStandby(c, briefLease, policy)
	lift := c.Doom(kubelet.NeverReady, "web")
	c.Taint("n1", retired)
	first := c.AwaitMoves(1)[0]
	c.Await("the move to be saved", func() bool {
		return strings.Contains(c.StateData(metav1.NamespaceSystem)["state.json"], first.Pod)
	})

	leader.Kill()

	awaitHold(t, standby, "WorkloadBusy")
	c.ExpectMoves(1)
	lift()
	standby.Await("Move ended", first.Pod, "outcome=Helped")
	c.AwaitLayout(bed.Layout{"n2": 3})
	expectFloor(t, c, 2, "web")
}

func TestLeaderFrozenPastItsLeaseEvictsNothingWhenContinued(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	frozen := startLeader(c, briefLease, c.Policy(taints))
	successor := startStandby(c, briefLease, c.Policy("RemoveFailedPods"))
	lift := c.Doom(kubelet.NeverReady, "web")
	c.Taint("n1", retired)
	frozen.Await("Moving pod")

	// It wakes to find tokens in its bucket, and the news that the next replica may go.
	frozen.Signal(syscall.SIGSTOP)
	lift()
	successor.Await("Leading")
	frozen.Signal(syscall.SIGCONT)

	frozen.Await("Lost the Lease")
	c.ExpectMoves(1)
	successor.Stop()
	c.AwaitLayout(bed.Layout{"n2": 3})
	expectFloor(t, c, 2, "web")
}
