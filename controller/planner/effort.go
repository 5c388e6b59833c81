package planner

import (
	"cmp"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/ratelimit"
	"reseat.dev/reseat/strategies"
)

const (
	// effortLife is how long an effort is remembered with no move. It outlasts the hourly limit.
	effortLife = ratelimit.RelapseTime + 30*time.Minute
	// effortHandover is how recently another process must have moved a pod for its effort to be carried on.
	effortHandover = 10 * time.Minute
)

// effort is a cluster-wide strategy's rebalance under way.
type effort struct {
	*strategies.Effort
	// active is when it began, or last moved a pod.
	active time.Time
}

// effortOf returns the strategy's effort, and begins one if it has none or that has expired.
func (m *modeState) effortOf(strategy *rules.Strategy, now time.Time) *effort {
	key := strategy.Key(move.Everything)
	if e := m.efforts[key]; e == nil || now.Sub(e.active) >= effortLife {
		if e != nil {
			m.endEffort(strategy)
		}
		m.efforts[key] = &effort{strategies.NewEffort(), now}
	}
	return m.efforts[key]
}

func (m *modeState) endEffort(strategy *rules.Strategy) {
	delete(m.efforts, strategy.Key(move.Everything))
	m.goals.Forget(strategy.Owner())
}

// balance runs a cluster-wide strategy within its effort, which ends once no pod moves or waits to.
func (r *run) balance(strategy strategies.ClusterStrategy) {
	effort, before := r.state.effortOf(r.Strategy, r.Now), len(r.decision.Moves)+len(r.decision.Rehearsed)
	view := r.ViewWith(r)
	view.Effort, view.Goals, view.GivenUp = effort.Effort, r, r.search.GaveUpOnPool
	if r.Mode == rules.Live {
		view.AwaitsCanary = func(node *cluster.NodeState) bool {
			inFlight, allowed, onTrial := r.Moves.Canaries(node, r.Now)
			return onTrial && allowed == 1 && inFlight == 0
		}
	}
	strategy.Balance(view)
	switch {
	case len(r.decision.Moves)+len(r.decision.Rehearsed) > before:
		effort.active = r.Now
	case !r.underWay && !r.decision.Unfinished && !r.hasMovesInFlight() && !r.awaitsRoom() && !slices.ContainsFunc(r.held, onlyDelays):
		r.state.endEffort(r.Strategy)
	}
	// An effort moves no single replica twice, and no event need come when that stops mattering.
	if len(effort.Targets) > 0 {
		r.LookAgainAt(effort.active.Add(effortLife))
	}
}

// onlyDelays reports whether a hold puts a move off, and doesn't speak against it.
func onlyDelays(held move.Held) bool {
	switch held.Reason {
	case move.DisruptionBudget, move.EvictionRefused, move.PolicyLimit, move.HourlyLimit, move.UsageUnknown, move.Scaling:
		return true
	default:
		return false
	}
}

// awaitsRoom reports whether one of the strategy's Pending pods has yet to run.
func (r *run) awaitsRoom() bool {
	return r.Mode == rules.Live && r.session.tracker.KeepsRoom(r.Strategy.Owner())
}

func (r *run) hasMovesInFlight() bool {
	return r.Mode == rules.Live && slices.ContainsFunc(r.Moves.InFlight(), func(m *move.Move) bool {
		return m.Strategy == r.Strategy.Name && cmp.Or(m.GoalProfile, m.Profile) == r.Strategy.Profile.Name
	})
}

// resumeEfforts carries on the efforts and goals that another process had under way.
func (p *Planner) resumeEfforts(state *modeState, records []move.Record, now time.Time) {
	for i := range records {
		record := &records[i]
		strategy := p.env.Find(cmp.Or(record.GoalProfile, record.Profile), record.Strategy)
		if strategy == nil || strategy.Rank() < move.Packing || now.Sub(record.Started) > effortHandover {
			continue
		}
		effort := state.effortOf(strategy, now)
		effort.Sources[record.From], effort.Targets[record.Predicted] = true, true
		if goal := record.Serves(); goal != (move.Goal{}) {
			// It counts as having a move left, until its next check says how many.
			state.goals.Adopt(strategy.Owner(), goal, 1)
		}
	}
}
