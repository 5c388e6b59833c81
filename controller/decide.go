package controller

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/internal/move"
)

const (
	// A session ends after this long or this many runs, so that updates get in.
	sessionTime = 20 * time.Millisecond
	sessionRuns = 256
	// promptRuns is how many of the workloads that a sweep finds become active at once. The
	// rest are throttled, where they can't hold up a new trigger.
	promptRuns = 32
)

// decide runs the keys that are due, and returns when it next has work, or zero.
func (c *Controller) decide() time.Time {
	start, limiter := time.Now(), c.tracker.Limiter()
	if next := move.Earliest(c.queue.Resume(c.leadership.hasUnsentRepair(), start), c.queue.GiveTurn(limiter, start)); !c.queue.Due() {
		return next
	}
	session := c.planner.Begin(start)
	defer session.End()
	for runs := 0; c.queue.Due() && runs < sessionRuns && time.Since(start) < sessionTime; runs++ {
		if run := c.queue.Next(time.Now()); !c.queue.Defer(run, c.leadership.hasUnsentRepair()) {
			c.run(session, run)
		}
		c.queue.GiveTurn(limiter, start)
	}
	c.report.gaugesStale = true
	return start // the runs may have started moves that need a review, and there may be more to run
}

func (c *Controller) run(session *planner.Session, run *move.Run) {
	decision := session.Run(run.Key)
	run.Ended, run.Moves, run.Holds = time.Now(), len(decision.Moves)+len(decision.Rehearsed), len(decision.Held)
	for i := range decision.Held {
		run.Reasons = append(run.Reasons, string(decision.Held[i].Reason))
	}
	slices.Sort(run.Reasons)
	run.Reasons = slices.Compact(run.Reasons)
	run.Origin = c.holds.origin(run.Key)
	if run.Causes[0].Kind == move.Timer && run.Moves > 0 {
		c.report.Triggered(&run.Causes[0])
	}
	span := c.report.Ran(run)
	c.queue.Ran(run)
	c.report.log.V(4).Info("Ran", "strategy", run.Key.Strategy, "scope", run.Key.Scope, "trigger", run.Causes[0], "moves", run.Moves, "holds", run.Holds)

	cause := creditedCause(run)
	for _, m := range decision.Moves {
		m.Cause, m.Span = cause, span
		c.evict(m)
	}
	for _, m := range decision.Rehearsed {
		m.Cause, m.Span = cause, span
		c.report.summary.Rehearsed++
		c.report.dryRunMoves = move.AppendRecent(c.report.dryRunMoves, m.Record())
		c.report.WouldEvict(m)
		c.report.log.Info("Would move pod", append(moveFields(m), "downtimeSeconds", move.Seconds(m.Downtime))...)
	}
	c.report.say(decision.Notes...)
	c.hold(run.Key, decision.Held, cause)
	c.requeue(run, &decision)
}

// creditedCause returns the trigger that a run's moves and holds are reported under. For a
// move that had to wait, that is the trigger that first led to its hold. But an optional move
// is credited to a node that has just opened, if there is one, since that made it possible.
func creditedCause(run *move.Run) move.Cause {
	if i := slices.IndexFunc(run.Causes, func(cause move.Cause) bool { return cause.Kind == move.NodeOpen }); i >= 0 && run.Key.Rank.Optional() {
		return run.Causes[i]
	}
	return cmp.Or(run.Origin, run.Causes[0])
}

// requeue arranges the runs that a decision asks for.
func (c *Controller) requeue(run *move.Run, decision *planner.Decision) {
	if decision.Waits {
		c.queue.Block(run.Key, decision.On, decision.Gates)
	} else {
		c.queue.Forget(run.Key)
	}
	if decision.Unfinished {
		c.queue.Now(run.Key, run.Causes[0])
	}
	if !decision.Again.IsZero() {
		c.queue.At(run.Key, decision.Again)
	}
	for _, key := range slices.SortedFunc(maps.Keys(decision.Timers), move.Key.Compare) {
		c.queue.At(key, decision.Timers[key])
	}
	for i, key := range decision.Next {
		if i >= promptRuns {
			c.queue.Throttle(key, &run.Causes[0])
			continue
		}
		for _, cause := range run.Causes {
			c.queue.Now(key, cause)
		}
	}
	if decision.Timers != nil && run.Key.Scope.Node == "" {
		c.dropHoldsNotIn(run.Key, decision.Next)
	}
}
