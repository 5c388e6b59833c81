package planner

import (
	"time"

	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/tracker"
	"reseat.dev/reseat/ratelimit"
)

// Progress is what became of the moves in flight.
//
// Deprecated: It is the result of Tracker().Review.
type Progress tracker.Progress

// Limiter returns the rate limiter of the real moves.
//
// Deprecated: Use Tracker().Limiter.
func (p *Planner) Limiter() *ratelimit.Limiter { return p.tracker.Limiter() }

// InFlight returns the moves that have started and not ended.
//
// Deprecated: Use Tracker().InFlight.
func (p *Planner) InFlight() []*move.Move { return p.tracker.InFlight() }

// Review advances each move in flight.
//
// Deprecated: Use Tracker().Review.
func (p *Planner) Review(now time.Time) Progress { return Progress(p.tracker.Review(now)) }

// Evicted records that the API server took a move's eviction.
//
// Deprecated: Use Tracker().Evicted.
func (p *Planner) Evicted(m *move.Move, doubt *move.Hold, now time.Time) {
	p.tracker.Evicted(m, doubt, now)
}

// NotEvicted takes back a move.
//
// Deprecated: Use Tracker().NotEvicted.
func (p *Planner) NotEvicted(m *move.Move, hold *move.Hold, retryAfter time.Duration, now time.Time) {
	p.tracker.NotEvicted(m, hold, retryAfter, now)
}

// Wrote takes the answer to a Write.
//
// Deprecated: Use Tracker().Wrote.
func (p *Planner) Wrote(w *move.Write, refusal *move.Hold, now time.Time) (withdrawn []*move.Move) {
	return p.tracker.Wrote(w, refusal, now)
}

// Abandon cancels the moves whose pod has not been evicted.
//
// Deprecated: Use Tracker().Abandon.
func (p *Planner) Abandon(now time.Time) []*move.Write { return p.tracker.Abandon(now) }

// Forgive closes the breaker and frees the stalled nodes.
//
// Deprecated: Use Tracker().Resume.
func (p *Planner) Forgive() { p.tracker.Resume() }
