package ratelimit

import (
	"time"

	"reseat.dev/reseat/internal/move"
)

// SecondTurn takes another token for a move in flight, to be charged by Sent.
// Surges that began a second apart may turn Ready together, and their evictions
// must keep to the rate too. If there is no token it returns when there will be,
// or zero if that waits for another call's answer.
func (l *Limiter) SecondTurn(m *move.Move, now time.Time) (at time.Time, granted bool) {
	at, timed := l.nextToken(l.bucket, now)
	if t := l.tickets[m]; t != nil && timed && !at.After(now) {
		t.owes = append(t.owes, l.bucket)
		return at, true
	}
	return at, false
}
