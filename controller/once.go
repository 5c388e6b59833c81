package controller

import (
	"time"

	"reseat.dev/reseat/internal/move"
)

// Summary is what a process did.
type Summary struct {
	Ended map[move.Outcome]int
	// Rehearsed counts the moves that a dry run reported.
	Rehearsed int
	// InFlight and Held are as they were when it stopped leading.
	InFlight int
	Held     []move.Held
	// Finished says that --once ran out of moves, and not out of time.
	Finished bool
}

func (s *Summary) count(result *move.Result) {
	if s.Ended == nil {
		s.Ended = map[move.Outcome]int{}
	}
	if s.Ended[result.Outcome]++; s.Ended[result.Revises] > 0 {
		s.Ended[result.Revises]--
	}
}

// Summary returns what has been done. Call it after Lead, while Run still runs.
func (c *Controller) Summary() Summary {
	var summary Summary
	c.do(func() { summary = c.report.summary })
	return summary
}

const (
	// statusLag is how long a budget's status may take to show a replacement as Ready.
	statusLag = 2 * time.Second
	// shortWait is the longest that --once stays to try a refused eviction again.
	shortWait = 5 * time.Second
	// timerLag is how long after its time a retry may take to come out of the queue.
	timerLag = time.Second
)

// windingDown reports whether --once has stopped listening to the cluster, whose
// own churn must not keep it running.
func (c *Controller) windingDown() bool {
	return c.options.Once && c.tracker.Limiter().InFlight() == 0 && time.Since(c.leadership.lastOutcome) >= statusLag
}

// finishOnce ends a --once run when no move is in flight, queued or about to be
// allowed. If it stays for a hold that will soon end, it returns when to look again.
func (c *Controller) finishOnce(now time.Time) time.Time {
	if !c.options.Once || c.queue.Len()+c.tracker.Limiter().InFlight() > 0 || c.awaitsUsage() {
		return time.Time{}
	}
	caughtUp := c.leadership.lastOutcome.Add(statusLag)
	for held := range c.holds.each {
		switch {
		case held.Reason == move.NodeSettling, held.Reason == move.ClusterUnsettled:
			return time.Time{}
		case held.Reason == move.DisruptionBudget && now.Before(caughtUp):
			return caughtUp
		case held.Reason == move.EvictionRefused && held.Until.Sub(now) <= shortWait && now.Before(held.Until.Add(timerLag)):
			return held.Until.Add(timerLag)
		}
	}
	c.report.summary.Finished = true
	c.leadership.finish()
	return time.Time{}
}
