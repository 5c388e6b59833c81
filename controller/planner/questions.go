package planner

import (
	"maps"
	"time"

	"reseat.dev/reseat/internal/explain"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/internal/search"
	"reseat.dev/reseat/internal/tracker"
	"reseat.dev/reseat/strategies"
)

// ExplainPod says why a pod would move or stay, as things are now. It reports false if there
// is no such pod. It leaves no trace in the Planner, and the Session is for questions only after it.
func (s *Session) ExplainPod(namespace, name string) (move.Explanation, bool) {
	s.showDryRunMoves(false)
	s.unschedulable = maps.Clone(s.unschedulable)
	return explain.Pod(&explain.Scratch{
		Environment: s.env, Throttle: s.live.limiter,
		Search: func(strategy *rules.Strategy) search.Reader { return s.budget.Begin(strategy.Key(move.Everything)) },
		Effort: func(strategy *rules.Strategy) (*strategies.Effort, *tracker.Goals) {
			effort := strategies.NewEffort()
			if underWay := s.live.efforts[strategy.Key(move.Everything)]; underWay != nil {
				maps.Copy(effort.Sources, underWay.Sources)
				maps.Copy(effort.Targets, underWay.Targets)
			}
			return effort, s.live.goals.Clone()
		},
	}, namespace, name)
}

// Plan is every move that a run would make if nothing else changed. Until End
// the model shows them all as made.
type Plan struct {
	Steps []Step
	// Held is what remains once the moves are made.
	Held  []move.Held
	Notes []string
	// Duration estimates how long the moves take, to the last Ready replacement.
	Duration time.Duration
	// Outlook is nil unless the policy consolidates.
	Outlook *strategies.Outlook

	played *explain.Plan
}

// Step is one move of a Plan.
type Step explain.Step

func exportedSteps(played []explain.Step) (steps []Step) {
	for _, step := range played {
		steps = append(steps, Step(step))
	}
	return steps
}

// End undoes the plan's moves in the model.
func (plan *Plan) End() { plan.played.End() }

// IfOptedIn returns the further moves and holds that one of the Outsiders would bring.
func (plan *Plan) IfOptedIn(namespace string) ([]Step, []move.Held) {
	steps, held := plan.played.IfOptedIn(namespace)
	return exportedSteps(steps), held
}

// Plan plays a dry run to its end. The planner must have Config.DryRun, and is of no
// other use afterwards. Recent are the moves that an earlier run has made.
func (p *Planner) Plan(recent []move.Record, now time.Time) *Plan {
	s := p.Begin(now)
	s.everyHold = true
	s.showDryRunMoves(true)
	played := explain.NewPlan(s.env, planning{s}, recent)
	return &Plan{Steps: exportedSteps(played.Steps), Held: played.Held, Notes: played.Notes, Duration: played.Duration, Outlook: played.Outlook, played: played}
}

// Outsiders returns the namespaces that have pods, and could opt in but have not.
func (p *Planner) Outsiders() []string { return explain.Outsiders(&p.env) }

// planning is the session behind a Plan.
type planning struct{ *Session }

// Restart implements explain.DryRun.
func (s planning) Restart(made []move.Record) {
	s.dryRun = s.newDryRunState()
	s.resumeEfforts(s.dryRun, made, s.env.Now)
}

// Exhaust implements explain.DryRun.
func (s planning) Exhaust(scope move.Scope, earlier []move.Record) (moves []*move.Move, held []move.Held, notes []string) {
	s.dryRun.limiter = s.live.limiter.Unpaced()
	s.dryRun.limiter.Restore(nil, earlier, s.env.Now)
	decision := s.exhaust(scope)
	return decision.Rehearsed, decision.Held, decision.Notes
}
