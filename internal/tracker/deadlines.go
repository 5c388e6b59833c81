package tracker

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/move"
)

// Each wait is a share of --move-timeout, so that one flag suits reseat to a slow cluster.

// confirmationTimeout is how long a pod gets to start terminating after an unclear answer to its eviction.
func (t *Tracker) confirmationTimeout() time.Duration { return t.config.MoveTimeout / 60 }

// backgroundTimeout is how long a pod gets that something else is to remove, as by a live migration.
func (t *Tracker) backgroundTimeout() time.Duration { return 12 * t.config.MoveTimeout }

// deadline is when an evicted pod's move has failed, if it has not ended.
func (t *Tracker) deadline(m *trackedMove) time.Time {
	deadline := m.evictedAt.Add(t.config.MoveTimeout)
	switch {
	case m.Background && m.podLeft():
		deadline = m.leftAt.Add(t.config.MoveTimeout)
	case m.Background:
		deadline = m.evictedAt.Add(t.backgroundTimeout())
	}
	// A pod that was broken before doesn't count towards the breaker, so its stuck replacement need not keep a place in flight.
	if replacement := t.current(m.replacement); replacement != nil && stuckOn(replacement) != "" && !t.costsReadyPod(m) {
		deadline = move.Earliest(deadline, m.outlookSince.Add(t.config.MoveTimeout/10))
	}
	return deadline
}

// overdueAt is when the replacement has taken too long over its present step.
func (t *Tracker) overdueAt(m *trackedMove) time.Time {
	replacement := t.current(m.replacement)
	switch {
	case m.outlook != move.NeverReady: // to be created, or bound
		return m.outlookSince.Add(t.config.MoveTimeout / 20)
	case stuckOn(replacement) != "":
		return m.outlookSince
	case replacement.Phase == corev1.PodPending: // to have its containers started
		return m.outlookSince.Add(t.config.MoveTimeout / 10)
	}
	return m.outlookSince.Add(t.config.MoveTimeout / 5)
}
