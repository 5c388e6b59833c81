package e2e

import (
	"strings"
	"testing"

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
