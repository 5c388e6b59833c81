package controller

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/move"
)

const (
	// A session ends after this long or this many runs, so that updates get in.
	sessionTime = 20 * time.Millisecond
	sessionRuns = 256
	// promptRuns is how many of a sweep's finds are queued at once. The rest wait
	// in line, where they can't hold up a new trigger.
	promptRuns = 32
)

// decide runs the keys that are due, and returns when it next has work, or zero.
func (c *Controller) decide() time.Time {
	start := time.Now()
	if c.releaseTurn(start); c.queue.Due() {
		session := c.planner.Begin(start)
		for runs := 0; c.queue.Due() && runs < sessionRuns && time.Since(start) < sessionTime; runs++ {
			c.run(session, c.queue.Next(time.Now()))
			c.releaseTurn(start)
		}
		session.End()
		c.published.stale = true
		return start // the runs may have ended moves, and there may be more to run
	}
	if turn, timed := c.tracker.Limiter().NextTurn(start); timed && c.waiting.InLine() > 0 {
		return turn
	}
	return time.Time{}
}

// releaseTurn lets the first key out of the line if a move could start.
func (c *Controller) releaseTurn(now time.Time) {
	if c.turn != (move.Key{}) {
		return
	}
	limiter := c.tracker.Limiter()
	if c.waiting.Admit(limiter.Open); c.waiting.InLine() == 0 {
		return
	}
	if turn, timed := limiter.NextTurn(now); !timed || turn.After(now) {
		return
	}
	key, cause := c.waiting.NextTurn()
	c.turn = key
	c.queue.Now(key, *cmp.Or(cause, &move.Cause{Kind: move.Timer, At: now}))
}

func (c *Controller) run(session *planner.Session, run *move.Run) {
	if run.Key == c.turn {
		c.turn = move.Key{}
	}
	decision := session.Run(run.Key)
	run.Ended, run.Moves, run.Holds = time.Now(), len(decision.Moves)+len(decision.Rehearsed), len(decision.Held)
	for i := range decision.Held {
		run.Reasons = append(run.Reasons, string(decision.Held[i].Reason))
	}
	slices.Sort(run.Reasons)
	run.Reasons = slices.Compact(run.Reasons)
	run.Origin = c.holds.origin(run.Key)
	if run.Causes[0].Kind == move.Timer && run.Moves > 0 {
		c.recorder.Triggered(&run.Causes[0])
	}
	span := c.recorder.Ran(run)
	c.queue.Ran(run)
	c.log.V(4).Info("Ran", "strategy", run.Key.Strategy, "scope", run.Key.Scope, "trigger", run.Causes[0], "moves", run.Moves, "holds", run.Holds)

	cause := answersTo(run)
	for _, m := range decision.Moves {
		m.Cause, m.Span = cause, span
		c.evict(m)
	}
	for _, m := range decision.Rehearsed {
		m.Cause, m.Span = cause, span
		c.summary.Rehearsed++
		c.rehearsed = append(c.rehearsed[max(0, len(c.rehearsed)-state.MaxRecent+1):], m.Record())
		c.recorder.WouldEvict(m)
		c.log.Info("Would move pod", moveFields(m)...)
	}
	for _, note := range decision.Notes {
		c.say(note)
	}
	c.hold(run.Key, decision.Held, cause)
	c.requeue(run, &decision)
}

// answersTo returns the trigger that a run's moves and holds are put down to. A
// move that had to wait is still the answer to the trigger that began it, but
// an optional move is the answer to the node that has just opened for it.
func answersTo(run *move.Run) move.Cause {
	if i := slices.IndexFunc(run.Causes, func(cause move.Cause) bool { return cause.Kind == move.NodeOpen }); i >= 0 && run.Key.Rank.Optional() {
		return run.Causes[i]
	}
	return cmp.Or(run.Origin, run.Causes[0])
}

// requeue arranges the runs that a decision asks for.
func (c *Controller) requeue(run *move.Run, decision *planner.Decision) {
	switch {
	case len(decision.Gates) > 0:
		c.waiting.WaitBehind(run.Key, decision.On, decision.Gates)
	case decision.Waits:
		c.waiting.Wait(run.Key, decision.On)
	default:
		c.waiting.Forget(run.Key)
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
			c.waiting.LineUp(key, &run.Causes[0])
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
