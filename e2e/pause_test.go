package e2e

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
)

func TestPauseOutlivesFailoverAndRestart(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	c.AddNamespace("tools")
	flags := []string{c.Policy(taints), "--state-namespace=tools"}
	leader, standby := startLeader(c, endlessLease, flags...), startStandby(c, endlessLease, flags...)
	c.Await("the state to be saved", func() bool { return c.StateData("tools") != nil })

	// The command is not told where the state is.
	asked := time.Now()
	c.Command("pause", "--reason=storage migration").Succeeds()
	t.Logf("paused %v after the command started", leader.Await("Paused", "by=reseat", "storage migration").At.Sub(asked))
	c.Taint("n1", retired)
	awaitHold(t, leader, "Paused")

	leader.Stop()
	awaitHold(t, standby, "Paused")
	standby.Stop()
	startLeader(c, endlessLease, flags...).Await("Holding pod", "reason=Paused")
	c.ExpectMoves(0)

	if said := c.Command("resume").Succeeds(); !strings.Contains(said, "storage migration") {
		t.Errorf("resume does not say why it was paused: %s", said)
	}
	c.AwaitLayout(bed.Layout{"n2": 3})
}

func TestPauseWithNoControllerThenCleanup(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	c.Taint("n1", retired)
	pause := c.Command("pause")
	pause.Succeeds()
	pause.Await("found no reseat")

	r := startLeader(c, endlessLease, c.Policy(taints))
	awaitHold(t, r, "Paused")
	// Removing the state now would lift the pause.
	if early := c.Command("cleanup", "--timeout=0s"); early.Wait() == 0 || len(early.Lines("stop the controller first")) == 0 {
		t.Error("cleanup should refuse while a controller leads")
	}
	c.ExpectMoves(0)

	r.Stop()
	c.Command("cleanup").Succeeds()
	expectCleanedUp(t, c, metav1.NamespaceSystem)
	if said := c.Command("cleanup").Succeeds(); !strings.Contains(said, "Nothing to clean up") {
		t.Errorf("a second cleanup said: %s", said)
	}
}

func TestAPauseBeforeAnInstallElsewhereBreaksNothing(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.AddNamespace("tools")
	c.Command("pause").Succeeds()
	c.Start("--state-namespace=tools")
	c.Await("the state to be saved", func() bool { return c.StateData("tools") != nil })

	const warning = "which doesn't see it"
	if said := c.Command("plan").Succeeds(); !strings.Contains(said, warning) {
		t.Errorf("plan does not tell of the pause that nobody obeys: %s", said)
	}
	c.Command("resume").Succeeds()
	if said := c.Command("plan").Succeeds(); strings.Contains(said, warning) {
		t.Errorf("resume left that pause: %s", said)
	}
}

func expectCleanedUp(t *testing.T, c *bed.Cluster, namespace string) {
	t.Helper()
	_, err := c.Client.CoordinationV1().Leases(namespace).Get(t.Context(), "reseat", metav1.GetOptions{})
	if state := c.StateData(namespace); state != nil || !apierrors.IsNotFound(err) {
		t.Errorf("left behind: state %v; reading the Lease gave %v", state, err)
	}
}

func TestPauseSetDuringAnOutageIsKnownBeforeAnyEviction(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	link, port := c.Link(), bed.NewPort(t)
	r := c.Start(c.Policy(taints), link.Flag, port.Flag)
	port.AwaitMetric(1, "reseat_leader")
	port.AwaitMetric(1, "reseat_watches_healthy")
	link.Fail(bed.Answers(http.StatusServiceUnavailable))
	link.Cut()
	port.AwaitMetric(0, "reseat_watches_healthy")
	c.Command("pause").Succeeds()
	c.Taint("n1", retired)

	// Everything comes back but the pause.
	link.Fail(bed.Only("/configmaps", bed.Answers(http.StatusServiceUnavailable)))
	port.AwaitMetric(1, "reseat_watches_healthy")
	c.ExpectMoves(0)

	link.Mend()
	awaitHold(t, r, "Paused")
	c.ExpectMoves(0)
}

func TestUnusableStateGetsAWarningAndNoBurst(t *testing.T) {
	t.Parallel()
	newer := map[string]string{"version": "99", "state.json": "from the future"}
	for name, tc := range map[string]struct {
		data      map[string]string
		forbidden bool
		warning   string
		// drained says that an earlier process may just have spent the burst.
		drained, rewritten bool
	}{
		"missing":   {warning: "does not exist", rewritten: true},
		"forbidden": {forbidden: true, warning: "reseat pause has no effect"},
		"corrupt":   {data: map[string]string{"version": "1", "state.json": `{"backoffs":[`}, warning: "corrupt", drained: true, rewritten: true},
		"newer":     {data: newer, warning: "a newer reseat", drained: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			c.Nodes("n1", "n2")
			c.Deploy(bed.Singles("app", 3, on("n1", "100m", "100Mi"))...)
			c.Taint("n1", retired)
			if tc.data != nil {
				c.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: bed.StateName}, Data: tc.data})
			}
			link := c.Link()
			if tc.forbidden {
				link.Fail(bed.Only("/configmaps", bed.Answers(http.StatusForbidden)))
			}

			started := time.Now()
			r := c.Start(c.Policy(taints), link.Flag, "--eviction-qps=2")

			r.Await(tc.warning)
			c.AwaitLayout(bed.Layout{"n2": 3})
			if took := c.AwaitMoves(3)[2].At.Sub(started); tc.drained && took < 1500*time.Millisecond {
				t.Errorf("three evictions came within %v, at two a second from an empty bucket", took)
			}
			if tc.rewritten {
				c.Await("the moves to be saved", func() bool {
					return strings.Count(c.StateData(metav1.NamespaceSystem)["state.json"], "Helped") == 3
				})
			}
			r.Stop()
			if after := c.StateData(metav1.NamespaceSystem); !tc.rewritten && !maps.Equal(after, tc.data) {
				t.Errorf("the state became %v", after)
			}
		})
	}
}
