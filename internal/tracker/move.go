package tracker

import (
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Expectation is what the planner knew and predicted when it decided a move.
type Expectation struct {
	// Next is the class of the replacement, or nil if no landing was predicted.
	Next     *cluster.PodClass
	Replicas cluster.Replicas
	Budgets  []*cluster.Budget
	// Rivals are the nodes other than To that could win, and Futile those where a landing would not help.
	Rivals, Futile cluster.NodeSet
}

// trackedMove is a move, and what has become of it. All that decides a later transition is
// in its Tracking, which is saved, or can be found again in the cluster.
type trackedMove struct {
	*move.Move
	Expectation
	move.Tracking

	// taintsAssumed are the nodes whose steer taint the prediction relied on, the move's own or not.
	taintsAssumed []string
	surge         surge
	// unclearAnswer is the answer to the eviction, if it left open whether the pod was evicted.
	unclearAnswer *move.Hold
	// replacement is the pod as it was created, or nil.
	replacement *cluster.Pod
	// relapse is why a strategy wants the replacement gone as well, or "".
	relapse string
	// waitingOn is the detail of its outlook.
	waitingOn string
	// record is the move as it was last reported, once it has left flight.
	record move.Record
}

// matchReplacement gives a new pod to the oldest move that its workload owes a replacement.
func (t *Tracker) matchReplacement(pod *cluster.Pod) {
	for m := range t.inFlightOrFailed {
		// Of the pods that a scale-up makes at the same time, the one with the gate stands for the replacement.
		gated := pod.PinGated && m.Pinned && m.Phase != move.PhaseFailed && (m.replacement == nil || !m.replacement.PinGated)
		if known := t.current(m.replacement); !m.couldBeReplacedBy(pod) || known != nil && known.Live() && !gated {
			continue
		}
		// If the move took the replacement of a failed one, that failure lasts until the new pod has proved itself.
		for _, failed := range t.failed {
			if failed.replacement != nil && failed.replacement.UID == m.Pod.UID {
				failed.replacement = pod
			}
		}
		m.replacement, m.ReadyRestarts, m.Misplaced = pod, nil, false
		return
	}
}

// endedWith reports whether the pod is the replacement by which a move that has left flight was judged.
func (m *trackedMove) endedWith(pod *cluster.Pod) bool {
	return pod.Name == m.record.Replacement && pod.Node == m.record.Landed
}

func (m *trackedMove) couldBeReplacedBy(pod *cluster.Pod) bool {
	if !m.Replaced || pod.UID == m.Pod.UID || pod.Workload() != m.Pod.Workload() {
		return false
	}
	switch pod.Owner.Kind {
	case cluster.KindStatefulSet:
		return pod.Name == m.Pod.Name
	case cluster.KindDaemonSet:
		return pod.Nominated == m.Pod.Node || pod.Node == m.Pod.Node
	default:
		return true
	}
}

// awaitsBinding reports whether the scheduler has yet to place the replacement.
func (t *Tracker) awaitsBinding(m *trackedMove) bool {
	replacement := t.current(m.replacement)
	return m.Replaced && (replacement == nil || replacement.Node == "" || replacement.Assumed)
}
