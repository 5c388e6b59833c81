// This file mirrors kube-scheduler's TaintToleration plugin.

package placement

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// taintFilter refuses a node with a NoSchedule or NoExecute taint that the pod doesn't tolerate.
type taintFilter struct {
	*cycle
	words phrases[[2]string]
}

func (*taintFilter) plugin() plugin { return taintToleration }

func (f *taintFilter) prepare(c *cycle) bool {
	f.cycle = c
	return c.index.anyTainted
}

func (f *taintFilter) admits(id nodeID) bool {
	return !f.summaries[id].Tainted || f.matches.Tolerates(f.nodes[id])
}

func (f *taintFilter) complain(reasons []string, id nodeID) []string {
	taint := f.pod.Rules.Barrier(f.nodes[id].Node)
	return append(reasons, f.words.of([2]string{taint.Key, taint.Value}, func() string {
		return fmt.Sprintf("node(s) had untolerated taint {%s: %s}", taint.Key, taint.Value)
	}))
}

func discourages(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectPreferNoSchedule }

// taintScorer favours the nodes with the fewest untolerated PreferNoSchedule taints.
type taintScorer struct{ untolerated []int64 }

func (*taintScorer) plugin() plugin { return taintToleration }

func (s *taintScorer) prepare(c *cycle) bool {
	s.untolerated = c.counters(len(c.nodes))
	found := false
	for _, node := range c.index.discouraging {
		for i := range node.Taints {
			if discourages(node.Taints[i]) && !c.pod.Rules.Tolerates(&node.Taints[i]) {
				s.untolerated[node.Index]++
				found = true
			}
		}
	}
	return found
}

func (s *taintScorer) score(nodes []nodeID, scores []int64) {
	scaleToBest(s.untolerated, nodes, scores)
	for i := range nodes {
		scores[i] = maxScore - scores[i]
	}
}
