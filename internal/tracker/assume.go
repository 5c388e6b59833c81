package tracker

import (
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
)

// AssumeAll shows every move in flight as made, each Pending pod in the room that is kept for it, and the steer taints as they will be once
// the writes have landed. The caller must have begun a what-if, and undo it afterwards.
func (t *Tracker) AssumeAll(reserved *placement.Reservations, now time.Time) {
	for key, w := range t.writes {
		if key.Kind == cluster.KindNode && w.asGoodAsUndone() {
			cluster.AssumeSteered(t.cluster, false, key.Name)
		}
	}
	cluster.AssumeSteered(t.cluster, true, t.SteeredNodes()...)
	for _, m := range t.inFlight {
		t.assume(m, reserved, now)
	}
	for _, room := range t.Rooms() {
		if pod := t.current(room.Pod); pod != nil && pod.Node == "" {
			t.cluster.Put(pod.AssumedOn(room.Node))
		}
	}
}

// Assume is AssumeAll for one move that has just started.
func (t *Tracker) Assume(m *move.Move, reserved *placement.Reservations, now time.Time) {
	cluster.AssumeSteered(t.cluster, true, m.Steer...)
	t.assume(t.find(m), reserved, now)
}

// assume shows the pod leaving and its replacement on the likeliest node, and keeps
// room on the other nodes that could win.
func (t *Tracker) assume(m *trackedMove, reserved *placement.Reservations, now time.Time) {
	if old := t.current(m.Pod); old != nil && !old.Terminating {
		t.cluster.Put(old.Leaving())
	}
	replacement := t.current(m.replacement)
	if m.Next == nil || m.To == "" || replacement != nil && (replacement.Node != "" || replacement.Unschedulable() != "") {
		return
	}
	if replacement != nil {
		t.cluster.Put(replacement.AssumedOn(m.To))
	} else {
		t.cluster.Put(m.Pod.StandIn(m.Next, m.To, false, now))
	}
	m.Rivals = t.cluster.Renumbered(m.Rivals)
	reserved.AddWide(m.Next, m.Rivals)
}
