package controller

import (
	"context"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"reseat.dev/reseat/controller/evictor"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// evict has a move's eviction sent with the next save. One that needs a temporary
// write first is evicted when the tracker says that it is due.
func (c *Controller) evict(m *move.Move) {
	if c.leadership.stateless {
		m.Siblings = c.tracker.Siblings(m)
	}
	if c.changedState(); m.Direct() {
		c.leadership.due = append(c.leadership.due, m)
	}
}

// hasUnsentRepair reports whether a move that is not optional is on its way to its eviction.
func (l *leadership) hasUnsentRepair() bool {
	isRepair := func(m *move.Move) bool { return !m.Rank.Optional() }
	return slices.ContainsFunc(l.due, isRepair) || slices.ContainsFunc(l.awaitingWrite, isRepair)
}

// cannotWait is true of a repair, and of a move whose temporary write is in force.
func cannotWait(m *move.Move) bool { return !m.Rank.Optional() || !m.Direct() }

// withdrawWaiting has the moves that wait for the next save decided again, because the nodes have changed since their prediction.
func (c *Controller) withdrawWaiting(now time.Time) {
	if c.leadership == nil {
		return
	}
	c.leadership.due = slices.DeleteFunc(c.leadership.due, func(m *move.Move) bool {
		if !cannotWait(m) {
			c.answered(m, evictor.Answer{Verdict: evictor.Refused}, now, now)
		}
		return !cannotWait(m)
	})
}

// flusher is a Store that can be waited for, as a *state.Store can.
type flusher interface {
	Flush(context.Context)
}

// sendEvictions makes the API calls beside the loop. They wait until the state that names
// their moves is written, so that however this process ends, the next one knows of each.
func (c *Controller) sendEvictions() {
	leader := c.leadership
	moves := leader.due
	leader.due, leader.awaitingWrite = nil, append(leader.awaitingWrite, moves...)
	leader.calls.Go(func() {
		if store, can := c.options.Store.(flusher); can {
			store.Flush(leader.ctx)
		}
		allowed := false
		c.do(func() {
			allowed = c.tracker.MayEvict() && !c.loop.retired
			leader.awaitingWrite = slices.DeleteFunc(leader.awaitingWrite, func(m *move.Move) bool { return slices.Contains(moves, m) })
		})
		for _, m := range moves {
			leader.calls.Go(func() {
				sent, answer := time.Now(), evictor.Answer{Verdict: evictor.Refused}
				if allowed && leader.term.Held() {
					answer = c.options.Evictor.Evict(leader.ctx, m)
				}
				answered := time.Now()
				c.do(func() { c.answered(m, answer, sent, answered) })
			})
		}
	})
}

func (c *Controller) answered(m *move.Move, answer evictor.Answer, sent, now time.Time) {
	c.changedState()
	c.wake(move.OnMoves)
	switch answer.Verdict {
	case evictor.Accepted, evictor.Background:
		m.Background = answer.Verdict == evictor.Background
		c.tracker.Evicted(m, nil, now)
		c.report.Evicted(m, sent, now, nil)
		c.report.log.Info("Moving pod", moveFields(m)...)
	case evictor.Unknown:
		c.tracker.Evicted(m, answer.Hold, now)
		c.report.Evicted(m, sent, now, answer.Hold)
		c.report.log.Info("Eviction got no clear answer, so the pod will tell", append(moveFields(m), "detail", answer.Hold.Detail)...)
	case evictor.Gone:
		// The model is behind. Until it catches up the pod is not asked for again.
		c.tracker.NotEvicted(m, move.Holdf(move.EvictionRefused, 0, "the pod is gone already"), 0, now)
		c.retry(m)
	case evictor.Refused:
		c.tracker.NotEvicted(m, answer.Hold, answer.RetryAfter, now)
		if answer.Hold != nil {
			c.report.Evicted(m, sent, now, answer.Hold)
		}
		c.retry(m)
	}
}

// retry decides again about a pod that was not evicted after all.
func (c *Controller) retry(m *move.Move) {
	if c.leadership == nil {
		return
	}
	for _, key := range c.planner.Keys(move.Scope{Workload: m.Pod.Workload()}) {
		c.queue.Soon(key, m.Cause)
	}
}

// review has the tracker advance the moves in flight, acts on what it found, and
// returns when to look again.
func (c *Controller) review(now time.Time) time.Time {
	progress := c.tracker.Review(now)
	for _, result := range progress.Overdue {
		message := "Replacement is overdue"
		if result.Landed != "" {
			message += ", so no more pods will be moved to its node"
		}
		c.report.log.Info(message, resultFields(result)...)
	}
	for _, result := range progress.Ended {
		c.report.summary.count(result)
		c.leadership.lastOutcome = now
		c.report.Ended(result)
		c.report.log.Info("Move ended", append(resultFields(result), "outcome", result.Outcome, "took", result.Ended.Sub(result.Evicted).Round(time.Millisecond))...)
		if result.Outcome == move.Crashed {
			c.report.log.Info("Warning: a replacement crashed, so its node is stalled and gets no more pods", append(resultFields(result), "node", result.Landed)...)
		}
		if result.Outcome != move.Helped {
			c.retry(result.Move)
		}
	}
	for _, m := range progress.Withdrawn {
		c.retry(m)
	}
	if progress.Changed {
		c.changedState()
	}
	for _, goal := range c.tracker.Goals.Results() {
		c.report.GoalEnded(goal)
		c.report.log.Info("Goal ended", "goal", goal.Goal.String(), "strategy", goal.Strategy, "outcome", goal.Phase, "detail", goal.Detail)
	}
	c.advance(&progress)
	c.wake(progress.Wake)

	if hold := c.tracker.Limiter().Breaker.Hold(); (hold != nil) != c.leadership.breakerWasOpen {
		if c.leadership.breakerWasOpen = hold != nil; c.leadership.breakerWasOpen {
			c.report.log.Info("Breaker tripped, so Ready pods stay where they are", "detail", hold.Detail, "fix", hold.Fix)
		} else {
			c.report.log.Info("Breaker closed")
		}
		c.report.gaugesStale = true
	}
	return progress.Next
}

func moveFields(m *move.Move) []any {
	fields := withTrace(m, "pod", klog.KRef(m.Pod.Namespace, m.Pod.Name), "from", m.Pod.Node, "to", m.To,
		"strategy", m.Strategy, "why", m.Why, "trigger", m.Cause.String(), "workload", workloadName(m.Pod), "profile", m.Profile)
	if m.Goal.Kind != "" {
		fields = append(fields, "goal", m.Goal.String())
	}
	if m.Method == move.Surge {
		fields = append(fields, "method", m.Method)
	}
	if len(m.Steer) > 0 {
		fields = append(fields, "steer", m.Steer)
	}
	if m.Pinned {
		fields = append(fields, "pinned", true, "reserved", m.Reservation != move.NoReservation)
	}
	if m.AskedBy != "" {
		fields = append(fields, "askedBy", m.AskedBy)
	}
	return fields
}

func resultFields(result *move.Result) []any {
	m := result.Move
	fields := withTrace(m, "pod", klog.KRef(m.Pod.Namespace, m.Pod.Name), "from", m.Pod.Node, "to", result.Landed, "replacement", result.Replacement,
		"workload", workloadName(m.Pod), "strategy", m.Strategy)
	if result.Downtime > 0 {
		fields = append(fields, "downtimeSeconds", move.Seconds(result.Downtime))
	}
	if result.Revises != "" {
		fields = append(fields, "revises", result.Revises)
	}
	if result.Detail != "" {
		fields = append(fields, "detail", result.Detail)
	}
	return fields
}

func workloadName(pod *cluster.Pod) string {
	return string(pod.Workload().Kind) + "/" + pod.Workload().Name
}

func withTrace(m *move.Move, fields ...any) []any {
	if id := m.Span.Trace(); id != "" {
		return append(fields, "traceID", id)
	}
	return fields
}
