package rules

import (
	"slices"

	"reseat.dev/reseat/internal/move"
)

// guidedLanding leaves the landing to the scheduler if its own choice would help, and otherwise tries a pin and then steering.
func guidedLanding(ctx *Context, c *Candidate) *move.Hold {
	if c.crashLoops(ctx) && (ctx.pinsWork() || ctx.Flags.Steer) {
		if c.triesElsewhere = true; guide(ctx, c) == nil {
			return reserve(ctx, c)
		}
		c.triesElsewhere, c.steer = false, nil // a restart where it is may still help
	}
	if c.Only != "" {
		if hold := refusalOfOnly(ctx, c); hold != nil {
			return hold
		}
	}
	hold := guide(ctx, c)
	if hold == nil {
		return reserve(ctx, c)
	}
	if misled(hold, c) {
		advise(ctx, c, hold)
		awaitAvoidedNodes(ctx, hold)
	}
	return hold
}

// awaitAvoidedNodes has a hold looked at again when a stall or a steering taint ends, since no node then changes in a way that wakes it.
func awaitAvoidedNodes(ctx *Context, hold *move.Hold) {
	stalls := ctx.Moves.Stalls(ctx.Now)
	if len(stalls)+len(ctx.Moves.SteeredNodes()) > 0 {
		hold.On |= move.OnMoves | move.OnCalm
	}
	for _, stall := range stalls {
		hold.Until = move.Earliest(hold.Until, stall.Until)
	}
}

// crashLoops reports whether the pod is cleaned up for crashes, of which its node may be the cause.
func (c *Candidate) crashLoops(ctx *Context) bool {
	return c.Rank == move.CleanUp && c.Node != nil && !c.Pod.BelongsToNode() && c.Pod.AllRestarts() > 0 &&
		(c.Relapse || c.Pod.CrashedLately(ctx.Now))
}

func guide(ctx *Context, c *Candidate) *move.Hold {
	hold := judgeLanding(ctx, c)
	needsHelp := misled(hold, c) || hold == nil && (c.chancy || c.takesBack)
	switch {
	case needsHelp && ctx.pinsWork() && pin(ctx, c):
		return nil
	case c.takesBack && ctx.Flags.Steer: // its node is the one place where it must not land, whatever it prefers
		c.steer = untainted(ctx, []string{c.Pod.Node})
		return steerRound(ctx, c, judgeLanding(ctx, c))
	case misled(hold, c) && ctx.Flags.Steer:
		hold = steer(ctx, c, hold)
	}
	if misled(hold, c) && c.Consolidates && ctx.Predictor.Packs(c.Pod.PodClass) {
		if c.Tie = true; judgeLanding(ctx, c) == nil {
			hold = nil
		} else {
			c.Tie = false
		}
	}
	if hold == nil && c.Only == "" && len(c.steer)+len(ctx.Moves.SteeredNodes()) > 0 {
		return overridden(ctx, c)
	}
	return hold
}

// misleading are the reasons for which some landings won't do, where others might.
var misleading = []move.Reason{move.WouldNotHelp, move.SchedulerSampling, move.Conflict, move.UnsafeNode, move.OtherArchitecture, move.NodeStalled}

// misled reports whether the scheduler has a choice, and would make it badly.
func misled(hold *move.Hold, c *Candidate) bool {
	return hold != nil && slices.Contains(misleading, hold.Reason) && c.Node != nil && c.Next != nil && c.Next.PinnedTo == ""
}
