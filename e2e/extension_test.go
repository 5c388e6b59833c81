package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"reseat.dev/reseat/e2e/bed"
)

const beforeMaintenance = "RemovePodsBeforeMaintenance"

// scheduleMaintenance sets the condition that the example reads, as of now.
func scheduleMaintenance(t *testing.T, c *bed.Cluster, node, status string) time.Time {
	t.Helper()
	now := time.Now().Truncate(time.Second)
	_, err := c.Client.CoreV1().Nodes().PatchStatus(t.Context(), node, fmt.Appendf(nil,
		`{"status": {"conditions": [{"type": "MaintenanceScheduled", "status": %q, "message": "new firmware", "lastTransitionTime": %q}]}}`,
		status, now.UTC().Format(time.RFC3339)))
	c.Must(err)
	return now
}

func TestAProgramOutsideTheModuleAddsAStrategy(t *testing.T) {
	t.Parallel()
	source, binary := filepath.Join(bed.Root(t), "examples", "extension"), filepath.Join(t.TempDir(), "extension")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-C", source, "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("building the example: %v\n%s", err, out)
	}
	c := bed.New(t)
	command := func(args ...string) *bed.Reseat {
		return bed.Exec(t, binary, []string{"KUBECONFIG=" + c.Plane.ReseatKubeconfig}, args...)
	}
	c.Nodes("n1", "n2")
	// The scheduler knows nothing of the condition, so only n1's load keeps it from choosing n1 again.
	c.Deploy(bed.Deployment("web", 1).On("n1"), bed.Deployment("db", 1).On("n1"), ballast("n1", "2", "4Gi"))
	c.Budget("db", "db", 1)
	expectText(t, command("validate", "--strict", filepath.Join(source, "policy.yaml")).Succeeds(), beforeMaintenance)
	flag, edit := inVolume(t, c, policyText(c, taints))
	r := command(slices.Concat(bed.LoopbackFlags(), quickly(flag))...)
	r.Await("Watching the cluster")

	edit(policyText(c, beforeMaintenance+": {after: 2h}"))
	r.Await(beforeMaintenance + ": the maintenance may have begun by then")
	const after = 3 * time.Second
	edit(policyText(c, fmt.Sprintf("%s: {after: %s}", beforeMaintenance, after)))
	r.Await("Policy reloaded")

	scheduleMaintenance(t, c, "n2", "True")
	since := scheduleMaintenance(t, c, "n1", "True")

	if held := awaitHold(t, r, "WouldNotHelp", "web-", "n2, which is no better"); held.At.Before(since.Add(after)) {
		t.Errorf("the pod was proposed %s after the condition, want %s", held.At.Sub(since), after)
	}
	c.ExpectMoves(0)
	expectText(t, command("explain", "pod", c.Pods("web")[0].Name, "-n", c.Namespace).Succeeds(), beforeMaintenance, "due for maintenance: new firmware")
	expectText(t, command("plan").Succeeds(), "WouldNotHelp")

	scheduleMaintenance(t, c, "n2", "False")

	c.AwaitLayout(bed.Layout{"n2": 1}, "web")
	r.Await("Moving pod", "strategy="+beforeMaintenance)
	awaitHold(t, r, "DisruptionBudget", "db-")
	c.ExpectMoves(1)
}
