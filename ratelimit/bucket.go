package ratelimit

import (
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Tokens returns how many evictions the cluster's bucket would allow now.
func (l *Limiter) Tokens(now time.Time) float64 { return l.tokens(l.bucket, now) }

// Drain empties the bucket as of a time. It is for a new leader, which can't know how many tokens the last one
// spent.
func (l *Limiter) Drain(at time.Time) {
	l.bucket = rate.NewLimiter(l.bucket.Limit(), l.bucket.Burst())
	l.bucket.ReserveN(at, l.bucket.Burst())
}

// NextTurn returns when any move could start. It reports false if that waits
// for a move in flight, and not for a time.
func (l *Limiter) NextTurn(now time.Time) (time.Time, bool) {
	if len(l.tickets) >= MaxInFlight {
		return time.Time{}, false
	}
	return l.nextToken(l.bucket, now)
}

// Turn holds every move while the bucket is empty or too many are in flight.
func (l *Limiter) Turn(now time.Time) *move.Hold {
	if len(l.tickets) >= MaxInFlight {
		return move.Holdf(move.Throttled, move.OnTurn, "%d moves are in flight, the most allowed", len(l.tickets))
	}
	if at, ok := l.nextToken(l.bucket, now); !ok || at.After(now) {
		return move.Holdf(move.Throttled, move.OnTurn, "the throttle allows %g evictions a second, in bursts of %d", l.config.QPS, l.config.Burst).
			Fixf("raise --eviction-qps or --eviction-burst")
	}
	return nil
}

func (l *Limiter) owed(bucket *rate.Limiter) int {
	owed := 0
	for _, t := range l.tickets {
		if slices.Contains(t.owes, bucket) {
			owed++
		}
	}
	return owed
}

func (l *Limiter) tokens(bucket *rate.Limiter, now time.Time) float64 {
	if bucket.Limit() == rate.Inf {
		return float64(bucket.Burst())
	}
	return bucket.TokensAt(now) - float64(l.owed(bucket))
}

func (l *Limiter) nextToken(bucket *rate.Limiter, now time.Time) (time.Time, bool) {
	missing := 1 - l.tokens(bucket, now)
	switch {
	case missing <= 1e-9:
		return now, true
	case l.owed(bucket) >= bucket.Burst():
		return time.Time{}, false
	}
	return now.Add(time.Duration(math.Ceil(missing / float64(bucket.Limit()) * float64(time.Second)))), true
}

type rateKey struct {
	subject cluster.Key
	setting string
}

// dropFullBuckets keeps the map of buckets small. A subject with no bucket gets a full one, so nothing is lost.
func (l *Limiter) dropFullBuckets(now time.Time) {
	for key, bucket := range l.rates {
		if l.tokens(bucket, now) >= float64(bucket.Burst()) {
			delete(l.rates, key)
		}
	}
}

// bucketFor returns a subject's bucket, which follows the policy as it changes.
func (l *Limiter) bucketFor(limit Rate, pod *cluster.Pod, now time.Time) *rate.Limiter {
	key := rateKey{limit.Per.of(pod), limit.Setting}
	if l.rates[key] == nil {
		l.rates[key] = rate.NewLimiter(rate.Every(limit.Every), limit.Burst)
	}
	l.rates[key].SetLimitAt(now, rate.Every(limit.Every))
	l.rates[key].SetBurstAt(now, limit.Burst)
	return l.rates[key]
}

func (l *Limiter) overRate(r Request, now time.Time) *move.Hold {
	for _, limit := range r.Limits.Rates {
		subject := limit.Per.of(r.Pod)
		bucket := l.rates[rateKey{subject, limit.Setting}]
		if bucket == nil {
			continue
		}
		if at, ok := l.nextToken(bucket, now); !ok || at.After(now) {
			return move.Holdf(move.PolicyLimit, l.sooner(at), "%s allows %s one move every %s", limit.Setting, subject, limit.Every).
				Till(at).Fixf("raise %s", limit.Setting)
		}
	}
	return nil
}
