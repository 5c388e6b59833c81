package tracker

import (
	"fmt"
	"slices"

	"reseat.dev/reseat/internal/move"
)

// transitions has the phases that may follow each phase. Besides these, a move in any
// of them may become Failed or Cancelled. docs/architecture.md draws this table.
var transitions = map[move.Phase][]move.Phase{
	move.PhasePreparing: {move.PhaseEvicting, move.PhaseSurging},
	// A surge goes straight to Leaving if someone else deletes its pod.
	move.PhaseSurging: {move.PhaseEvicting, move.PhaseLeaving},
	// A surge whose eviction is refused, or turns out not to have happened, tries again.
	move.PhaseEvicting:            {move.PhaseLeaving, move.PhaseSurging},
	move.PhaseLeaving:             {move.PhaseAwaitingReplacement, move.PhaseSurging},
	move.PhaseAwaitingReplacement: {move.PhaseStarting, move.PhaseSucceeded},
	// A replacement may be deleted while it starts.
	move.PhaseStarting:  {move.PhaseProbation, move.PhaseSucceeded, move.PhaseAwaitingReplacement},
	move.PhaseProbation: {move.PhaseSucceeded},
}

// enter is the only place where a move's phase changes. It panics on a transition that
// the table lacks, because evicting on from an unknown state is worse than a restart.
func (m *trackedMove) enter(next move.Phase) {
	allowed, open := transitions[m.Phase]
	if next != m.Phase && !slices.Contains(allowed, next) && (!open || next != move.PhaseFailed && next != move.PhaseCancelled) {
		panic(fmt.Sprintf("the move of %s can't go from %s to %s", m.Pod, m.Phase, next))
	}
	m.Phase = next
}

// beforeEviction reports whether the API server has yet to take the eviction.
func (m *trackedMove) beforeEviction() bool {
	return m.Phase == move.PhasePreparing || m.Phase == move.PhaseSurging || m.Phase == move.PhaseEvicting
}

// podLeft reports whether the pod of a move in flight has been seen terminating or gone.
func (m *trackedMove) podLeft() bool { return !m.beforeEviction() && m.Phase != move.PhaseLeaving }

func finalPhase(outcome move.Outcome) move.Phase {
	switch outcome {
	case move.Helped:
		return move.PhaseSucceeded
	case move.Cancelled:
		return move.PhaseCancelled
	default:
		return move.PhaseFailed
	}
}
