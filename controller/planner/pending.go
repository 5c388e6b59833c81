package planner

import (
	"cmp"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
)

const (
	// pendingPredictions bounds the work for a flood of Pending pods. Beyond it,
	// a pod is taken to land where the last one like it would.
	pendingPredictions = 64
	// longPending is when a pod that seems to fit is clearly not about to be bound.
	longPending = time.Minute
)

// reservations returns the room that moves in flight and Pending pods are about to take.
func (s *Session) reservations() *placement.Reservations {
	if !s.pendingReserved {
		s.pendingReserved = true
		s.reservePending()
	}
	return &s.reserved
}

// reservePending keeps room for the pods that the scheduler has yet to place,
// unless they fit nowhere.
func (s *Session) reservePending() {
	var pending []*cluster.Pod
	for pod := range s.env.Cluster.Unscheduled() {
		if _, nowhere := s.unschedulable[pod.PodClass]; pod.Live() && !pod.Gated && !nowhere {
			pending = append(pending, pod)
		}
	}
	slices.SortFunc(pending, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created), cmp.Compare(a.UID, b.UID))
	})
	landings := map[*cluster.PodClass][]*cluster.NodeState{}
	for i, pod := range pending {
		nodes, known := landings[pod.PodClass]
		if nominated := s.env.Cluster.Node(pod.Nominated); nominated != nil {
			// A DaemonSet's pod names its node whether or not it fits there.
			if pod.Owner.Kind == cluster.KindDaemonSet && !s.env.Predictor.MightFit(pod.PodClass, nominated) {
				continue
			}
			nodes = []*cluster.NodeState{nominated}
		} else if !known || len(nodes) > 0 && i < pendingPredictions {
			nodes = s.landingsOf(pod)
			landings[pod.PodClass] = nodes
		}
		if len(nodes) > 0 {
			s.reserved.Add(pod.PodClass, nodes)
		}
	}
}

func (s *Session) landingsOf(pod *cluster.Pod) []*cluster.NodeState {
	prediction := s.env.Predictor.Predict(pod.PodClass, placement.Options{Reserved: &s.reserved})
	switch {
	case prediction.Hold != nil:
		if prediction.Hold.Reason == move.NoRoom && pod.Unschedulable() != "" {
			s.unschedulable[pod.PodClass] = struct{}{}
		}
		return nil
	case prediction.FiltersOnly || len(prediction.Samples) > 0 || s.env.Now.Sub(pod.Created) > longPending:
		// Room kept on every node that it might take would hold all other moves.
		return []*cluster.NodeState{prediction.Likely}
	}
	return prediction.Winners
}

// observePending forgets that a pod fits nowhere once that may have changed.
func (p *Planner) observePending(change move.Change) {
	switch node := p.env.Cluster.Node(change.Node()); {
	case change.Is(move.NodeLayout | move.SchedulingEdited):
		clear(p.unschedulable)
	case change.Is(move.PodLeft) && change.Pod().Node == "":
		delete(p.unschedulable, change.Pod().PodClass)
	case change.Is(move.PodLayout) && node != nil:
		for class := range p.unschedulable {
			if p.env.Predictor.MightFit(class, node) {
				delete(p.unschedulable, class)
			}
		}
	}
}
