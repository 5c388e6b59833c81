package planner

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
	"reseat.dev/reseat/strategies"
)

// usualStartup stands in for the start-up time of a pod that doesn't show its own.
const usualStartup = 10 * time.Second

// trip is a step as the schedule plays it.
type trip struct {
	step    *Step
	move    move.Move
	request ratelimit.Request
	ends    time.Time
}

// schedule plays the steps through a real throttle on a made-up clock. It sets
// when each starts, and returns when the last has ended.
func (s *Session) schedule(steps []Step, recent []move.Record) time.Duration {
	limiter := ratelimit.New(s.config.Config)
	limiter.Restore(nil, recent, s.now)
	waiting := make([]*trip, len(steps))
	for i := range steps {
		m := steps[i].Move
		r := s.bystander(cmp.Or(s.entryFor(move.Key{Profile: m.Profile, Strategy: m.Strategy}), s.entries[0]))
		waiting[i] = &trip{step: &steps[i], move: *m, request: r.request(r.candidate(strategies.Proposal{Pod: m.Pod, Rank: m.Rank}))}
	}

	var flying []*trip
	for now := s.now; ; {
		flying = slices.DeleteFunc(flying, func(t *trip) bool {
			if t.ends.After(now) {
				return false
			}
			limiter.End(&t.move, now)
			return true
		})
		var next time.Time
		for i := 0; i < len(waiting); i++ {
			if limiter.Turn(now) != nil {
				token, _ := limiter.NextTurn(now)
				next = move.Earliest(next, token)
				break
			}
			t := waiting[i]
			if t.awaitsSibling(flying) {
				continue
			}
			if hold := cmp.Or(limiter.OverLimit(t.request, now), limiter.Crowded(t.request), limiter.AnyLandingCrowded(t.move.CouldLandOn())); hold != nil {
				next = move.Earliest(next, hold.Until)
				continue
			}
			t.move.Decided, t.step.After, t.ends = now, now.Sub(s.now), now.Add(s.startup(&t.move))
			limiter.Start(&t.move, t.request)
			limiter.Sent(&t.move, now)
			flying, waiting = append(flying, t), slices.Delete(waiting, i, i+1)
			i--
		}
		for _, t := range flying {
			next = move.Earliest(next, t.ends)
		}
		if next.IsZero() {
			return now.Sub(s.now)
		}
		now = now.Add(max(next.Sub(now), time.Nanosecond))
	}
}

// awaitsSibling is the rule that a workload must be able to spare the pod.
func (t *trip) awaitsSibling(flying []*trip) bool {
	allowed := 1
	if t.move.Pod.Ready {
		allowed = spareReplicas(t.request.Replicas)
	}
	for _, other := range flying {
		if other.move.Replaced && other.move.Pod.Workload() == t.move.Pod.Workload() {
			allowed--
		}
	}
	return t.move.Replaced && allowed <= 0
}

// startup expects a replacement to take as long to turn Ready as its pod once did.
func (s *Session) startup(m *move.Move) time.Duration {
	if !m.Replaced {
		return 0
	}
	i := slices.IndexFunc(m.Pod.Conditions, func(c cluster.Condition) bool { return c.State().Type == corev1.PodReady })
	if i < 0 || !m.Pod.Ready {
		return usualStartup
	}
	// A pod that turned Ready much later had been unready in between.
	if took := m.Pod.Conditions[i].Since().Sub(m.Pod.Created); took >= 0 && took < s.config.MoveTimeout {
		return max(took, time.Second)
	}
	return usualStartup
}
