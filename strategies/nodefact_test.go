package strategies

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/triggers"
)

// reboot keeps the whole condition, to show that its heartbeat still does no harm.
var reboot = cluster.NewNodeFact(func(node *corev1.Node) *corev1.NodeCondition {
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == "RebootScheduled" })
	if i < 0 || node.Status.Conditions[i].Status != corev1.ConditionTrue {
		return nil
	}
	return new(node.Status.Conditions[i])
})

// rebooting is a whole strategy that reads something which no other file knows of.
type rebooting struct{ policy.Scope }

func (*rebooting) Check(*policy.Report) {}

func (*rebooting) Rank() move.Rank { return move.HardRule }

func (*rebooting) Concerns(v *View, change move.Change) []move.Scope {
	if reboot.Differs(change.Old, change.New) {
		return v.ownNode(change)
	}
	return nil
}

func (*rebooting) Propose(v *View, workload cluster.Key) {
	v.offerEach(workload, func(pod *cluster.Pod) (Proposal, bool) {
		node := v.host(pod)
		return Proposal{
			Rank: move.HardRule, Why: "its node is about to reboot",
			Helps: func(to *cluster.NodeState) bool { return reboot.Of(to.Node) == nil },
		}, node != nil && reboot.Of(node.Node) != nil
	})
}

func withReboot(name string, status corev1.ConditionStatus, heartbeat time.Time) NodeBuilder {
	node := Node(name)
	node.API.Status.Conditions = append(node.API.Status.Conditions,
		corev1.NodeCondition{Type: "RebootScheduled", Status: status, LastHeartbeatTime: metav1.NewTime(heartbeat)})
	return node
}

func TestAStrategyDeclaresWhatItReadsOfANode(t *testing.T) {
	later := Now.Add(time.Minute)
	healthy, broken := withReboot("a", corev1.ConditionFalse, Now), withReboot("a", corev1.ConditionTrue, Now)
	c := Cluster(broken, withReboot("b", corev1.ConditionTrue, Now), Node("c"), Pod("web").On("a"), Pod("db").On("c"))
	w := newWilling(t, "Rebalance", c)
	rebalance := w.strategy
	w.strategy = &rebooting{}

	for name, tc := range map[string]struct {
		old, current NodeBuilder
		want         string
	}{
		"the condition sets in": {healthy, broken, "[Node a]"},
		"it clears":             {broken, healthy, "[Node a]"},
		"a heartbeat":           {broken, withReboot("a", corev1.ConditionTrue, later), ""},
		"a healthy heartbeat":   {healthy, withReboot("a", corev1.ConditionFalse, later), ""},
	} {
		t.Run(name, func(t *testing.T) {
			change, matters := triggers.Classify(tc.old.Shrunk(), tc.current.Shrunk())
			if matters != (tc.want != "") {
				t.Fatalf("that it matters is %t", matters)
			}
			if !matters {
				return
			}
			if got := fmt.Sprint(w.strategy.Concerns(w.view, change)); got != tc.want {
				t.Errorf("it concerns %s, want %s", got, tc.want)
			}
			if scopes := rebalance.Concerns(w.view, change); len(scopes) > 0 {
				t.Errorf("it concerns Rebalance too, in %v", scopes)
			}
			if triggers.Events(change)&move.OnNodes == 0 {
				t.Error("it wakes no pod that is held for want of a better node")
			}
			if cause := triggers.CauseOf(change, Now).String(); cause != "NodeChanged a" {
				t.Errorf("its cause is %q", cause)
			}
		})
	}
	if got, want := w.run().moves, moves("web to c"); !slices.Equal(got, want) {
		t.Errorf("the moves are %v, want %v", got, want)
	}
}
