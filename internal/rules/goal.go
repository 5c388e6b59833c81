package rules

import (
	"cmp"
	"fmt"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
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
		for i, pod := range goal.Pods {
			ctx := ctx.Covering(pod)
			c := NewCandidate(ctx, goal.Propose(pod))
			if last := result.Last; last != nil {
				c.Finding.Work, c.Finding.Advice = last.Finding.Work, last.Finding.Advice
				c.Requests.Add(&last.Requests)
			}
			result.Last, result.Goal = c, goal.Goal
			if result.Hold = cmp.Or(lastingWait(ctx, c), outlastsLimit(ctx, c, goal.Pods[:i])); result.Hold != nil {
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

// outlastsLimit holds a goal that one of the policy's limits would stop half way, for longer than a move may take.
// The earlier pods are those of the goal that go before the candidate.
func outlastsLimit(ctx *Context, c *Candidate, earlier []*cluster.Pod) *move.Hold {
	if !c.Rank.FreesRoom() {
		return nil
	}
	request := Request(ctx, c)
	for _, quota := range request.Limits.Quotas {
		window, before := cmp.Or(quota.Window, request.Limits.Window), 0
		if window <= ctx.Flags.MoveTimeout && quota.Max > 0 {
			continue
		}
		for _, pod := range earlier {
			if quota.Per.Shared(pod, c.Pod) && (!quota.OwnProfile || ctx.Covering(pod).Strategy == ctx.Strategy) {
				before++
			}
		}
		left := request
		left.Limits = ratelimit.Limits{Window: window, Quotas: []ratelimit.Cap{quota}}
		left.Limits.Quotas[0].Max = max(0, quota.Max-before)
		if hold := ctx.Throttle.OverLimit(left, ctx.Now); hold != nil && hold.Reason == move.PolicyLimit {
			if before > 0 {
				hold.Detail = fmt.Sprintf("it can move only together with other pods, and %s, which is %d in %s, would stop them half way", quota.Setting, quota.Max, window)
			}
			return hold
		}
	}
	return nil
}
