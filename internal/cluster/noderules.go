package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// NodeRules are the parts of a pod's spec that choose nodes by their labels and
// taints. Pods with the same rules share one value, so a pointer is a cache key.
type NodeRules struct {
	NodeSelector map[string]string
	Affinity     *corev1.NodeAffinity
	Tolerations  []corev1.Toleration

	required  nodeaffinity.RequiredNodeAffinity
	preferred *nodeaffinity.PreferredSchedulingTerms
}

func newNodeRules(selector map[string]string, affinity *corev1.NodeAffinity, tolerations []corev1.Toleration) *NodeRules {
	r := &NodeRules{NodeSelector: selector, Affinity: affinity, Tolerations: tolerations}
	r.required = nodeaffinity.NewRequiredNodeAffinity(selector, &corev1.Affinity{NodeAffinity: affinity})
	if affinity != nil && len(affinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
		// An unreadable preference prefers nothing, and so moves nothing.
		if terms, err := nodeaffinity.NewPreferredSchedulingTerms(affinity.PreferredDuringSchedulingIgnoredDuringExecution); err == nil {
			r.preferred = terms
		}
	}
	return r
}

// Requires reports whether the rules rule out any node by its labels.
func (r *NodeRules) Requires() bool {
	return len(r.NodeSelector) > 0 || r.Affinity != nil && r.Affinity.RequiredDuringSchedulingIgnoredDuringExecution != nil
}

// Confined reports whether the rules choose nodes by more than their operating
// system and architecture, which many charts require as a matter of course.
func (r *NodeRules) Confined() bool {
	chooses := func(key string) bool {
		key = strings.TrimPrefix(key, "beta.")
		return key != corev1.LabelOSStable && key != corev1.LabelArchStable
	}
	for key := range r.NodeSelector {
		if chooses(key) {
			return true
		}
	}
	if r.Affinity == nil || r.Affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	return !slices.ContainsFunc(r.Affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return len(term.MatchFields) == 0 && !slices.ContainsFunc(term.MatchExpressions, func(e corev1.NodeSelectorRequirement) bool { return chooses(e.Key) })
	})
}

// Prefers reports whether the rules have a preferred node affinity.
func (r *NodeRules) Prefers() bool { return r.preferred != nil }

// Selects reports whether the node meets the node selector and the required
// affinity. A term that can't be read matches nothing, as in the scheduler.
func (r *NodeRules) Selects(node *Node) bool {
	if !r.Requires() {
		return true
	}
	matches, err := r.required.Match(node.asAPI())
	return matches && err == nil
}

// Preference sums the weights of the preferred terms that the node matches.
func (r *NodeRules) Preference(node *Node) int64 {
	if r.preferred == nil {
		return 0
	}
	return r.preferred.Score(node.asAPI())
}

// Tolerates reports whether one of the tolerations covers the taint.
func (r *NodeRules) Tolerates(taint *corev1.Taint) bool {
	for i := range r.Tolerations {
		// Where comparison operators are off, the API server admits no pod with one.
		if r.Tolerations[i].ToleratesTaint(klog.Logger{}, taint, true) {
			return true
		}
	}
	return false
}

// Barrier returns a NoSchedule or NoExecute taint of the node that is not
// tolerated, or nil.
func (r *NodeRules) Barrier(node *Node) *corev1.Taint {
	for i := range node.Taints {
		if taint := &node.Taints[i]; taint.Effect != corev1.TaintEffectPreferNoSchedule && !r.Tolerates(taint) {
			return taint
		}
	}
	return nil
}

// AwaitsBoot reports whether only boot taints keep such a pod off the node.
func (r *NodeRules) AwaitsBoot(node *Node) bool {
	for i := range node.Taints {
		taint := &node.Taints[i]
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !IsBootTaint(taint.Key) && !r.Tolerates(taint) {
			return false
		}
	}
	return !node.Cordoned && r.Selects(node)
}

func (n *Node) asAPI() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}
}

// Dislikes reports whether the node has a PreferNoSchedule taint that is not tolerated.
func (r *NodeRules) Dislikes(node *Node) bool {
	return slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectPreferNoSchedule && !r.Tolerates(&taint)
	})
}
