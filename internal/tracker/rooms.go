package tracker

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/stability"
)

// roomTimeouts is how many move timeouts a room gets after its first move, for the other moves and the pod's own start.
const roomTimeouts = 2

// Whenever a pod leaves a node, the scheduler tries every Pending pod again. An attempt that meets the pod's own placeholder
// fails and clears its nomination. So a handover waits for the attempts that the moves set off, and those of the last handover.
const (
	afterMoves    = time.Second
	afterHandover = 200 * time.Millisecond
)

// room is kept from the first move that is made for a Pending pod, until that pod runs.
type room struct {
	move.KeptRoom
	// pod is as the last review saw it.
	pod *cluster.Pod
	// clearedAt is when it last entered RoomCleared.
	clearedAt time.Time
}

func (r *room) goal() goalKey { return goalKey{Owner{r.Profile, r.Strategy}, move.RoomFor(r.pod)} }

// Rooms returns the Pending pods for which room is being made, and where.
func (t *Tracker) Rooms() (rooms []move.Keep) {
	for _, r := range t.rooms {
		if r.pod.Node == "" {
			rooms = append(rooms, move.Keep{Node: r.Pin.Node, Pod: r.pod})
		}
	}
	return rooms
}

// KeepsRoom reports whether any room is that strategy's.
func (t *Tracker) KeepsRoom(owner Owner) bool {
	return slices.ContainsFunc(t.rooms, func(r *room) bool { return r.goal().Owner == owner })
}

func (t *Tracker) roomOf(m *move.Move) *room {
	if i := slices.IndexFunc(t.rooms, func(r *room) bool { return r.goal() == goalKeyOf(m) }); i >= 0 {
		return t.rooms[i]
	}
	return nil
}

// keepRoom is for the start of each move that makes room.
func (t *Tracker) keepRoom(m *trackedMove) {
	pod, r := m.Keep.Pod, t.roomOf(m.Move)
	if r == nil {
		r = &room{pod: pod, KeptRoom: move.KeptRoom{Profile: goalKeyOf(m.Move).Profile, Strategy: m.Strategy, Pin: move.Pin{
			ID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Node: m.Keep.Node, RoomOnly: true,
			Deadline: m.Decided.Add(t.bindingTimeout(m) + roomTimeouts*t.config.MoveTimeout).UTC(),
		}}}
		t.rooms = append(t.rooms, r)
	}
	if r.Phase = move.RoomClearing; m.Keep.Placeholder {
		r.Pin.Room = &move.Room{Requests: cluster.ListOf(&pod.Fresh.Requests), PriorityClass: cluster.PriorityClassOf(t.cluster, pod.Priority)}
	}
}

// roomInForce reports whether the scheduler will have seen the placeholder of the move's room, if there is to be one.
func (t *Tracker) roomInForce(m *trackedMove, now time.Time, progress *Progress) bool {
	r := t.roomOf(m.Move)
	if r == nil || !t.needsPlaceholder(r) {
		return true
	}
	w := t.writeOn(r.Pin.Key())
	return w.phase == writeApplied && !progress.waitsUntil(w.answeredAt.Add(pinLag), now)
}

func (t *Tracker) needsPlaceholder(r *room) bool {
	return r.Pin.Room != nil && r.Phase != move.RoomHandedOver && r.pod.Node == "" && t.config.Pin
}

// roomWithPin returns nil if the pin is not a room's, or that room has ended.
func (t *Tracker) roomWithPin(pin *move.Pin) *room {
	if i := slices.IndexFunc(t.rooms, func(r *room) bool { return pin != nil && pin.RoomOnly && r.Pin.ID == pin.ID }); i >= 0 {
		return t.rooms[i]
	}
	return nil
}

func (t *Tracker) reviewRooms(now time.Time, progress *Progress) {
	for _, r := range slices.Clone(t.rooms) {
		phase, detail := t.reviewRoom(r, now, progress)
		if phase == move.GoalActive {
			continue
		}
		t.rooms = slices.DeleteFunc(t.rooms, func(other *room) bool { return other == r })
		if t.Goals.goals[r.goal()].phase == move.GoalActive {
			t.Goals.finish(r.goal(), phase, detail)
			t.Goals.results[len(t.Goals.results)-1].Pod = r.pod
		}
		if phase == move.GoalMissed {
			t.limiter.BackOff(r.pod.Workload(), "room was made for "+r.pod.Name+" in vain", now)
		}
		progress.Wake |= move.OnMoves
	}
}

func (t *Tracker) reviewRoom(r *room, now time.Time, progress *Progress) (phase move.GoalPhase, detail string) {
	pod := t.current(r.pod)
	if pod != nil {
		r.pod = pod
	}
	switch {
	case pod == nil || pod.Terminating:
		return move.GoalDropped, "the pod was deleted"
	case pod.Node != "" && pod.Phase != corev1.PodPending:
		return move.GoalMet, "it runs on " + pod.Node
	case !progress.waitsUntil(r.Pin.Deadline, now):
		return move.GoalMissed, "it did not run in time"
	case t.Goals.goals[r.goal()].phase != move.GoalActive, t.cluster.Node(r.Pin.Node) == nil, t.consent.DryRun(), !t.consent.Live(pod.Namespace):
		return move.GoalDropped, "its room is no longer being made"
	case r.Phase == move.RoomClearing && t.cleared(r):
		r.Phase, r.clearedAt, progress.Changed = move.RoomCleared, now, true
	case t.stability.Pause == stability.Paused && t.Goals.goals[r.goal()].unstarted > 0:
		return move.GoalDropped, "reseat was paused"
	}
	if r.Phase == move.RoomCleared && t.mayHandOver(r, now, progress) {
		r.Phase, progress.Changed = move.RoomHandedOver, true
	}
	if t.needsPlaceholder(r) {
		if w := t.writeOn(r.Pin.Key()); !w.unanswered() && !w.applied() {
			t.send(&move.Write{Action: move.SetPin, Pin: new(r.Pin)}, progress)
		}
	}
	return move.GoalActive, ""
}

// cleared reports whether every pod that makes way has gone.
func (t *Tracker) cleared(r *room) bool {
	return t.Goals.goals[r.goal()].unstarted <= 0 && !slices.ContainsFunc(t.cluster.Node(r.Pin.Node).Pods, (*cluster.Pod).Stopping) &&
		!slices.ContainsFunc(t.inFlight, func(m *trackedMove) bool { return goalKeyOf(m.Move) == r.goal() && !m.podLeft() })
}

// mayHandOver lets one room at a time give up its placeholder, once the scheduler is likely to be idle.
func (t *Tracker) mayHandOver(r *room, now time.Time, progress *Progress) bool {
	if !t.needsPlaceholder(r) {
		return true
	}
	return !slices.ContainsFunc(t.rooms, t.handingOver) &&
		!progress.waitsUntil(r.clearedAt.Add(afterMoves), now) && !progress.waitsUntil(t.handedOverAt.Add(afterHandover), now)
}

func (t *Tracker) handingOver(r *room) bool {
	w := t.writes[r.Pin.Key()]
	return r.Phase == move.RoomHandedOver && w != nil && (w.applied() || w.unanswered())
}

// restoreRooms takes over an earlier leader's. Each counts as having a move left, until its strategy has looked again.
func (t *Tracker) restoreRooms(rooms []move.KeptRoom) {
	t.rooms = nil
	for _, kept := range rooms {
		if pod := t.cluster.Pod(kept.Pin.Namespace, kept.Pin.Name); pod != nil && pod.UID == kept.Pin.ID {
			r := &room{KeptRoom: kept, pod: pod}
			r.Phase, t.rooms = move.RoomClearing, append(t.rooms, r)
			t.Goals.Adopt(r.goal().Owner, r.goal().Goal, 1)
		}
	}
}
