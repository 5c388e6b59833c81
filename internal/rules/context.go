package rules

import (
	"iter"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/internal/search"
	"reseat.dev/reseat/internal/tracker"
	"reseat.dev/reseat/ratelimit"
	"reseat.dev/reseat/strategies"
)

// Context is all that a rule can see. It offers no way to change reseat's state.
// A rule may try a what-if on the model, and undoes it before it returns.
type Context struct {
	*Environment
	// Strategy is the one whose proposal is judged, and Mode says whether it would really move the pod.
	Strategy *Strategy
	Mode     Mode
	// Throttle is the rate limiter of that Mode.
	Throttle Throttle
	Search   search.Reader
}

// Environment is the part of a Context that is the same for every strategy.
type Environment struct {
	Now       time.Time
	Flags     Flags
	Policy    *policy.Policy
	Cluster   *cluster.Cluster
	Predictor *placement.Predictor
	// Strategies are all that the policy enables, best rank first.
	Strategies []*Strategy

	Moves     tracker.Reader
	Stability interface {
		Hold(now time.Time) *move.Hold
	}
	// Settling says what a node that has just opened is waiting for, or "".
	Settling func(*cluster.NodeState) string
	// Reserved returns the room that moves in flight and Pending pods are about to take.
	Reserved func() *placement.Reservations
}

// Flags are the command-line settings that the rules read.
type Flags struct {
	// OptOut takes the namespaces that have no annotation.
	OptOut                  bool
	Once, Surge, Steer, Pin bool
	Interval, DownGrace     time.Duration
	MoveTimeout             time.Duration
	RateLimits              ratelimit.Config
}

// Throttle is the part of a ratelimit.Limiter that changes nothing.
type Throttle interface {
	OverLimit(ratelimit.Request, time.Time) *move.Hold
	Turn(time.Time) *move.Hold
	InFlightLimit(ratelimit.Request) *move.Hold
	LandingLimit(cluster.NodeSet) *move.Hold
	NodesAtLandingLimit(*cluster.Cluster) iter.Seq[*cluster.NodeState]
}

// Strategy is one strategy of one profile.
type Strategy struct {
	strategies.Strategy
	Name    string
	Profile *policy.Profile
	// DryRun says that its moves are only reported.
	DryRun bool
	// Peers, itself among them, are the same strategy in each profile that sets it up alike, if its goals may
	// take in pods of several profiles. The first of them runs for them all.
	Peers []*Strategy
}

// Lead returns the strategy that runs for this one, which is most often itself.
func (s *Strategy) Lead() *Strategy {
	if len(s.Peers) > 0 {
		return s.Peers[0]
	}
	return s
}

// Key returns the work item that has the strategy look at a scope.
func (s *Strategy) Key(scope move.Scope) move.Key {
	if _, clusterWide := s.Strategy.(strategies.ClusterStrategy); clusterWide {
		scope = move.Everything
	}
	return move.Key{Profile: s.Profile.Name, Strategy: s.Name, Rank: s.Rank(), Scope: scope}
}

// Owner names the strategy as the owner of its goals.
func (s *Strategy) Owner() tracker.Owner {
	return tracker.Owner{Profile: s.Lead().Profile.Name, Strategy: s.Name}
}

// Find returns one of the Strategies, or nil if the policy doesn't enable it.
func (e *Environment) Find(profile, name string) *Strategy {
	for _, s := range e.Strategies {
		if s.Name == name && s.Profile.Name == profile {
			return s
		}
	}
	return nil
}

// For returns a Context in which a strategy can look at the cluster. Rules also need its Mode, Throttle and Search.
func (e *Environment) For(s *Strategy) *Context { return &Context{Environment: e, Strategy: s} }

// Moved reports whether the pod is the replacement from a recent move.
func (e *Environment) Moved(pod *cluster.Pod) bool {
	at := e.Moves.ArrivedAt(pod)
	return !at.IsZero() && e.Now.Sub(at) < ratelimit.RelapseTime
}
