package strategies

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// NodeTaints moves pods off a node that has a taint they do not tolerate.
type NodeTaints struct {
	policy.Scope
	// IncludePreferNoSchedule also acts on PreferNoSchedule taints.
	IncludePreferNoSchedule bool `json:"includePreferNoSchedule" harmless:"true"`
	// ExcludedTaints are ignored. Each is "key" or "key=value".
	ExcludedTaints []string `json:"excludedTaints"`
	// IncludedTaints, when present, are the only taints acted on; an empty list names none.
	IncludedTaints []string `json:"includedTaints" empty:"kept"`
}

// Check implements policy.Args.
func (s *NodeTaints) Check(r *policy.Report) {
	switch {
	case len(s.IncludedTaints) > 0 && len(s.ExcludedTaints) > 0:
		r.Refuse("includedTaints", "includedTaints and excludedTaints are both set", "keep one of them")
	case s.IncludedTaints != nil && len(s.IncludedTaints) == 0:
		r.Warn("includedTaints", "an empty includedTaints matches no taint, so nothing will move", "list the taints, or remove the key")
	}
	checkTaintPatterns(r, "excludedTaints", s.ExcludedTaints)
	checkTaintPatterns(r, "includedTaints", s.IncludedTaints)
	r.Differs("A cordon is not a drain: taints that Kubernetes, autoscalers and node agents set move pods only when includedTaints lists them.")
}

// checkTaintPatterns refuses a pattern that no taint can match, such as kubectl's key=value:Effect.
func checkTaintPatterns(r *policy.Report, field string, patterns []string) {
	for _, pattern := range patterns {
		key, value, _ := strings.Cut(pattern, "=")
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			r.Refuse(field, fmt.Sprintf("%q in %s can match no taint", pattern, field), "write key or key=value, with no effect and no wildcard")
		}
	}
}

// Rank implements Strategy.
func (*NodeTaints) Rank() move.Rank { return move.HardRule }

// Concerns implements Strategy.
func (s *NodeTaints) Concerns(v *View, change move.Change) []move.Scope {
	node := v.Node(change.Node())
	switch {
	case node == nil || !s.actsOnAny(node):
		return nil
	case change.Is(move.NodeTainted | move.NodeAdded | move.NodeRelabelled):
		return v.ownNode(change)
	case change.Is(move.PodArrived | move.PodEdited):
		return ownWorkload(change)
	}
	return nil
}

// Suspects implements Screener.
func (s *NodeTaints) Suspects(v *View) iter.Seq[*cluster.Workload] {
	return v.workloadsOn(s.actsOnAny).all()
}

// Propose implements WorkloadStrategy.
func (s *NodeTaints) Propose(v *View, workload cluster.Key) {
	v.offerEach(workload, func(pod *cluster.Pod) (Proposal, bool) {
		node := v.host(pod)
		if node == nil {
			return Proposal{}, false
		}
		taint := s.worst(pod, node)
		if taint == nil {
			return Proposal{}, false
		}
		proposal := Proposal{Rank: move.HardRule, Why: "it does not tolerate the taint " + taint.ToString()}
		if taint.Effect == corev1.TaintEffectPreferNoSchedule {
			proposal.Rank = move.Preference
			proposal.Helps = func(to *cluster.NodeState) bool { return s.worst(pod, to) == nil }
		}
		return proposal, true
	})
}

// Guard implements Guard. The scheduler itself keeps pods off the harder taints.
func (s *NodeTaints) Guard(v *View, pod *cluster.Pod) Objection {
	if !s.IncludePreferNoSchedule || s.worst(pod, v.Node(pod.Node)) != nil {
		return nil
	}
	return func(to *cluster.NodeState) (string, move.Rank) {
		if taint := s.worst(pod, to); taint != nil {
			return "it does not tolerate the taint " + taint.ToString() + " there", move.Preference
		}
		return "", 0
	}
}

// worst returns the strongest taint that should move the pod off the node, or nil.
func (s *NodeTaints) worst(pod *cluster.Pod, node *cluster.NodeState) *corev1.Taint {
	var worst *corev1.Taint
	for i := range node.Taints {
		taint := &node.Taints[i]
		if s.actsOn(taint) && !pod.Rules.Tolerates(taint) && (worst == nil || worst.Effect == corev1.TaintEffectPreferNoSchedule) {
			worst = taint
		}
	}
	return worst
}

func (s *NodeTaints) actsOnAny(node *cluster.NodeState) bool {
	return slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool { return s.actsOn(&taint) })
}

// actsOn leaves NoExecute taints to Kubernetes, which evicts for them itself.
func (s *NodeTaints) actsOn(taint *corev1.Taint) bool {
	if taint.Effect != corev1.TaintEffectNoSchedule && (taint.Effect != corev1.TaintEffectPreferNoSchedule || !s.IncludePreferNoSchedule) {
		return false
	}
	names := func(pattern string) bool {
		key, value, valued := strings.Cut(pattern, "=")
		return key == taint.Key && (!valued || value == taint.Value)
	}
	if s.IncludedTaints != nil {
		return slices.ContainsFunc(s.IncludedTaints, names)
	}
	return !cluster.IsAutomaticTaint(taint.Key) && !slices.ContainsFunc(s.ExcludedTaints, names)
}
