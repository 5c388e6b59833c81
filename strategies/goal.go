package strategies

import (
	"iter"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Goal is several moves that are worth making only together. It carries no plan from one
// run to the next: the strategy describes it afresh, with the pods that have yet to move.
type Goal struct {
	move.Goal
	// Keep is nil unless what the goal frees is to be kept free.
	Keep *move.Keep
	// Pods must all move, in this order.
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
	// Rooms returns what the active goals keep for Pending pods. The model shows each such pod in its room.
	Rooms() []move.Keep
	// Drop gives up a goal, if it is active.
	Drop(goal move.Goal, why string)
	// Yield has the strategy run again at once, after any more urgent work. Its Effort is kept.
	Yield()
}

// Trials answers the questions of a strategy that plans several moves. It reads the model as it is, what-ifs included.
type Trials interface {
	// Immovable returns what would hold the pod wherever it went, or nil. Waiting its turn doesn't count.
	Immovable(Proposal) *move.Hold
	// FirstLanding returns the first of the nodes to which the pod's replacement could be pinned, or nil.
	FirstLanding(Proposal, iter.Seq[*cluster.NodeState]) *cluster.NodeState
	// WhyNoLanding returns what keeps the replacement off the nodes, or nil if that is only their room.
	WhyNoLanding(Proposal, []*cluster.NodeState) *move.Hold
	// Fits reports whether a Pending pod would pass every filter on the node, and be safe there.
	Fits(*cluster.Pod, *cluster.NodeState) bool
	// BackingOff returns the back-off of the pod's workload, or nil.
	BackingOff(*cluster.Pod) *move.Hold
}

// workPerRun is how much searching a run may do before it yields.
const workPerRun = 3_000_000

// plannedMove has a proposal keep to the node that a search has chosen, if pins can see to that.
func (v *View) plannedMove(p Proposal, to *cluster.NodeState) Proposal {
	if helps := p.Helps; v.Pinning && to != nil {
		p.Toward, p.Vacating, p.Helps = to, nil, func(node *cluster.NodeState) bool { return node == to && helps(node) }
	}
	return p
}
