package planner

import (
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/strategies"
)

// consent answers the tracker, which asks before each step of a move whether the move is still allowed.
type consent struct{ *Planner }

// Live implements tracker.Consent.
func (c consent) Live(namespace string) bool { return c.ModeOf(namespace) == Live }

// Revoked implements tracker.Consent.
func (c consent) Revoked(m *move.Move, pod *cluster.Pod, now time.Time) string {
	switch {
	case c.DryRun():
		return "the policy turned to a dry run"
	case !c.Live(pod.Namespace):
		return "its namespace opted out"
	case m.Strategy == move.Requested && !strategies.AskedToMove(pod, c.env.Cluster.Node(pod.Node)):
		return "the request was withdrawn"
	}
	if hold := rules.OwnProtection(c.env.Cluster, pod, now); hold != nil {
		return hold.Detail
	}
	return ""
}
