package triggers

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

func TestClassify(t *testing.T) {
	node, pod := func() NodeBuilder { return Node("a") }, func() PodBuilder { return Pod("web").On("a") }
	heartbeat := node()
	heartbeat.API.Status.Conditions[0].LastHeartbeatTime = metav1.NewTime(Now.Add(time.Second))
	budget := func(allowed int32) Objects {
		return Budget("pdb", "web", policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed})
	}
	lease := Objects{&cluster.ExpiredLease{Node: "a"}}
	for name, tc := range map[string]struct {
		old, current Part
		want         move.What
		cause        string
	}{
		"a heartbeat":          {node(), heartbeat, 0, ""},
		"a foreign annotation": {node(), node().Annotate("seen", "now"), 0, ""},
		"reseat's own taint":   {node(), node().Taint(cluster.SteerTaint + ":PreferNoSchedule"), 0, ""},
		"a node added":         {nil, node(), move.NodeAdded | move.NodeOpened, "NodeOpened a added"},
		"one added NotReady":   {nil, node().DownSince(Now), move.NodeAdded, "NodeChanged a"},
		"Ready again":          {node().DownSince(Now), node(), move.NodeOpened, "NodeOpened a Ready again"},
		"uncordoned":           {node().Cordoned(), node(), move.NodeOpened, "NodeOpened a uncordoned"},
		"a taint lifted":       {node().Taint("gpu:NoSchedule"), node(), move.NodeOpened, "NodeOpened a lost gpu:NoSchedule"},
		"a lingering one":      {node().Taint(corev1.TaintNodeNotReady + ":NoExecute"), node(), move.NodeEased, "NodeChanged a"},
		"a problem cleared":    {node().Condition("KernelDeadlock", corev1.ConditionTrue), node().Condition("KernelDeadlock", corev1.ConditionFalse), move.NodeEased, "NodeChanged a"},
		"a feature declared":   {node(), node().Declares("VolumeBindMountOptions"), move.NodeEased, "NodeChanged a"},
		"grown":                {node(), node().Has("example.com/gpu", "1"), move.NodeOpened, "NodeOpened a grew"},
		"tainted":              {node(), node().Taint("gpu=yes:NoSchedule"), move.NodeTainted, "NodeTainted a gpu=yes:NoSchedule"},
		"relabelled":           {node().Label("x", "1"), node().Label("y", "1"), move.NodeRelabelled, "NodeRelabelled a x,y"},
		"removed":              {node(), nil, move.NodeRemoved, "NodeChanged a"},
		"a Lease renewed":      {lease, nil, move.NodeOpened, "NodeOpened a renewed its Lease"},

		"a pod's address":     {pod(), pod().Edit(func(p *corev1.Pod) { p.Status.PodIP = "192.0.2.1" }), 0, ""},
		"a pod created":       {nil, pod().On(""), move.PodCreated, "PodChanged web"},
		"a restart":           {pod(), pod().Restarts(1), move.PodRestarted, "PodRestarted web 1 restarts"},
		"a label":             {pod(), pod().Label("x", "1"), move.PodEdited, "PodChanged web"},
		"Ready":               {pod().Unready(), pod(), move.PodReadiness | move.PodState, "PodChanged web"},
		"terminating":         {pod(), pod().Terminating(), move.PodLeft, "PodChanged web"},
		"a budget as it was":  {budget(0), budget(0), 0, ""},
		"one that allows one": {budget(0), budget(1), move.BudgetEdited, "ObjectChanged pdb"},
		"an owner as it was":  {pod().Owners(2)[1:], pod().Owners(2)[1:], 0, ""},
		"an opt-in":           {NamespaceWith("x"), NamespaceWith("x", cluster.MarkEnabled, "true"), move.NamespaceEdited, "NamespaceChanged x"},
	} {
		t.Run(name, func(t *testing.T) {
			var what move.What
			var cause string
			if change, matters := Classify(only(tc.old), only(tc.current)); matters {
				what, cause = change.What, CauseOf(change, Now).String()
			}
			if what != tc.want || cause != tc.cause {
				t.Errorf("got %b, %q; want %b, %q", what, cause, tc.want, tc.cause)
			}
		})
	}
}

func only(part Part) cluster.Object {
	if part == nil {
		return nil
	}
	return part.Objects()[0]
}
