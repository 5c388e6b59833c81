// This file mirrors kube-scheduler's NodeUnschedulable plugin.

package placement

import corev1 "k8s.io/api/core/v1"

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// cordonFilter refuses a cordoned node, even before its taint has appeared.
type cordonFilter struct{ *cycle }

func (*cordonFilter) plugin() plugin { return nodeUnschedulable }

func (f *cordonFilter) prepare(c *cycle) bool {
	f.cycle = c
	return c.index.anyCordoned && !c.pod.Rules.Tolerates(&cordonTaint)
}

func (f *cordonFilter) admits(id nodeID) bool { return !f.summaries[id].Cordoned }

func (*cordonFilter) complain(reasons []string, _ nodeID) []string {
	return append(reasons, "node(s) were unschedulable")
}
