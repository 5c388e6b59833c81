package ratelimit

import (
	"iter"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Crowded is InFlightLimit.
//
// Deprecated: Use InFlightLimit.
func (l *Limiter) Crowded(r Request) *move.Hold { return l.InFlightLimit(r) }

// LandingCrowded is LandingLimit for a list of names.
//
// Deprecated: Use LandingLimit.
func (l *Limiter) LandingCrowded(winners []string) *move.Hold {
	return l.LandingLimit(cluster.NodeSetOf(winners...))
}

// AnyLandingCrowded is LandingLimit.
//
// Deprecated: Use LandingLimit.
func (l *Limiter) AnyLandingCrowded(winners cluster.NodeSet) *move.Hold {
	return l.LandingLimit(winners)
}

// CrowdedLandings is NodesAtLandingLimit.
//
// Deprecated: Use NodesAtLandingLimit.
func (l *Limiter) CrowdedLandings(c *cluster.Cluster) iter.Seq[*cluster.NodeState] {
	return l.NodesAtLandingLimit(c)
}
