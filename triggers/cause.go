package triggers

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// CauseOf describes a change for logs and traces.
func CauseOf(change move.Change, now time.Time) move.Cause {
	cause := move.Cause{Kind: move.ObjectChanged, Subject: change.Object().Key(), Node: change.Node(), At: now}
	old, _ := change.Old.(*cluster.Node)
	node, _ := change.New.(*cluster.Node)
	switch {
	case change.Is(move.NodeTainted):
		cause.Kind, cause.Detail = move.NodeTaint, taintList(node.TaintsNotOn(old))
	case change.Is(move.NodeOpened):
		cause.Kind, cause.Detail = move.NodeOpen, howOpened(old, node)
	case change.Is(move.NodeRelabelled):
		cause.Kind, cause.Detail = move.NodeLabel, changedKeys(old.Labels, node.Labels)
	case change.Is(move.NodeLayout | move.NodeMarked | move.NodeFactChanged | move.NodeAdded):
		cause.Kind = move.NodeChanged
	case change.Is(move.PodRestarted):
		cause.Kind, cause.Detail = move.PodRestart, fmt.Sprintf("%d restarts", change.Pod().AllRestarts())
	case change.Pod() != nil:
		cause.Kind = move.PodChanged
	case change.Is(move.NamespaceEdited):
		cause.Kind = move.NamespaceChanged
	case change.Is(move.UsageMeasured):
		cause.Kind = move.UsageSampled
	}
	return cause
}

const leaseRenewed = "renewed its Lease"

func howOpened(old, node *cluster.Node) string {
	switch {
	case node == nil:
		return leaseRenewed
	case old == nil:
		return "added"
	case !old.Ready:
		return "Ready again"
	case old.Cordoned && !node.Cordoned:
		return "uncordoned"
	case node.Outgrew(old):
		return "grew"
	}
	return "lost " + taintList(old.TaintsNotOn(node))
}

func taintList(taints []corev1.Taint) string {
	names := make([]string, len(taints))
	for i := range taints {
		names[i] = taints[i].ToString()
	}
	return strings.Join(names, ",")
}

func changedKeys(old, current map[string]string) string {
	var keys []string
	for key, value := range current {
		if was, had := old[key]; !had || was != value {
			keys = append(keys, key)
		}
	}
	for key := range old {
		if _, has := current[key]; !has {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return strings.Join(keys, ",")
}
