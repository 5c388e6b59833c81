package placement

import (
	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
)

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// cordonFilter refuses a cordoned node, even before its taint has appeared.
type cordonFilter struct{}

func (*cordonFilter) plugin() plugin { return nodeUnschedulable }

func (*cordonFilter) prepare(c *cycle) bool {
	return c.index.anyCordoned && !c.pod.Rules.Tolerates(&cordonTaint)
}

func (*cordonFilter) admits(node *cluster.NodeState) bool { return !node.Cordoned }

func (*cordonFilter) complain(reasons []string, _ *cluster.NodeState) []string {
	return append(reasons, "node(s) were unschedulable")
}
