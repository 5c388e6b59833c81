package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// timeLimit is --request-timeout. client-go's own Timeout would also end every
// watch after that time, so this one lets watches through.
type timeLimit struct {
	next  http.RoundTripper
	limit time.Duration
}

func (t timeLimit) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Get("watch") == "true" {
		return t.next.RoundTrip(request)
	}
	// A client's Timeout also covers the reading of the body. Redirects are left to the caller's client.
	client := http.Client{
		Transport: t.next, Timeout: t.limit,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // the caller's client adds the URL again
	}
	if errors.Is(err, context.DeadlineExceeded) && request.Context().Err() == nil {
		err = fmt.Errorf("no answer within --request-timeout=%s: %w", t.limit, context.DeadlineExceeded)
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t timeLimit) WrappedRoundTripper() http.RoundTripper { return t.next }
