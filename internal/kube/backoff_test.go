package kube

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestBackoff(t *testing.T) {
	unwell := apierrors.NewInternalError(errors.New("oops"))
	for name, tc := range map[string]struct {
		failure     error
		attemptTime time.Duration
		wantSeconds []float64
	}{
		"delays double up to a limit":                 {unwell, 0, []float64{0.5, 1, 2, 4, 4, 4}},
		"a slow refusal gets the whole delay":         {unwell, 15 * time.Second, []float64{0.5, 1, 2, 4, 4}},
		"Retry-After is obeyed up to the limit":       {apierrors.NewTooManyRequests("busy", 30), 0, []float64{4, 4}},
		"waiting for no answer counts as delay":       {ErrNoResponse, 5 * time.Second, []float64{0, 0, 0, 0, 0}},
		"a failure after a long success is the first": {unwell, backoffResetTime, []float64{0.5, 0.5, 0.5}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := NewBackoff(500 * time.Millisecond)
				for i, want := range tc.wantSeconds {
					time.Sleep(tc.attemptTime)
					began := time.Now()
					b.Wait(t.Context(), tc.failure)
					if got := time.Since(began).Seconds(); got < want*(1-retryJitter) || got > want*(1+retryJitter) {
						t.Errorf("delay %d is %.2f s, want about %v", i, got, want)
					}
				}
			})
		})
	}
}
