package move

import "reseat.dev/reseat/internal/cluster"

// Action is a temporary change to the cluster, or its undoing. It is a closed set.
type Action string

// The actions.
const (
	// Release takes a pod from its ReplicaSet, which then starts another.
	Release Action = "Release"
	PutBack Action = "PutBack"
	// Steer taints a node PreferNoSchedule.
	Steer   Action = "Steer"
	Unsteer Action = "Unsteer"
	// SetPin has the webhook gate a move's replacement, and may reserve its room.
	SetPin Action = "Pin"
	Unpin  Action = "Unpin"
)

// Actions lists every action.
func Actions() []Action { return []Action{Release, PutBack, Steer, Unsteer, SetPin, Unpin} }

// Undoes reports whether the action takes another back.
func (a Action) Undoes() bool { return a == PutBack || a == Unsteer || a == Unpin }

// Write is one change to a pod, a node or the pins.
type Write struct {
	Action Action
	// Pod is set for Release and PutBack, Pin for SetPin and Unpin, and Node for the others.
	Pin  *Pin
	Pod  *cluster.Pod
	Node string
	Undo cluster.Undo
	// HandOver is the Pending pod to which an Unpin gives its room, or nil.
	HandOver *cluster.Pod
	// Move is the one that the write served, or nil if an earlier process made it.
	Move *Move
}

// Subject names what is written to.
func (w *Write) Subject() cluster.Key {
	switch {
	case w.Pod != nil:
		return w.Pod.Key()
	case w.Pin != nil:
		return w.Pin.Key()
	}
	return cluster.NodeKey(w.Node)
}

// Direct reports whether the move begins with its eviction, and needs no Write first.
func (m *Move) Direct() bool {
	return m.Method != Surge && len(m.Steer) == 0 && !m.Pinned && (m.Keep == nil || !m.Keep.Placeholder)
}
