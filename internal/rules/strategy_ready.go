package rules

import (
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

// strategyReady passes on the strategy's own reason to wait. It also keeps a node
// from being emptied of pods that have only just been moved to it.
func strategyReady(ctx *Context, c *Candidate) *move.Hold {
	if c.Wait != nil || !c.Consolidates || !ctx.Moved(c.Pod) {
		return c.Wait
	}
	return move.Holdf(move.HourlyLimit, 0, "it was moved to %s less than an hour ago, so that node is not emptied yet", c.Pod.Node).
		Till(ctx.Moves.ArrivedAt(c.Pod).Add(ratelimit.RelapseTime))
}
