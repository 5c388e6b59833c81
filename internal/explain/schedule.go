package explain

import (
	"cmp"
	"slices"
	"time"

	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/ratelimit"
	"reseat.dev/reseat/strategies"
)

// lookAhead is how many steps that must wait are passed over for one that need not. It keeps a long plan's schedule linear.
const lookAhead = 50

// playedStep is a step as the schedule plays it.
type playedStep struct {
	step    *Step
	move    move.Move
	request ratelimit.Request
	ends    time.Time
}

// schedule plays the steps through a real throttle on a made-up clock. It sets
// when each starts, and returns when the last has ended.
func schedule(env *rules.Environment, steps []Step, recent []move.Record) time.Duration {
	limiter := ratelimit.New(env.Flags.RateLimits)
	limiter.Restore(nil, recent, env.Now)
	waiting := make([]*playedStep, len(steps))
	for i := range steps {
		m := steps[i].Move
		ctx := env.For(cmp.Or(env.Find(m.Profile, m.Strategy), env.Strategies[0]))
		ctx.Mode = rules.Live
		candidate := rules.NewCandidate(ctx, strategies.Proposal{Pod: m.Pod, Rank: m.Rank})
		waiting[i] = &playedStep{step: &steps[i], move: *m, request: rules.Request(ctx, candidate)}
	}

	var inFlight []*playedStep
	for now := env.Now; ; {
		inFlight = slices.DeleteFunc(inFlight, func(t *playedStep) bool {
			if t.ends.After(now) {
				return false
			}
			limiter.End(&t.move, now)
			return true
		})
		var next time.Time
		for i := 0; i < len(waiting) && (i < lookAhead || len(inFlight) == 0); i++ {
			if limiter.Turn(now) != nil {
				token, _ := limiter.NextTurn(now)
				next = move.Earliest(next, token)
				break
			}
			t := waiting[i]
			if t.awaitsSibling(inFlight) {
				continue
			}
			if hold := cmp.Or(limiter.OverLimit(t.request, now), limiter.InFlightLimit(t.request), limiter.LandingLimit(t.move.Landings)); hold != nil {
				next = move.Earliest(next, hold.Until)
				continue
			}
			if t.move.Decided, t.step.After, t.ends = now, now.Sub(env.Now), now; t.move.Replaced {
				t.ends = now.Add(rules.StartTime(t.move.Pod))
			}
			limiter.Start(&t.move, t.request)
			limiter.Sent(&t.move, now)
			inFlight, waiting = append(inFlight, t), slices.Delete(waiting, i, i+1)
			i--
		}
		for _, t := range inFlight {
			next = move.Earliest(next, t.ends)
		}
		if next.IsZero() {
			return now.Sub(env.Now)
		}
		now = now.Add(max(next.Sub(now), time.Nanosecond))
	}
}

// awaitsSibling mirrors the rule that a workload must be able to spare the pod.
func (t *playedStep) awaitsSibling(inFlight []*playedStep) bool {
	allowed := 1
	if t.move.Pod.Ready {
		allowed = rules.SpareReplicas(t.request.Replicas)
	}
	for _, other := range inFlight {
		if other.move.Replaced && other.move.Pod.Workload() == t.move.Pod.Workload() {
			allowed--
		}
	}
	return t.move.Replaced && allowed <= 0
}
