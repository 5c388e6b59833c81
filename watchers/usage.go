package watchers

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"reseat.dev/reseat/internal/cluster"
	policies "reseat.dev/reseat/internal/policy"
)

const (
	// DefaultUsageInterval is how often metrics-server measures, as it is usually installed.
	DefaultUsageInterval = 15 * time.Second
	// pollTimeout bounds one poll, so that a source that hangs counts as down.
	pollTimeout = 30 * time.Second
	// pollsPerScrape is how many polls are taken to span one of Prometheus's scrapes.
	pollsPerScrape = 4
)

// Sampler asks the sources of measured usage for their figures. It is safe for
// concurrent use.
type Sampler struct {
	interval   time.Duration
	api        *rest.RESTClient
	prometheus *http.Client
	// accountToken is the file of the service account's token, or "" outside a pod.
	accountToken string
	// podsMeasured is the size of the last poll, and so the room to make for the next.
	podsMeasured atomic.Int64
}

// NewSampler returns a Sampler that expects to be polled once an interval. It
// contacts no server.
func NewSampler(config *rest.Config, interval time.Duration) (*Sampler, error) {
	c, err := newClient(config)
	if err != nil {
		return nil, err
	}
	s := &Sampler{interval: interval, api: c.rest, prometheus: newPrometheusClient(config)}
	// A kubeconfig's token is a person's, and is never sent anywhere else.
	if config.BearerTokenFile == accountFolder+"token" {
		s.accountToken = config.BearerTokenFile
	}
	return s, nil
}

// Interval returns the time between polls.
func (s *Sampler) Interval() time.Duration { return s.interval }

// Poll asks a source once. What goes wrong is part of the answer. Server is needed
// only for a Prometheus query.
func (s *Sampler) Poll(ctx context.Context, source cluster.UsageSource, server *policies.Prometheus) *cluster.Poll {
	ctx, cancel := context.WithTimeoutCause(ctx, pollTimeout, fmt.Errorf("no answer within %s", pollTimeout))
	defer cancel()
	poll := &cluster.Poll{}
	var err error
	if source == "" {
		err = s.pollMetrics(ctx, poll)
	} else {
		err = s.pollPrometheus(ctx, poll, string(source), server)
	}
	if err != nil {
		poll.Failure = err.Error()
	}
	poll.At = time.Now()
	return poll
}

// Snapshot gives a model that was loaded once a single sample from each source,
// for strategies to act on as if it had lasted. It returns what went wrong.
func (s *Sampler) Snapshot(ctx context.Context, model *cluster.Cluster, needs []cluster.UsageNeed, server *policies.Prometheus) (failures []string) {
	for _, need := range needs {
		need.Wanted = 1
		if usage := model.Record(need, s.Poll(ctx, need.Source, server)); usage.Failure != "" {
			failures = append(failures, fmt.Sprintf("Usage from %s is missing: %s", need.Source, usage.Failure))
		}
	}
	return failures
}
