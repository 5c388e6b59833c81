package ratelimit

import (
	"slices"

	"reseat.dev/reseat/internal/move"
)

// Caps on moves in flight. They bound what one wrong guess can cost.
const (
	// MaxInFlight is for the whole cluster, and so for any one namespace too.
	MaxInFlight = 20
	// maxPerNode is for each source, and for each landing.
	maxPerNode = 5
)

// InFlight returns the number of moves that have started and not ended.
func (l *Limiter) InFlight() int { return len(l.tickets) }

// Crowded holds a move while too many that share its source, namespace or
// workload are in flight.
func (l *Limiter) Crowded(r Request) *move.Hold {
	for _, limit := range append([]Cap{{Per: Node, Max: maxPerNode}}, r.Limits.InFlight...) {
		subject, count := limit.Per.of(r.Pod), 0
		for m := range l.tickets {
			if limit.Per.of(m.Pod) == subject {
				count++
			}
		}
		switch {
		case count < limit.Max:
		case limit.Setting == "":
			return move.Holdf(move.TooManyMoves, move.OnMoves, "%d moves from %s are in flight", count, subject)
		default:
			return move.Holdf(move.TooManyMoves, move.OnMoves, "%s has %d in flight, and %s is %d", subject, count, limit.Setting, limit.Max).
				Fixf("raise %s", limit.Setting)
		}
	}
	return nil
}

// LandingCrowded holds a move while too many are bound for a node where it
// could land.
func (l *Limiter) LandingCrowded(winners []string) *move.Hold {
	if len(l.tickets) < maxPerNode {
		return nil
	}
	i := slices.IndexFunc(winners, func(node string) bool { return l.bound[node] >= maxPerNode })
	if i < 0 {
		return nil
	}
	return move.Holdf(move.TooManyMoves, move.OnMoves, "%d moves to Node %s are in flight", l.bound[winners[i]], winners[i])
}

// aim replaces the nodes where a move could land.
func (l *Limiter) aim(t *ticket, landings []string) {
	for _, node := range t.landings {
		if l.bound[node]--; l.bound[node] == 0 {
			delete(l.bound, node)
		}
	}
	for _, node := range landings {
		l.bound[node]++
	}
	t.landings = landings
}
