package app

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster/clustertest"
)

func TestPlanAndExplainNameTheNodesThatTakeNoMove(t *testing.T) {
	d := append(shop(), clustertest.Node("sick").Condition("KernelDeadlock", corev1.ConditionTrue).API, clustertest.Node("off").DownSince(clustertest.Now).API)
	notes := askPlan(t, d, "").Notes
	for _, want := range []string{"Counted as down, for not being Ready: off.", "No move may land on a node with a problem: sick (KernelDeadlock=True)."} {
		if !slices.Contains(notes, want) {
			t.Errorf("the notes %q lack %q", notes, want)
		}
	}
	if out, err := ask(t, d, "explain node sick"); err != nil || !strings.Contains(out, "sick reports KernelDeadlock=True") {
		t.Errorf("explain gave the error %v, and:\n%s", err, out)
	}
}

func TestPlanWarnsOfAClusterThatIsNewerThanTheModel(t *testing.T) {
	for version, want := range map[string]bool{"v1.37.3": false, "v1.38.0": true} {
		node := clustertest.Node("new").API
		node.Status.NodeInfo.KubeletVersion = version
		if warnings := askPlan(t, append(shop(), node), "").Warnings; strings.Contains(strings.Join(warnings, "\n"), "upgrade reseat") != want {
			t.Errorf("on %s the warnings are %q", version, warnings)
		}
	}
}
