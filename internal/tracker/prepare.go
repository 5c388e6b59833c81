package tracker

import (
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/stability"
)

// reviewPreparing first has the move's nodes tainted, or its pin set. Then it asks for the eviction
// or, in a surge, for the pod's release.
func (t *Tracker) reviewPreparing(m *trackedMove, now time.Time, progress *Progress) {
	if t.writes[m.Pod.Key()].unanswered() {
		return
	}
	switch {
	case !t.stays(m.Pod) || t.revoked(m, now) != "":
		t.withdraw(m, nil, now, progress)
	case t.stability.Pause == stability.PauseUnknown:
		if !progress.waitsUntil(m.Decided.Add(taintTimeout), now) {
			t.withdraw(m, nil, now, progress)
		}
	case !t.taintsInForce(m, now, progress):
		if !progress.waitsUntil(m.Decided.Add(taintTimeout), now) {
			t.withdraw(m, move.Holdf(move.CannotSteer, 0, "the taint %s did not stay on its node", cluster.SteerTaint), now, progress)
		}
	case !t.pinInForce(m, now, progress), !t.roomInForce(m, now, progress):
	case m.Method == move.Surge:
		undo := t.undoBy(now.Add(t.surgeTimeout(m)))
		undo.ReplicaSet, undo.Since = m.Pod.Origin(), now.Truncate(time.Second)
		undo.Deployment = cluster.Custodian{Name: m.Pod.Workload().Name, UID: m.WorkloadUID}
		t.send(&move.Write{Action: move.Release, Pod: m.Pod, Undo: undo, Move: m.Move}, progress)
	default:
		t.evict(m, progress)
	}
}

// revoked says why the move is no longer allowed, or returns "". Its pod must exist.
func (t *Tracker) revoked(m *trackedMove, now time.Time) string {
	switch t.stability.Pause {
	case stability.Paused:
		return "reseat was paused"
	case stability.PauseForbidden:
		return "reseat may no longer read whether it is paused"
	default:
	}
	if m.Keep != nil && m.Keep.Pod != nil && t.roomOf(m.Move) == nil {
		return "its room is no longer needed"
	}
	return t.consent.Revoked(m.Move, t.current(m.Pod), now)
}
