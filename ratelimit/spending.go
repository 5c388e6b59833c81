package ratelimit

import (
	"cmp"
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"reseat.dev/reseat/internal/move"
)

// Spending returns what the limits have given out, for the next process to Recall. A token that is
// owed counts as spent. The moves in flight are left out of the evictions, because they Start anew.
func (l *Limiter) Spending(now time.Time) move.Spending {
	spending := move.Spending{LastCall: l.lastCall}
	if l.owed(l.bucket) > 0 {
		spending.LastCall = now
	}
	for key, bucket := range l.rates {
		if missing := float64(bucket.Burst()) - l.tokens(bucket, now); missing > 0 {
			every := time.Duration(math.Round(float64(time.Second) / float64(bucket.Limit())))
			spending.Buckets = append(spending.Buckets, move.Bucket{
				Subject: key.subject, Setting: key.setting, Every: every, Burst: bucket.Burst(), FullAt: now.Add(time.Duration(missing * float64(every))),
			})
		}
	}
	slices.SortFunc(spending.Buckets, func(a, b move.Bucket) int {
		return cmp.Or(a.Subject.Compare(b.Subject), cmp.Compare(a.Setting, b.Setting))
	})
	all := l.history[Cluster.of(nil)]
	spending.Evictions = make([]move.Eviction, 0, len(all))
	for _, e := range all {
		if e.state == entryEnded && e.Expires.After(now) {
			spending.Evictions = append(spending.Evictions, e.Eviction)
		}
	}
	return spending
}

// Recall replaces what the policy's limits have given out with what an earlier process saved.
// Nothing may be in flight.
func (l *Limiter) Recall(spending move.Spending, now time.Time) {
	l.lastCall = spending.LastCall
	clear(l.rates)
	for _, saved := range spending.Buckets {
		if saved.Every <= 0 || saved.Burst <= 0 {
			continue
		}
		// A bucket that was empty at this moment is full at FullAt.
		bucket := rate.NewLimiter(rate.Every(saved.Every), saved.Burst)
		bucket.ReserveN(move.Earliest(saved.FullAt.Add(-time.Duration(saved.Burst)*saved.Every), now), saved.Burst)
		l.rates[rateKey{saved.Subject, saved.Setting}] = bucket
	}
	clear(l.history)
	for _, eviction := range spending.Evictions {
		eviction.At = move.Earliest(eviction.At, now) // the last leader's clock may be ahead
		l.history.insert(&entry{Eviction: eviction, state: entryEnded})
	}
}
