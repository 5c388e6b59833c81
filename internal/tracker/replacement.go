package tracker

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// reviewEvicted follows a move from the answer to its eviction until it leaves flight.
func (t *Tracker) reviewEvicted(m *trackedMove, now time.Time, progress *Progress) {
	old := t.current(m.Pod)
	switch {
	case m.Phase != move.PhaseLeaving:
	case old == nil || old.Terminating || old.Finished() != m.Pod.Finished():
		m.enter(move.PhaseAwaitingReplacement)
		m.Left, m.unclearAnswer = now, nil
		progress.Wake |= move.OnMoves
	case m.unclearAnswer != nil:
		if !progress.waitsUntil(m.Evicted.Add(t.confirmationTimeout()), now) {
			t.withdraw(m, m.unclearAnswer, now, progress)
		}
		return
	default:
		m.Background = m.Background || cluster.LeavingInBackground(old)
	}

	v := verdict{outcome: move.NeverCreated, detail: "the pod was asked to leave, and is still there"}
	if m.podLeft() {
		wasMisplaced := m.Misplaced
		if v = t.judge(m, now); v.landed == "" {
			m.enter(move.PhaseAwaitingReplacement)
		} else {
			m.enter(move.PhaseStarting)
		}
		if m.Misplaced && !wasMisplaced && m.Rank.Optional() { // the next moves from its node must not wait for it to start
			t.countMiss(m.Pod.Node, move.DidNotHelp, now)
		}
	}
	t.noteOutlook(m, v, now, progress)
	t.resumeSteering(m, now, progress)
	blocked := !m.podLeft()
	if m.podLeft() && !v.final && t.oldPodInTheWay(m, old) {
		v.detail = stillStopping(old)
		// Past its grace period the old pod is stuck. That is plain only if it has a finalizer, or the replacement exists.
		blocked = progress.waitsUntil(m.Left.Add(m.Allowance.Stop+t.stepTimeout()), now) || len(old.Finalizers()) == 0 && m.Outlook == move.NeverCreated
	}
	if m.waitingOn = v.detail; blocked {
		m.OldPodGone = time.Time{}
	} else if m.OldPodGone.IsZero() {
		m.OldPodGone, progress.Changed = now, true
	}

	switch {
	case v.final || !progress.waitsUntil(t.deadline(m), now):
		t.end(m, v.result(m, now), progress)
	case blocked, m.Lateness != move.OnTime, !t.costsReadyPod(m), !v.availableAt.IsZero():
	case m.To == "" && m.Outlook == move.Pending: // it waits for an autoscaler to add a node, which takes its time
	case progress.waitsUntil(t.overdueAt(m), now):
	default:
		m.Lateness = move.Overdue
		t.limiter.Breaker.Fail(m.Move)
		progress.Overdue, progress.Wake = append(progress.Overdue, v.result(m, now)), progress.Wake|move.OnMoves
	}
	// A replacement that is stuck on an error is taken back now, and not at the deadline.
	if pod := t.current(m.replacement); m.Phase == move.PhaseStarting && m.Lateness == move.Overdue && t.canTakeBack(m, pod) && pod.StuckOn() != "" {
		t.end(m, v.result(m, now), progress)
	}
}

func (t *Tracker) noteOutlook(m *trackedMove, v verdict, now time.Time, progress *Progress) {
	if v.outcome != m.Outlook {
		m.Outlook, m.OutlookSince = v.outcome, now
		progress.Wake |= move.OnMoves
	}
	if v.landed != "" {
		t.limiter.Landed(m.Move, v.landed)
	}
	progress.reviewAt(v.availableAt)
}

// oldPodInTheWay reports whether the replacement's next step may have to wait until the old pod has stopped.
func (t *Tracker) oldPodInTheWay(m *trackedMove, old *cluster.Pod) bool {
	switch {
	case old == nil:
		return false
	case m.Outlook == move.NeverCreated: // only these two replace a pod as soon as it begins to terminate
		return old.Owner.Kind != cluster.KindReplicaSet && old.Owner.Kind != cluster.KindReplicationController
	case m.Outlook == move.Pending: // it may need the old pod's room, host port or place in a topology
		return true
	}
	pod := t.current(m.replacement)
	return len(old.Volumes.Claims)+len(old.Volumes.Disks) > 0 && pod.Phase == corev1.PodPending && pod.StuckOn() == ""
}

func stillStopping(old *cluster.Pod) string {
	if finalizers := old.Finalizers(); len(finalizers) > 0 {
		return fmt.Sprintf("the old pod is still terminating, and has the finalizer %s", strings.Join(finalizers, " and "))
	}
	return "the old pod is still terminating on " + old.Node
}
