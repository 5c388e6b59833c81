package planner

import (
	"cmp"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/strategies"
)

// Session is a stretch of deciding, during which the model shows every move in
// flight as made. The model may take no update until End.
type Session struct {
	*Planner
	env  *rules.Environment
	undo func()
	// undoDryRunMoves is not nil while the model shows the dry run's moves too.
	undoDryRunMoves func()

	// everyHold has each held pod reported, where one would otherwise stand for the others of its node.
	everyHold bool

	reserved placement.Reservations
	// pendingReserved says that Pending pods have had their room reserved, which waits for the first prediction.
	pendingReserved bool
	// unschedulable is the Planner's, or for a question a copy of it.
	unschedulable map[*cluster.PodClass]struct{}
}

// Decision is what one run found.
type Decision struct {
	// Moves are in the tracker's hands. The eviction of one that is Direct is to be sent now.
	Moves []*move.Move
	// Rehearsed are the moves that a dry run would make.
	Rehearsed []*move.Move
	Held      []move.Held
	// Next are the workloads within a wider scope that need a run of their own now,
	// and Timers those that will at a later time.
	Next   []move.Key
	Timers map[move.Key]time.Time
	// Notes are for the operator. The same note may come again.
	Notes []string

	// Waits says that the key should run again on these events, and on any
	// change to its workload.
	Waits bool
	On    move.Wake
	// Gates, if there are any, narrow OnMoves to the opening of one of them.
	Gates []move.Gate
	// Again is when the key should run again in any case, or zero.
	Again time.Time
	// Unfinished says that a long run has yielded, and should go on at once.
	Unfinished bool
}

// await adds what may lift a hold to what the key waits for.
func (d *Decision) await(hold *move.Hold) {
	switch waitsForAnyMove := d.On&move.OnMoves != 0 && d.Gates == nil; {
	case hold.On&move.OnMoves == 0:
	case waitsForAnyMove || hold.Gate == move.Gate{}:
		d.Gates = nil
	case !slices.Contains(d.Gates, hold.Gate):
		d.Gates = append(d.Gates, hold.Gate)
	}
	d.Waits, d.On, d.Again = true, d.On|hold.On, move.Earliest(d.Again, hold.Until)
}

// Begin starts a session.
func (p *Planner) Begin(now time.Time) *Session {
	s := &Session{Planner: p, env: new(p.env), undo: p.env.Cluster.Try(), unschedulable: p.unschedulable}
	s.env.Now, s.env.Reserved = now, s.reservations
	p.tracker.AssumeAll(&s.reserved, now)
	return s
}

// End undoes the session's what-ifs.
func (s *Session) End() {
	s.showDryRunMoves(false)
	s.undo()
}

// Run lets one strategy look at one scope.
func (s *Session) Run(key move.Key) Decision {
	var decision Decision
	strategy := s.env.Find(key.Profile, key.Strategy)
	if strategy == nil || strategy.Lead() != strategy {
		return decision // the key was queued under an earlier policy, or a peer's run covers it
	}
	if s.live.limiter.InFlight() == 0 {
		s.budget.Reset()
	}
	s.showDryRunMoves(strategy.DryRun)
	if _, perWorkload := strategy.Strategy.(strategies.WorkloadStrategy); perWorkload && !key.Scope.Narrow() {
		return s.sweep(strategy, key.Scope)
	}
	// Real moves are decided first, because they must never count on one that is only reported.
	var requests rules.Requests
	if strategy.DryRun || s.decide(strategy, key, rules.Live, &decision, &requests) {
		s.showDryRunMoves(true)
		s.decide(strategy, key, rules.DryRun, &decision, &requests)
	}
	decision.Again, decision.Notes = move.Earliest(decision.Again, requests.Again), requests.Notes
	return decision
}

// Exhaust runs every strategy, best rank first, until none has a move left. With
// DryRun set that is the whole plan: Rehearsed lists the moves, Held what
// remains, and until End the model shows the result.
func (s *Session) Exhaust() Decision { return s.exhaust(move.Everything) }

func (s *Session) exhaust(scope move.Scope) Decision {
	var all Decision
	for moved := true; moved; {
		moved, all.Held = false, nil
		for keys := keysOf(s.env.Strategies, scope); len(keys) > 0; {
			key := keys[0]
			decision := s.Run(key)
			if !decision.Unfinished {
				keys = append(keys[1:], decision.Next...)
				all.Held = append(all.Held, decision.Held...)
			}
			if len(decision.Next) > 0 {
				slices.SortStableFunc(keys, func(a, b move.Key) int { return cmp.Compare(a.Rank, b.Rank) })
			}
			all.Moves = append(all.Moves, decision.Moves...)
			all.Rehearsed = append(all.Rehearsed, decision.Rehearsed...)
			all.Notes = append(all.Notes, decision.Notes...)
			moved = moved || len(decision.Moves)+len(decision.Rehearsed) > 0
		}
	}
	slices.Sort(all.Notes)
	all.Notes = slices.Compact(all.Notes)
	return all
}
