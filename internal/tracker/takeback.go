package tracker

import (
	"iter"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// ToTakeBack yields the replacements of a profile's moves that have failed on a new node, each with the reason to move it.
func (t *Tracker) ToTakeBack(profile string) iter.Seq2[*cluster.Pod, string] {
	return func(yield func(*cluster.Pod, string) bool) {
		for _, m := range t.failed {
			pod := t.current(m.replacement)
			if m.Profile == profile && m.Lateness == move.Overdue && t.canTakeBack(m, pod) && !yield(pod, "it was moved here, and "+m.trouble()) {
				return
			}
		}
	}
}

// canTakeBack reports whether the replacement failed after it was bound to another node than the old pod's.
// Only the move's first replacement is taken back. The pod that then takes its place stays, whatever becomes of it.
func (t *Tracker) canTakeBack(m *trackedMove, pod *cluster.Pod) bool {
	return (t.config.Steer || t.config.Pin) && m.Healthy && (m.Outlook == move.Crashed || m.Outlook == move.NeverReady) &&
		pod != nil && pod.Live() && pod.Node != "" && pod.Node != m.Pod.Node && (m.Phase != move.PhaseFailed || m.endedWith(pod))
}

// trouble completes a sentence whose subject is the replacement.
func (m *trackedMove) trouble() string {
	if m.Outlook == move.Crashed {
		return "crashed"
	}
	return "has not turned Ready"
}
