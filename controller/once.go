package controller

import (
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

func (s *Summary) count(outcome move.Outcome) {
	if s.Ended == nil {
		s.Ended = map[move.Outcome]int{}
	}
	s.Ended[outcome]++
}

// Summary returns what has been done. Call it after Lead, while Run still runs.
func (c *Controller) Summary() Summary {
	var summary Summary
	c.do(func() { summary = c.summary })
	return summary
}

// finishOnce ends a --once reign when no move is in flight, queued or about to
// be free to go.
func (c *Controller) finishOnce() {
	if !c.options.Once || c.queue.Len()+c.waiting.InLine()+c.planner.Limiter().InFlight() > 0 {
		return
	}
	if held := c.holds.byReason(); held[move.NodeSettling]+held[move.ClusterUnsettled] == 0 {
		c.summary.Finished = true
		c.reign.finish()
	}
}
