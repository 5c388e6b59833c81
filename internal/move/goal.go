package move

import "reseat.dev/reseat/internal/cluster"

// Goal names an end that takes several moves, which are worth making only together.
// Its JSON form is a stable format.
type Goal struct {
	Kind    GoalKind    `json:"kind"`
	Subject cluster.Key `json:"subject"`
}

// GoalKind is a closed set.
type GoalKind string

// EmptyNode is the goal of moving every pod off the subject node.
const EmptyNode GoalKind = "EmptyNode"

// Emptying returns the goal of emptying a node.
func Emptying(node string) Goal { return Goal{EmptyNode, cluster.NodeKey(node)} }

func (g Goal) String() string { return string(g.Kind) + " " + g.Subject.Name }

// GoalPhase is how far a goal has come. internal/tracker has the transitions.
type GoalPhase string

// The phases of a goal.
const (
	// GoalActive: all its moves were possible at the last check.
	GoalActive GoalPhase = "Active"
	// GoalMet: all its moves were made, and each helped.
	GoalMet GoalPhase = "Met"
	// GoalMissed: all its moves were made, and one did not help.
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
}
