package triggers

import (
	"time"

	"golang.org/x/time/rate"

	"reseat.dev/reseat/internal/move"
)

const (
	// The keys of held workloads share one token bucket, however many there are.
	pacedPerSecond = 20
	pacedBurst     = 100
	// restFactor is how many times longer the loop rests than it spends on paced runs.
	restFactor = 50
	// pacedRunTime is how much of the loop's time one token pays for. A slower run that moves nothing is charged more tokens.
	pacedRunTime = time.Second / pacedPerSecond / restFactor

	// A key with a wider scope rests for restFactor times what its last run took, within these bounds.
	minRest = time.Second
	maxRest = 10 * time.Minute
)

// pacer is the work queue's rate limiter.
type pacer struct {
	bucket    *rate.Limiter
	restUntil map[move.Key]time.Time
	// paid are the workloads' keys that have had a token and not yet run.
	paid map[move.Key]bool
}

func newPacer() *pacer {
	return &pacer{bucket: rate.NewLimiter(pacedPerSecond, pacedBurst), restUntil: map[move.Key]time.Time{}, paid: map[move.Key]bool{}}
}

// When implements workqueue.TypedRateLimiter.
func (p *pacer) When(key move.Key) time.Duration {
	if key.Scope.Narrow() {
		p.paid[key] = true
		return max(MergeTime, p.bucket.Reserve().Delay())
	}
	defer p.Forget(key)
	return max(minRest, time.Until(p.restUntil[key]))
}

// Forget implements workqueue.TypedRateLimiter.
func (p *pacer) Forget(key move.Key) { delete(p.restUntil, key) }

// NumRequeues implements workqueue.TypedRateLimiter.
func (p *pacer) NumRequeues(move.Key) int { return 0 }

func (p *pacer) charge(run *move.Run) {
	key, ended, took := run.Key, run.Ended, run.Ended.Sub(run.Started)
	rest := restFactor * took
	switch until := p.restUntil[key]; {
	case key.Scope.Narrow():
		if p.paid[key] && run.Moves == 0 {
			p.bucket.ReserveN(ended, min(pacedBurst, int(took/pacedRunTime)))
		}
		delete(p.paid, key)
	case until.After(ended):
		// A search that yields takes several runs, so their rests add up.
		p.restUntil[key] = move.Earliest(until.Add(rest), ended.Add(maxRest))
	case rest > minRest:
		p.restUntil[key] = ended.Add(rest)
	}
}
