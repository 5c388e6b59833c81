package planner

import (
	"slices"

	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/strategies"
)

// Adopt implements strategies.Goals.
func (r *run) Adopt(goals ...strategies.Goal) (answer strategies.Answer, blocked move.Goal) {
	if r.search.Exhausted() {
		return strategies.Stop, goals[0].Goal
	}
	if r.search.Yield() && r.Mode == rules.Live {
		r.Yield()
		return strategies.Stop, goals[0].Goal
	}
	check := rules.CheckGoals(r.Context, goals...)
	if check.Last != nil {
		r.record(check.Last, check.Hold)
	}
	if check.Hold == nil {
		for _, goal := range goals {
			r.state.goals.Adopt(r.Strategy.Owner(), goal.Goal, len(goal.Pods))
		}
		return strategies.Accepted, move.Goal{}
	}
	defer r.inProfileOf(check.Last.Pod)()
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
	// Each run checks the goal afresh, so if that counted towards yielding, a large goal would never begin.
	r.search.Resume()
	for _, pod := range goal.Pods {
		if r.offer(goal.Propose(pod), &goal) != strategies.Accepted {
			return strategies.Later
		}
	}
	if goal.Keep != nil && goal.Keep.Pod != nil {
		r.showInRoom(goal.Keep)
	}
	return strategies.Accepted
}

// showInRoom has the model show a Pending pod in the room that has been made for it.
func (r *run) showInRoom(room *move.Keep) {
	if r.Mode == rules.DryRun {
		r.session.showInDryRun(dryRunMove{room.Pod, room.Pod.PodClass, room.Node, r.Now, nil})
	} else {
		r.Cluster.Put(room.Pod.AssumedOn(room.Node))
	}
}

// Rooms implements strategies.Goals.
func (r *run) Rooms() []move.Keep {
	if r.Mode == rules.DryRun {
		return nil
	}
	return slices.DeleteFunc(r.session.tracker.Rooms(), func(room move.Keep) bool { return !r.Active(move.RoomFor(room.Pod)) })
}

// Drop implements strategies.Goals.
func (r *run) Drop(goal move.Goal, why string) { r.state.goals.Drop(r.Strategy.Owner(), goal, why) }

// Yield implements strategies.Goals.
func (r *run) Yield() { r.decision.Unfinished = true }

// Active implements strategies.Goals.
func (r *run) Active(goal move.Goal) bool { return r.state.goals.Active(r.Strategy.Owner(), goal) }

// Begun implements strategies.Goals.
func (r *run) Begun() bool { return r.state.goals.Begun(r.Strategy.Owner()) }
