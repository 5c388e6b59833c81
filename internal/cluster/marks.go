package cluster

import (
	"encoding/json"
	"strings"
	"time"
)

// Marks are the annotations that reseat reads. All others are dropped.
type Marks map[string]string

// reseat's own annotations.
const (
	MarkEnabled = "reseat.dev/enabled"
	MarkMove    = "reseat.dev/move"
	// MarkMoveTo asks for a pod to move to one node, and MarkMoveBy says who asked for a move.
	MarkMoveTo = "reseat.dev/move-to"
	MarkMoveBy = "reseat.dev/move-by"
	// MarkVolumes, on a namespace, lets its pods make optional moves with their claims.
	MarkVolumes = "reseat.dev/volumes"
	// MarkPrice is what a node costs for an hour.
	MarkPrice   = "reseat.dev/price"
	MarkSurge   = "reseat.dev/surge"
	MarkWindows = "reseat.dev/windows"
)

// Other tools' annotations that reseat honours.
const (
	MarkEvict              = "descheduler.alpha.kubernetes.io/evict"
	MarkPreferNoEviction   = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
	MarkRequestEvictOnly   = "descheduler.alpha.kubernetes.io/request-evict-only"
	MarkEvictionInProgress = "descheduler.alpha.kubernetes.io/eviction-in-progress"
	MarkDoNotDisrupt       = "karpenter.sh/do-not-disrupt"
	MarkDoNotEvict         = "karpenter.sh/do-not-evict"
	MarkSafeToEvict        = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	MarkScaleDownDisabled  = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	MarkEvictionCost       = "scheduling.koordinator.sh/eviction-cost"
	MarkSoftEviction       = "scheduling.koordinator.sh/soft-eviction"
	MarkRawAllocatable     = "node.koordinator.sh/raw-allocatable"
	MarkDeletionCost       = "controller.kubernetes.io/pod-deletion-cost"
)

// Has reports whether the annotation is present, whatever its value.
func (m Marks) Has(key string) bool {
	_, ok := m[key]
	return ok
}

// Is compares an annotation's value as people mean it, ignoring case and blanks.
func (m Marks) Is(key, value string) bool {
	return strings.EqualFold(strings.TrimSpace(m[key]), value)
}

// MoveTo returns the node that a pod asks to move to, or "".
func (m Marks) MoveTo() string { return strings.TrimSpace(m[MarkMoveTo]) }

// AsksForMove reports whether a pod asks to move, to one node or to any.
func (m Marks) AsksForMove() bool { return len(m) > 0 && (m.Is(MarkMove, "true") || m.MoveTo() != "") }

// LeavingInBackground reports whether the pod has been asked to leave, and something
// other than the kubelet is to remove it.
func LeavingInBackground(pod *Pod) bool {
	return pod.Marks.Has(MarkSoftEviction) || pod.Marks.Has(MarkEvictionInProgress) && pod.Marks.Has(MarkRequestEvictOnly)
}

// SoftEvictedAt returns when the pod was given MarkSoftEviction, or zero if that can't be read.
func SoftEvictedAt(pod *Pod) time.Time {
	var mark struct{ Timestamp time.Time }
	_ = json.Unmarshal([]byte(pod.Marks[MarkSoftEviction]), &mark) // an error leaves the time zero
	return mark.Timestamp
}

func isMark(key string) bool {
	switch key {
	case MarkDoNotDisrupt, MarkDoNotEvict, MarkSafeToEvict, MarkScaleDownDisabled,
		MarkEvictionCost, MarkSoftEviction, MarkRawAllocatable, MarkDeletionCost:
		return true
	}
	return hasPrefix(key, "reseat.dev/", "descheduler.alpha.kubernetes.io/")
}

func marksOf(annotations map[string]string) Marks {
	var marks Marks
	for key, value := range annotations {
		if !isMark(key) {
			continue
		}
		if marks == nil {
			marks = Marks{}
		}
		marks[strings.Clone(key)] = value
	}
	return marks
}
