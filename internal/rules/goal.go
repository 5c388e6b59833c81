package rules

import (
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/strategies"
)

// GoalCheck is the rules' answer to goals that are checked as one.
type GoalCheck struct {
	// Hold is nil if every move could be made.
	Hold *move.Hold
	// Lasting says that no move in flight will end the hold, although its reason is a passing one.
	Lasting bool
	// Last is the last pod that was checked, and so the held one, and Goal is its goal.
	// Its Finding and Requests take in those of the pods before it.
	Last *Candidate
	Goal move.Goal
}

// CheckGoals plays the goals' moves on the model one after the other, and undoes them.
// It leaves out the pacing rules and the pods that are stopping, which only delay a move. Last is nil if the goals have no pod.
func CheckGoals(ctx *Context, goals ...strategies.Goal) (result GoalCheck) {
	ctx.Reserved() // this must not first be worked out within the what-if
	defer ctx.Cluster.Try()()
	cluster.AssumeStopped(ctx.Cluster)
	for _, goal := range goals {
		for _, pod := range goal.Pods {
			c := NewCandidate(ctx, goal.Propose(pod))
			if last := result.Last; last != nil {
				c.Finding.Work, c.Finding.Advice = last.Finding.Work, last.Finding.Advice
				c.Requests.Add(&last.Requests)
			}
			result.Last, result.Goal = c, goal.Goal
			if result.Hold = lastingWait(ctx, c); result.Hold != nil {
				result.Lasting = true
				return result
			}
			if result.Hold = check(ctx, c, false); result.Hold != nil {
				return result
			}
			cluster.AssumeMoved(ctx.Cluster, c.Pod, c.Next, c.To(), ctx.Now)
		}
	}
	return result
}

// lastingWait finds the pacing holds that no move in flight will end. Starting on a
// goal with such a pod would leave it half done.
func lastingWait(ctx *Context, c *Candidate) *move.Hold {
	if ctx.Moves.Replacing(c.Pod.Workload()) == 0 && c.Pod.Ready {
		if hold := spare(ctx, c); hold != nil {
			return hold
		}
	}
	if hold := ctx.Throttle.OverLimit(Request(ctx, c), ctx.Now); hold != nil && hold.Reason == move.HourlyLimit {
		return hold
	}
	return nil
}
