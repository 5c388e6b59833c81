package e2e

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/e2e/bed"
)

func TestASickNodeIsCleared(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 2).On("n1"), ballast("n2", "2", "4Gi"))
	startPinning(c, c.Policy("RemovePodsOnUnhealthyNodes"))

	_, err := c.Client.CoreV1().Nodes().Patch(t.Context(), "n1", types.StrategicMergePatchType,
		[]byte(`{"status":{"conditions":[{"type":"KernelDeadlock","status":"True","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`), metav1.PatchOptions{}, "status")
	c.Must(err)

	c.AwaitLayout(bed.Layout{"n2": 2}, "web")
	c.ExpectMoves(2)
}

func TestADrainFinishesWithNoDowntime(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("wiki", 1).Annotate(surgeAnnotation).On("n1"))
	c.Budget("wiki", "wiki", 1)
	c.Start(quickly("--surge", c.Policy("SurgeOffCordonedNodes"))...)

	kubectl(t, c, "drain", "n1", "--timeout=80s").Succeeds()

	if expectLayout(t, c, bed.Layout{"n2": 1}, "wiki"); c.LowestReady("wiki") != 1 {
		t.Errorf("wiki was down to %d Ready pods", c.LowestReady("wiki"))
	}
}

func TestMoveNodeSucceedsThoughAPendingPodTakesTheRoom(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNodes(bed.Node("n1"), bed.Node("n2").Size("2500m", "8Gi"))
	c.Deploy(bed.Deployment("web", 1).Requests("2100m", "1Gi").On("n1"))
	c.Deploy(bed.Deployment("large", 1).Requests("3", "1Gi").Unready())
	awaitUnschedulable(c, "large")
	c.Start(quickly(c.Policy(noMovesOf))...)

	expectText(t, c.Command("move", "node", "n1").Succeeds(), "Every pod that was on", "large")
}

func TestTheReportSumsUpRealMovesAndADryRun(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 2).On("n1"), bed.Deployment("wiki", 1).On("n1"), bed.Pod("debug").On("n1"))
	c.Taint("n1", retired)
	sum := func(args ...string) string {
		var report struct {
			Workloads []struct {
				Workload        string
				Outcomes        map[string]int
				DowntimeSeconds float64
			}
			Holds []struct{ Reason string }
		}
		c.Must(json.Unmarshal([]byte(c.Command(append([]string{"report", "-o=json", "-n", c.Namespace}, args...)...).Succeeds()), &report))
		text := fmt.Sprint(report.Holds)
		for _, w := range report.Workloads {
			text += fmt.Sprintf(" %s %v down=%t", w.Workload, w.Outcomes, w.DowntimeSeconds > 0)
		}
		return text
	}
	logOf := func(flags ...string) string {
		r := c.Launch(quickly(append(flags, "--once", "--logging-format=json", c.Policy(taints))...)...)
		r.Succeeds()
		return "--from=" + bed.File(t, "log.json", r.String())
	}
	c.Kubelets.SetDelays(300*time.Millisecond, 0)

	const helped = " Deployment/web map[Helped:2] down=false Deployment/wiki map[Helped:1] down=true"
	for _, step := range []struct{ got, want string }{
		{sum(logOf("--dry-run")), "[{Protected}] Deployment/web map[WouldMove:2] down=false Deployment/wiki map[WouldMove:1] down=true"},
		{sum(logOf()), "[{Protected}]" + helped},
		{sum(), "[]" + helped},
	} {
		if step.got != step.want {
			t.Errorf("the report has %q, want %q", step.got, step.want)
		}
	}
}
