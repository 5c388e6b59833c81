package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
)

func TestMoveCommandClearsANodeOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.DaemonSet("agent", 2), bed.Deployment("web", 2).On("n1"), bed.Deployment("db", 1).On("n1"),
		bed.Deployment("wiki", 1).On("n1").Annotate(surgeAnnotation))
	c.Budget("db", "db", 1)
	c.Start(quickly("--surge", "--steer", c.Policy("RemoveFailedPods"))...)

	held := c.Command("move", "node", "n1")
	expectRefusal(t, held, "did not move", "DisruptionBudget", "reseat move node n1 --withdraw")
	c.AwaitLayout(bed.Layout{"n2": 3}, "web", "wiki")
	expectFloor(t, c, 1, "web", "wiki", "db")

	c.Command("move", "node", "n1", "--withdraw").Succeeds()
	c.Budget("db", "db", 0)
	c.Await("the hold to be forgotten", func() bool { return !strings.Contains(c.StateData(metav1.NamespaceSystem)["state.json"], "requests") })
	expectText(t, c.Command("move", "node", "n1").Succeeds(), "is Ready on n2", "Cleared node n1.")
	expectLayout(t, c, bed.Layout{"n1": 1, "n2": 5})
	node, err := c.Client.CoreV1().Nodes().Get(t.Context(), "n1", metav1.GetOptions{})
	if c.Must(err); node.Annotations["reseat.dev/move"] != "" || node.Spec.Unschedulable {
		t.Errorf("n1 is left with the annotations %v, and unschedulable is %t", node.Annotations, node.Spec.Unschedulable)
	}

	expectText(t, c.Command("move", "pod", "-n", c.Namespace, c.Pods("db")[0].Name).Succeeds(), "is Ready on n1")
}

func TestInterruptedMoveOffersToWithdraw(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	c.Admit(func(a *bed.Admission) {
		if a.Evicts != "" {
			a.Deny(403, "not now")
		}
	})
	c.Start(quickly(c.Policy(taints))...)

	for _, tc := range []struct{ answer, mark string }{{"y", ""}, {"n", "true"}} {
		command := bed.Exec(t, "/bin/sh", nil, "-c", `exec "$@" < "$0"`, bed.File(t, "answer", tc.answer+"\n"),
			bed.Binary(t), "move", "node", "n1", "--kubeconfig="+c.Plane.ReseatKubeconfig)
		c.Await("the command to follow the move", func() bool { return strings.Contains(command.Stdout(), "waiting for") })
		command.Signal(os.Interrupt)

		expectRefusal(t, command, "Withdraw the request?", "interrupted")
		node, err := c.Client.CoreV1().Nodes().Get(t.Context(), "n1", metav1.GetOptions{})
		if c.Must(err); node.Annotations["reseat.dev/move"] != tc.mark {
			t.Errorf("after %q, n1 has the annotations %v", tc.answer, node.Annotations)
		}
	}
}

func TestOptionalMoveWaitsForItsWindow(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Deploy(bed.Deployment("web", 2))
	openAt := func(start time.Time) {
		c.AnnotateNamespace(c.Namespace, "reseat.dev/windows="+start.UTC().Format("15:04-")+start.UTC().Add(time.Hour).Format("15:04"))
	}
	openAt(time.Now().Add(6 * time.Hour))
	r := c.Start(quickly(c.Policy("RemoveDuplicates"))...)
	c.Nodes("n2")
	awaitHold(t, r, "OutsideWindow")

	opening := time.Now().Truncate(time.Minute).Add(time.Minute)
	openAt(opening)

	c.AwaitLayout(bed.Layout{"n1": 1, "n2": 1})
	late := c.ExpectMoves(1)[0].At.Sub(opening)
	if t.Logf("the window's opening to eviction: %s", late); late < 0 {
		t.Error("the pod moved before its window")
	}
}

func TestUnreadableWindowHoldsMovesAndSaysWhy(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	r := c.Start(quickly(c.Policy(taints))...)

	c.AnnotateNamespace(c.Namespace, "reseat.dev/windows=Mon-Fri 01:00-05:00 Europe/Berln")

	c.Await("an Event that names the mistake", func() bool {
		events, err := c.Client.EventsV1().Events(c.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=WindowUnreadable,type=Warning"})
		return err == nil && len(events.Items) == 1 && strings.Contains(events.Items[0].Note, `"Europe/Berln" is not a time zone`)
	})
	c.Taint("n1", retired)
	awaitHold(t, r, "OutsideWindow", "Europe/Berln")
	expectLayout(t, c, bed.Layout{"n1": 1})

	c.AnnotateNamespace(c.Namespace, "reseat.dev/windows=00:00-24:00 Europe/Berlin")
	c.AwaitLayout(bed.Layout{"n2": 1})
}
