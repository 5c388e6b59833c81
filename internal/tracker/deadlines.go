package tracker

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Each wait is a share of --move-timeout, so that one flag suits reseat to a slow cluster.
// On top of that comes the move's Allowance, so that a slow workload has not failed.

// confirmationTimeout is how long a pod gets to start terminating after an unclear answer to its eviction.
func (t *Tracker) confirmationTimeout() time.Duration { return t.config.MoveTimeout / 60 }

// stepTimeout is how long a controller or the scheduler gets for a step that takes it no time.
func (t *Tracker) stepTimeout() time.Duration { return t.config.MoveTimeout / 20 }

// backgroundTimeout is how long a pod gets that something else is to remove, as by a live migration.
func (t *Tracker) backgroundTimeout() time.Duration { return 12 * t.config.MoveTimeout }

// allowanceOf expects a replacement to need what the pod declares, and what the pod itself needed.
func (t *Tracker) allowanceOf(pod *cluster.Pod) move.Allowance {
	allowance := move.Allowance{
		Stop: pod.Lifecycle.Grace, Mount: pod.TookToStart() * 3 / 2, Start: pod.Lifecycle.ProbeDelay, MinReady: cluster.MinReady(t.cluster, pod),
	}
	// A volume must be detached before it is attached, which the old pod's first start may not have shown.
	if len(pod.Volumes.Claims)+len(pod.Volumes.Ephemeral)+len(pod.Volumes.Disks) > 0 {
		allowance.Mount = max(allowance.Mount, t.config.MoveTimeout*2/5)
	}
	return allowance
}

// startTimeout is how long a replacement gets to turn available, once nothing is in its way.
func (t *Tracker) startTimeout(m *trackedMove) time.Duration {
	return t.config.MoveTimeout + m.Allowance.Mount + m.Allowance.Start + m.Allowance.MinReady
}

func (t *Tracker) surgeTimeout(m *trackedMove) time.Duration { return t.startTimeout(m) + surgeOverlap }

// bindingTimeout is how long it may take from a move's decision until its replacement is bound.
func (t *Tracker) bindingTimeout(m *trackedMove) time.Duration {
	return t.config.MoveTimeout + m.Allowance.Stop
}

// deadline is when an evicted pod's move has failed, if it has not ended.
func (t *Tracker) deadline(m *trackedMove) time.Time {
	from := m.Evicted
	switch {
	case !m.podLeft() && m.Background:
		return from.Add(t.backgroundTimeout())
	case !m.podLeft():
		return from.Add(t.config.MoveTimeout)
	case m.Background:
		from = m.Left
	}
	deadline := move.Earliest(from.Add(m.Allowance.Stop), m.OldPodGone).Add(t.startTimeout(m))
	// A pod that was broken before doesn't count towards the breaker, so its stuck replacement need not keep a place in flight.
	if replacement := t.current(m.replacement); replacement != nil && replacement.StuckOn() != "" && !t.costsReadyPod(m) {
		deadline = move.Earliest(deadline, m.OutlookSince.Add(t.config.MoveTimeout/10))
	}
	return deadline
}

// overdueAt is when the replacement has taken too long over its present step.
func (t *Tracker) overdueAt(m *trackedMove) time.Time {
	since, replacement := m.OutlookSince, t.current(m.replacement)
	if m.OldPodGone.After(since) {
		since = m.OldPodGone
	}
	switch {
	case m.Outlook != move.NeverReady: // to be created, or bound
		return since.Add(t.stepTimeout())
	case replacement.StuckOn() != "":
		return m.OutlookSince
	case replacement.Phase == corev1.PodPending && !initializing(replacement): // to have its containers started
		return since.Add(t.config.MoveTimeout/10 + m.Allowance.Mount)
	}
	return since.Add(t.config.MoveTimeout/5 + m.Allowance.Mount + m.Allowance.Start)
}

func initializing(pod *cluster.Pod) bool {
	return slices.ContainsFunc(pod.Stopped(), func(c cluster.StoppedContainer) bool { return c.Reason == "PodInitializing" })
}
