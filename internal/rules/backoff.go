package rules

import (
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

// backoff keeps reseat from repeating what has just gone wrong.
func backoff(ctx *Context, c *Candidate) *move.Hold {
	if c.Pod.Finished() || c.takesBack {
		return nil
	}
	if hold := ctx.Moves.BackingOff(ratelimit.Request{Pod: c.Pod, Optional: c.Rank.Optional()}, ctx.Now); hold != nil {
		return hold
	}
	if c.Pod.Ready {
		return ctx.Moves.BreakerHold()
	}
	return nil
}
