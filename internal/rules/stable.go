package rules

import "reseat.dev/reseat/internal/move"

// stable holds every pod while reseat is paused, its cache is stale, or many nodes have just been disrupted.
func stable(ctx *Context, _ *Candidate) *move.Hold { return ctx.Stability.Hold(ctx.Now) }
