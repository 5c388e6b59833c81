package move

import (
	"time"

	"reseat.dev/reseat/internal/cluster"
)

// Goal names an end that takes several moves, which are worth making only together.
// Its JSON form is a stable format.
type Goal struct {
	Kind    GoalKind    `json:"kind"`
	Subject cluster.Key `json:"subject"`
}

// GoalKind is a closed set.
type GoalKind string

// The kinds of goal.
const (
	// EmptyNode is the goal of moving every pod off the subject node.
	EmptyNode GoalKind = "EmptyNode"
	// PlacePod is the goal of having the subject, a Pending pod, run.
	PlacePod GoalKind = "PlacePod"
)

// RoomFor returns the goal of having a Pending pod run.
func RoomFor(pod *cluster.Pod) Goal { return Goal{PlacePod, pod.Key()} }

// Keep is what a goal keeps free.
type Keep struct {
	Node string
	// Pod is the Pending pod that the room is for. Placeholder says that one holds the room meanwhile.
	Pod         *cluster.Pod
	Placeholder bool
	// EmptyFor is how long a node that has been emptied stays tainted. It may be zero.
	EmptyFor time.Duration
}

// Emptying returns the goal of emptying a node.
func Emptying(node string) Goal { return Goal{EmptyNode, cluster.NodeKey(node)} }

func (g Goal) String() string { return string(g.Kind) + " " + g.Subject.Name }

// GoalPhase is how far a goal has come. internal/tracker has the transitions.
type GoalPhase string

// The phases of a goal.
const (
	// GoalActive: all its moves were possible at the last check.
	GoalActive GoalPhase = "Active"
	// GoalMet: all its moves were made and each helped, or its Pending pod runs.
	GoalMet GoalPhase = "Met"
	// GoalMissed: all its moves were made and one did not help, or its Pending pod did not run in time.
	GoalMissed GoalPhase = "Missed"
	// GoalDropped: a check found that it can't be met, so its remaining moves are not made.
	GoalDropped GoalPhase = "Dropped"
)

// GoalResult is the end of a Goal.
type GoalResult struct {
	Goal     Goal
	Strategy string
	Phase    GoalPhase
	Detail   string
	// Pod is the subject of a PlacePod goal, if room was begun for it.
	Pod *cluster.Pod
}
