package strategies

import (
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Goal is several moves that are worth making only together. It carries no plan from one
// run to the next: the strategy describes it afresh, with the pods that have yet to move.
type Goal struct {
	move.Goal
	// Pods must all move, in this order. There is at least one.
	Pods    []*cluster.Pod
	Propose func(*cluster.Pod) Proposal
}

// Goals is what a ClusterStrategy may ask of the planner about its goals.
type Goals interface {
	// Adopt checks that all the goals can be met together, and if so makes them active. It
	// makes no move. If one can't be met, it reports the hold and returns that goal.
	Adopt(...Goal) (answer Answer, blocked move.Goal)
	// Pursue checks that a goal can still be met, and starts as many of its moves as may start
	// now. The answer is Accepted if that was all of them, and Refused if the goal is dropped.
	Pursue(Goal) Answer
	// Active reports whether the goal was adopted or pursued, and has not ended.
	Active(move.Goal) bool
	// Begun reports whether the Effort has a goal, active or ended, that was not dropped.
	Begun() bool
}
