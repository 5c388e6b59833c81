package planner

import (
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

// backoff keeps reseat from repeating what has just gone wrong.
func (r *run) backoff(c *candidate) *move.Hold {
	if c.Pod.Finished() {
		return nil
	}
	if hold := r.real.limiter.BackingOff(ratelimit.Request{Pod: c.Pod, Optional: c.Rank.Optional()}, r.now); hold != nil {
		return hold
	}
	if c.Pod.Ready {
		return r.real.limiter.Breaker.Hold()
	}
	return nil
}

// stalled holds every move that could land on a node with an overdue replacement.
func (r *run) stalled(c *candidate) *move.Hold {
	for _, flights := range [...][]*flight{r.flights, r.casualties} {
		for _, f := range flights {
			stuck := r.current(f.replacement)
			if !f.overdue || f.forgiven || stuck == nil || stuck.Assumed || stuck.UID == c.Pod.UID {
				continue
			}
			for _, node := range c.prediction.Winners {
				if node.Name == stuck.Node {
					return move.Holdf(move.NodeStalled, move.OnMoves|move.OnCalm|move.OnRoom,
						"it could land on %s, where the replacement %s has not turned Ready", node.Name, stuck).
						Fixf("mend or cordon %s, or run: reseat resume", node.Name)
				}
			}
		}
	}
	return nil
}
