package tracker

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/move"
)

// Standing is how a move stands that has not had its last word.
type Standing struct {
	Phase   move.Phase `json:"phase,omitempty"`
	Overdue bool       `json:"overdue,omitempty"`
	// Cause says why the replacement is not available yet.
	Cause string `json:"cause,omitempty"`
}

// Standings describes the moves in flight and on probation, by the UID of the moved pod.
func (t *Tracker) Standings() map[types.UID]Standing {
	standings := map[types.UID]Standing{}
	for _, m := range slices.Concat(t.inFlight, t.probation) {
		standings[m.Pod.UID] = Standing{Phase: m.Phase}
		if m.Phase != move.PhaseProbation {
			standings[m.Pod.UID] = Standing{m.Phase, m.Lateness != move.OnTime, m.waitingOn}
		}
	}
	return standings
}

// BreakerCauses says what went wrong with each move that the breaker counts.
func (t *Tracker) BreakerCauses() (causes []string) {
	for m := range t.inFlightOrFailed {
		if t.limiter.Breaker.Counts(m.Move) {
			causes = append(causes, fmt.Sprintf("%s: %s", m.Pod, cmp.Or(m.record.Detail, m.waitingOn, "its replacement is overdue")))
		}
	}
	return causes
}
