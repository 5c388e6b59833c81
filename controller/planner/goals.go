package planner

import (
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/strategies"
)

// Adopt implements strategies.Goals.
func (r *run) Adopt(goals ...strategies.Goal) (answer strategies.Answer, blocked move.Goal) {
	if r.search.Exhausted() {
		return strategies.Stop, goals[0].Goal
	}
	check := rules.CheckGoals(r.Context, goals...)
	r.record(check.Last, check.Hold)
	if check.Hold == nil {
		for _, goal := range goals {
			r.state.goals.Adopt(r.Strategy.Owner(), goal.Goal, len(goal.Pods))
		}
		return strategies.Accepted, move.Goal{}
	}
	if answer = r.hold(check.Last, check.Hold); check.Lasting {
		answer = strategies.Refused
	}
	if answer == strategies.Refused {
		r.state.goals.Drop(r.Strategy.Owner(), check.Goal, check.Last.Pod.String()+" is held: "+check.Hold.Detail)
	}
	return answer, check.Goal
}

// Pursue implements strategies.Goals.
func (r *run) Pursue(goal strategies.Goal) strategies.Answer {
	if answer, _ := r.Adopt(goal); answer != strategies.Accepted {
		return answer
	}
	for _, pod := range goal.Pods {
		if r.offer(goal.Propose(pod), goal.Goal) != strategies.Accepted {
			return strategies.Later
		}
	}
	return strategies.Accepted
}

// Active implements strategies.Goals.
func (r *run) Active(goal move.Goal) bool { return r.state.goals.Active(r.Strategy.Owner(), goal) }

// Begun implements strategies.Goals.
func (r *run) Begun() bool { return r.state.goals.Begun(r.Strategy.Owner()) }
