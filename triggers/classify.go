// Package triggers turns what happens in the cluster into keys on a
// rate-limited work queue. It drops noise, lets opened nodes settle, and
// keeps each waiting key in one named state.
package triggers

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Classify says what an update means. Old is nil for an added object, and
// current for a removed one. It reports false for heartbeats and other noise.
func Classify(old, current cluster.Object) (move.Change, bool) {
	change := move.Change{Old: old, New: current}
	switch change.Object().(type) {
	case nil:
	case *cluster.Pod:
		was, _ := old.(*cluster.Pod)
		is, _ := current.(*cluster.Pod)
		change.What = podChanges(was, is)
	case *cluster.Node:
		was, _ := old.(*cluster.Node)
		is, _ := current.(*cluster.Node)
		change.What = nodeChanges(was, is)
	case *cluster.ExpiredLease:
		change.What = when(old == nil, move.NodeClosed) | when(current == nil, move.NodeOpened)
	case *cluster.Namespace:
		change.What = edited(change, move.NamespaceEdited)
	case *cluster.Owner:
		change.What = edited(change, move.OwnerEdited)
	case *cluster.Budget:
		change.What = edited(change, move.BudgetEdited)
	default:
		change.What = edited(change, move.SchedulingEdited)
	}
	return change, change.What != 0
}

func when(happened bool, what move.What) move.What {
	if happened {
		return what
	}
	return 0
}

// edited relies on shrinking to have dropped every field that doesn't matter.
func edited(change move.Change, what move.What) move.What {
	return when(!reflect.DeepEqual(change.Old, change.New), what)
}

func podChanges(old, current *cluster.Pod) move.What {
	switch {
	case current == nil:
		return move.PodLeft
	case old == nil:
		return move.PodCreated | when(current.Node != "", move.PodArrived)
	}
	return when(old.Node != current.Node, move.PodArrived) |
		when(old.Terminating != current.Terminating || old.Finished() != current.Finished(), move.PodLeft) |
		when(old.PodClass != current.PodClass, move.PodEdited) |
		when(old.Ready != current.Ready, move.PodReadiness) |
		when(old.Restarts != current.Restarts || old.InitRestarts != current.InitRestarts, move.PodRestarted) |
		when(!old.SameState(current), move.PodState)
}

func nodeChanges(old, current *cluster.Node) move.What {
	switch {
	case current == nil:
		return move.NodeRemoved
	case old == nil:
		return move.NodeAdded | when(current.Ready, move.NodeOpened)
	}
	lifted := foreign(old.TaintsNotOn(current))
	eased := len(lifted) > 0 || current.Improved(old)
	lifted = slices.DeleteFunc(lifted, func(taint corev1.Taint) bool { return cluster.Lingers(&taint) })
	opened := !old.Ready || old.Cordoned && !current.Cordoned || len(lifted) > 0 || current.Outgrew(old)
	return when(current.Ready && opened, move.NodeOpened) |
		when(current.Ready && eased && !opened, move.NodeEased) |
		when(old.Ready && !current.Ready || !old.Cordoned && current.Cordoned || old.Outgrew(current), move.NodeClosed) |
		when(len(foreign(current.TaintsNotOn(old))) > 0, move.NodeTainted) |
		when(!maps.Equal(old.Labels, current.Labels), move.NodeRelabelled) |
		when(!maps.Equal(old.Marks, current.Marks), move.NodeMarked) |
		when(!old.SameFacts(current), move.NodeFactChanged)
}

// foreign leaves out reseat's own taint, so that its writes trigger nothing.
func foreign(taints []corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(taints, cluster.IsSteerTaint)
}
