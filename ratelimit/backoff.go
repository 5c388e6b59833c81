package ratelimit

import (
	"cmp"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// maxBackoffFactor caps a back-off: a first one of a minute grows to six hours.
const maxBackoffFactor = 360

// Delay returns how long to wait after that many failures, doubling from first
// up to limit.
func Delay(failures int, first, limit time.Duration) time.Duration {
	schedule := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(first), backoff.WithMaxInterval(limit), backoff.WithMultiplier(2),
		backoff.WithRandomizationFactor(0), backoff.WithMaxElapsedTime(0), // or it gives up after 15 minutes
	)
	var delay time.Duration
	for i := 0; i < failures && delay < limit; i++ {
		delay = schedule.NextBackOff()
	}
	return delay
}

func (l *Limiter) backoffDelay(failures int) time.Duration {
	return Delay(failures, l.config.Backoff, maxBackoffFactor*l.config.Backoff)
}

// BackOff puts a workload on back-off, longer each time. For a node, it holds
// the optional moves away from it.
func (l *Limiter) BackOff(subject cluster.Key, why string, now time.Time) {
	l.forgetOld(now)
	if b := l.backoffs[subject]; now.Before(b.Until) {
		return // replicas that fail together are one failure
	}
	failures := l.backoffs[subject].Failures + 1
	l.backoffs[subject] = move.Backoff{Subject: subject, Failures: failures, Until: now.Add(l.backoffDelay(failures)), Why: why}
}

// forgetOld drops the failures that are long past. A move that helps does not clear them, because a crashing pod
// is often Ready between its crashes.
func (l *Limiter) forgetOld(now time.Time) {
	for subject, b := range l.backoffs {
		if now.After(b.Until.Add(max(RelapseTime, l.backoffDelay(b.Failures)))) {
			delete(l.backoffs, subject)
		}
	}
}

// Backoffs returns every back-off that is still remembered, longest first.
func (l *Limiter) Backoffs(now time.Time) []move.Backoff {
	l.forgetOld(now)
	var all []move.Backoff
	for _, b := range l.backoffs {
		all = append(all, b)
	}
	slices.SortFunc(all, func(a, b move.Backoff) int {
		return cmp.Or(b.Until.Compare(a.Until), cmp.Compare(a.Subject.String(), b.Subject.String()))
	})
	return all
}

// BackingOff holds a pod whose workload, or for an optional move its node, is
// on back-off.
func (l *Limiter) BackingOff(r Request, now time.Time) *move.Hold {
	b := l.backoffs[r.Pod.Workload()]
	if !now.Before(b.Until) && r.Optional {
		b = l.backoffs[cluster.NodeKey(r.Pod.Node)]
	}
	if !now.Before(b.Until) {
		return nil
	}
	return move.Holdf(move.BackingOff, 0, "%s is on back-off number %d, of %s, until %s: %s",
		b.Subject, b.Failures, l.backoffDelay(b.Failures), b.Until.UTC().Format(time.RFC3339), b.Why).Till(b.Until)
}
