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
)

// Actions lists every action.
func Actions() []Action { return []Action{Release, PutBack, Steer, Unsteer} }

// Undoes reports whether the action takes another back.
func (a Action) Undoes() bool { return a == PutBack || a == Unsteer }

// Write is one patch to a pod or a node.
type Write struct {
	Action Action
	// Pod is set for Release and PutBack, and Node for the others.
	Pod  *cluster.Pod
	Node string
	Undo cluster.Undo
	// Move is the one that the write served, or nil if an earlier process made it.
	Move *Move
}

// Subject names what is written to.
func (w *Write) Subject() cluster.Key {
	if w.Pod != nil {
		return w.Pod.Key()
	}
	return cluster.NodeKey(w.Node)
}

// Direct reports whether the move begins with its eviction, and needs no Write first.
func (m *Move) Direct() bool { return m.Method != Surge && len(m.Steer) == 0 }
