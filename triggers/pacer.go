package triggers

import (
	"time"

	"golang.org/x/time/rate"

	"reseat.dev/reseat/internal/move"
)

const (
	// Held workloads are looked at again this often in all, however many there are.
	pacedPerSecond = 20
	pacedBurst     = 100
	// A dear one counts as several, so that together they too take one part in restFactor.
	pacedRunTime = time.Second / pacedPerSecond / restFactor
	// A wider run rests for restFactor times what it took, and at least minRest.
	restFactor = 50
	minRest    = time.Second
)

// pacer is the work queue's rate limiter.
type pacer struct {
	bucket    *rate.Limiter
	restUntil map[move.Key]time.Time
	// waiting are the narrow keys that have had a token and not yet run.
	waiting map[move.Key]bool
}

func newPacer() *pacer {
	return &pacer{bucket: rate.NewLimiter(pacedPerSecond, pacedBurst), restUntil: map[move.Key]time.Time{}, waiting: map[move.Key]bool{}}
}

// When implements workqueue.TypedRateLimiter.
func (p *pacer) When(key move.Key) time.Duration {
	if key.Scope.Narrow() {
		p.waiting[key] = true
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
		if p.waiting[key] && run.Moves == 0 {
			p.bucket.ReserveN(ended, min(pacedBurst, int(took/pacedRunTime)))
		}
		delete(p.waiting, key)
	case until.After(ended):
		// A run that yields comes back in pieces, and rests for all of them.
		p.restUntil[key] = move.Earliest(until.Add(rest), ended.Add(10*time.Minute))
	case rest > minRest:
		p.restUntil[key] = ended.Add(rest)
	}
}
