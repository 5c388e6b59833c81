package rules

import (
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
)

// reserve has a move that may go hold its room first, where other pods could take that before the replacement
// comes. The replacement must then be pinned, because only a gated pod can take the room over.
func reserve(ctx *Context, c *Candidate) *move.Hold {
	to, required := c.Prediction.Likely, ctx.Strategy.Profile.Evictor.Migration.ReservationFirst
	if !ctx.Flags.Pin || to == nil || len(c.steer) > 0 || !pinnable(ctx, c) {
		return nil
	}
	if obstacle := ctx.Moves.PinObstacle(ctx.Now); obstacle != nil {
		if required {
			return obstacle
		}
		return nil
	}
	// Only these two replace a pod as soon as it begins to terminate.
	late := c.Pod.Owner.Kind != cluster.KindReplicaSet && c.Pod.Owner.Kind != cluster.KindReplicationController
	switch {
	case required:
		c.Reservation = move.ReservationRequired
	case late || !ctx.Predictor.HasRoomForTwo(c.Next, to):
		c.Reservation = move.ReservationWanted
	default:
		return nil
	}
	c.Pinned, c.Prediction = true, placement.Nominated(ctx.Cluster, to)
	return nil
}
