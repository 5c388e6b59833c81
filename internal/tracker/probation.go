package tracker

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/move"
)

// reviewProbation fails the moves whose replacement has crashed, and ends those whose time is up. There can be
// hundreds of them and a review follows every batch of updates, so it looks at them only if something is due.
func (t *Tracker) reviewProbation(now time.Time, progress *Progress) {
	if len(t.probation) > 0 && (t.probationStale || !now.Before(t.probation[0].ProbationEnds)) {
		t.probation = slices.DeleteFunc(t.probation, func(m *trackedMove) bool { return t.endProbation(m, now, progress) })
	}
	if t.probationStale = false; len(t.probation) > 0 {
		progress.reviewAt(t.probation[0].ProbationEnds)
	}
}

// endProbation reports whether the probation is over.
func (t *Tracker) endProbation(m *trackedMove, now time.Time, progress *Progress) bool {
	pod := t.current(m.replacement)
	if pod == nil || pod.Terminating { // it was scaled away, rolled or moved on, which says nothing of this move
		m.enter(finalPhase(m.Outlook))
		progress.Changed = true
		return true
	}
	crash := t.crash(m, pod)
	// If reseat was away when the probation ended, one mishap that came after that end doesn't count.
	if crash != "" && pod.ReadyChanged().After(m.ProbationEnds) && pod.AllRestarts() <= *m.ReadyRestarts+1 && now.After(m.ProbationEnds) {
		crash = ""
	}
	switch {
	case crash != "":
		m.enter(move.PhaseFailed)
		result := verdict{outcome: move.Crashed, detail: crash, replacement: pod.Name, landed: pod.Node}.result(m, now)
		result.Revises = m.Outlook
		t.report(m, result, progress)
		t.arrivals[pod.UID] = arrival{at: t.arrivals[pod.UID].at}
		m.Lateness = move.OnTime // a resume excuses only the failures that came before it
		t.countFailure(m, true, now)
	case now.Before(m.ProbationEnds):
		if node := t.cluster.Node(pod.Node); node != nil && node.Up() {
			return false
		}
		m.enter(finalPhase(m.Outlook)) // its node has gone down, and the restart after its boot would be no crash
	default:
		m.enter(finalPhase(m.Outlook))
		t.clearCrashesBefore(m)
	}
	progress.Changed = true
	if t.trials[pod.Node].FailedPod != "" {
		progress.Wake |= move.OnMoves
	}
	return true
}
