package kube

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// maxRetryDelay and its jitter leave half of the ten seconds in which reseat
	// must act after an outage for catching up.
	maxRetryDelay = 4 * time.Second
	retryJitter   = 0.25
	// backoffResetTime is how long an attempt must last for its failure to count as the first.
	backoffResetTime = time.Minute
)

// Backoff spaces out the attempts at a list or a watch. It belongs to one goroutine at a time.
type Backoff struct {
	delays       *backoff.ExponentialBackOff
	attemptBegan time.Time
}

// NewBackoff returns a Backoff whose delays double from first. The first attempt begins now.
func NewBackoff(first time.Duration) *Backoff {
	return &Backoff{attemptBegan: time.Now(), delays: backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(first), backoff.WithMultiplier(2), backoff.WithRandomizationFactor(retryJitter),
		backoff.WithMaxInterval(max(first, maxRetryDelay)), backoff.WithMaxElapsedTime(0),
	)}
}

// Reset makes the next delay the first again.
func (b *Backoff) Reset() { b.delays.Reset() }

// Wait returns when it is time for the attempt after one that failed, or when ctx ends.
func (b *Backoff) Wait(ctx context.Context, failure error) {
	took := time.Since(b.attemptBegan)
	if took >= backoffResetTime {
		b.Reset()
	}
	delay := b.delays.NextBackOff()
	if seconds, ok := apierrors.SuggestsClientDelay(failure); ok {
		delay = max(delay, min(time.Duration(seconds)*time.Second, maxRetryDelay))
	}
	// Time spent waiting for an answer that never came has already spared the server.
	if answer := apierrors.APIStatus(nil); !errors.As(failure, &answer) {
		delay -= took
	}
	Sleep(ctx, delay)
	b.attemptBegan = time.Now()
}

// Sleep returns when the time has passed or ctx has ended.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// busyTries make a command give up on an overloaded server after about half a minute.
const busyTries = 10

// WhileBusy repeats a request that the server turns away with a 429.
func WhileBusy[T any](ctx context.Context, request func() (T, error)) (T, error) {
	delays := NewBackoff(500 * time.Millisecond)
	for try := 1; ; try++ {
		answer, err := request()
		if !apierrors.IsTooManyRequests(err) || try == busyTries {
			return answer, err
		}
		delays.Wait(ctx, err)
	}
}
