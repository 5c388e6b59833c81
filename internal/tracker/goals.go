package tracker

import (
	"cmp"
	"maps"

	"reseat.dev/reseat/internal/move"
)

// Goals follows goals from their first check to their end. A goal begins Active, and ends
// Met, Missed or Dropped. Its strategy may then adopt it anew. The zero value is empty.
type Goals struct {
	goals map[goalKey]goal
	// results are the ends that Results has yet to hand over.
	results []move.GoalResult
}

// Owner is the strategy of one profile that pursues a goal.
type Owner struct{ Profile, Strategy string }

type goalKey struct {
	Owner
	move.Goal
}

func goalKeyOf(m *move.Move) goalKey {
	return goalKey{Owner{cmp.Or(m.GoalProfile, m.Profile), m.Strategy}, m.Goal}
}

type goal struct {
	phase move.GoalPhase
	// unstarted and inFlight count its moves.
	unstarted, inFlight int
	// failure is the first of its moves that did not help since the last check, or "".
	failure string
}

// Adopt records that a goal has passed its check, with that many moves still to start.
func (g *Goals) Adopt(owner Owner, name move.Goal, moves int) {
	if g.goals == nil {
		g.goals = map[goalKey]goal{}
	}
	key := goalKey{owner, name}
	g.goals[key] = goal{phase: move.GoalActive, unstarted: moves, inFlight: g.goals[key].inFlight}
}

// Drop gives up a goal that can't be met. It does nothing unless the goal is Active.
func (g *Goals) Drop(owner Owner, name move.Goal, why string) {
	if g.Active(owner, name) {
		g.finish(goalKey{owner, name}, move.GoalDropped, why)
	}
}

// Forget drops all of an owner's goals, and forgets those that have ended.
func (g *Goals) Forget(owner Owner) {
	for key := range g.goals {
		if key.Owner == owner {
			g.Drop(owner, key.Goal, "the strategy no longer pursues it")
			delete(g.goals, key)
		}
	}
}

// Active reports whether the owner is pursuing the goal.
func (g *Goals) Active(owner Owner, name move.Goal) bool {
	return g.goals[goalKey{owner, name}].phase == move.GoalActive
}

func (g *Goals) anyActive(name move.Goal) bool {
	for key, goal := range g.goals {
		if key.Goal == name && goal.phase == move.GoalActive {
			return true
		}
	}
	return false
}

// Begun reports whether the owner has a goal, active or ended, that was not dropped.
func (g *Goals) Begun(owner Owner) bool {
	for key, goal := range g.goals {
		if key.Owner == owner && goal.phase != move.GoalDropped {
			return true
		}
	}
	return false
}

// Clone returns a copy for a question to work on.
func (g *Goals) Clone() *Goals { return &Goals{goals: maps.Clone(g.goals)} }

// Results returns the goals that have ended since it was last called.
func (g *Goals) Results() (results []move.GoalResult) {
	results, g.results = g.results, nil
	return results
}

// MoveStarted counts a move towards its goal, if it has one.
func (g *Goals) MoveStarted(m *move.Move) { g.count(m, -1, 1) }

func (g *Goals) moveWithdrawn(m *move.Move) { g.count(m, 1, -1) }

// MoveEnded judges the move's goal, if that was its last move.
func (g *Goals) MoveEnded(m *move.Move, outcome move.Outcome) {
	g.count(m, 0, -1)
	key := goalKeyOf(m)
	goal := g.goals[key]
	if goal.phase != move.GoalActive || key.Kind == move.PlacePod { // whether its pod runs decides such a goal
		return
	}
	if finalPhase(outcome) == move.PhaseFailed && goal.failure == "" {
		goal.failure = "the move of " + m.Pod.String() + " ended " + string(outcome)
		g.goals[key] = goal
	}
	switch {
	case goal.unstarted > 0 || goal.inFlight > 0:
	case goal.failure != "":
		g.finish(key, move.GoalMissed, goal.failure)
	default:
		g.finish(key, move.GoalMet, "")
	}
}

func (g *Goals) count(m *move.Move, unstarted, inFlight int) {
	if goal, known := g.goals[goalKeyOf(m)]; known {
		goal.unstarted, goal.inFlight = goal.unstarted+unstarted, goal.inFlight+inFlight
		g.goals[goalKeyOf(m)] = goal
	}
}

func (g *Goals) finish(key goalKey, phase move.GoalPhase, detail string) {
	goal := g.goals[key]
	goal.phase = phase
	g.goals[key] = goal
	g.results = append(g.results, move.GoalResult{Goal: key.Goal, Strategy: key.Strategy, Phase: phase, Detail: detail})
}
