package planner

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
	"reseat.dev/reseat/strategies"
)

const (
	// effortLife is how long a rebalance is remembered with no move. It outlasts the hourly limit.
	effortLife = ratelimit.RelapseTime + 30*time.Minute
	// effortHandover is how lately another process must have moved a pod for its rebalance to be carried on.
	effortHandover = 10 * time.Minute
	// budgetLag is how long a disruption budget may take to count a Ready replacement.
	budgetLag = 5 * time.Second
)

// effort is a rebalance under way.
type effort struct {
	*strategies.Effort
	// active is when it began, or last moved a pod.
	active time.Time
}

func (l *ledger) effort(key move.Key, now time.Time) *effort {
	if e := l.efforts[key]; e == nil || now.Sub(e.active) > effortLife {
		l.efforts[key] = &effort{strategies.NewEffort(), now}
	}
	return l.efforts[key]
}

// balance runs a strategy within its effort, which ends once no pod moves or waits to.
func (r *run) balance(strategy strategies.ClusterStrategy, key move.Key) {
	if r.patience == nil {
		r.patience = newPatience()
	}
	effort, before := r.ledger.effort(key, r.now), len(r.decision.Moves)+len(r.decision.Rehearsed)
	view := r.view()
	view.Effort, view.GivenUp = effort.Effort, r.patience.lostWithPool
	strategy.Balance(view)
	switch {
	case len(r.decision.Moves)+len(r.decision.Rehearsed) > before:
		effort.active = r.now
	case !r.underWay && !r.decision.Unfinished && !r.hasFlights() && !slices.ContainsFunc(r.held, onlyDelays):
		delete(r.ledger.efforts, key)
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

func (r *run) hasFlights() bool {
	return r.mode == Live && slices.ContainsFunc(r.flights, func(f *flight) bool {
		return f.Strategy == r.entry.name && f.Profile == r.entry.profile.Name
	})
}

// budgetCatchingUp reports whether reseat's own last move explains why the pod's budget allows nothing.
func (r *run) budgetCatchingUp(c *candidate) bool {
	workload := c.Pod.Workload()
	if r.flying(workload) > 0 {
		return true
	}
	for _, pod := range r.cluster.Workload(workload).Pods {
		if until := r.moved[pod.UID].at.Add(budgetLag); r.now.Before(until) {
			r.LookAgainAt(until)
			return true
		}
	}
	return false
}

// resumeEfforts carries on the rebalances that another process had under way.
func (p *Planner) resumeEfforts(l *ledger, records []move.Record, now time.Time) {
	for i := range records {
		record := &records[i]
		e := p.entryFor(move.Key{Profile: record.Profile, Strategy: record.Strategy})
		if e == nil || e.Rank() != move.Load || now.Sub(record.Started) > effortHandover {
			continue
		}
		effort := l.effort(e.key(move.Everything), now)
		effort.Sources[record.From], effort.Targets[record.Predicted] = true, true
	}
}
