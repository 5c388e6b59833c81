// Package watchers keeps the cluster model in step with the API server, and
// says when it is not.
//
// Each kind has a client-go informer, whose transform shrinks an object as it
// arrives. The informer's handler sends it on as an Update, for the goroutine
// that owns the model to apply.
package watchers

import (
	"context"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"reseat.dev/reseat/internal/kube"
)

// Watchers watches every kind that the model holds.
type Watchers struct {
	client *client
}

// New makes Watchers. It doesn't contact the server.
func New(config *rest.Config) (*Watchers, error) {
	c, err := newClient(config)
	if err != nil {
		return nil, err
	}
	return &Watchers{c}, nil
}

// Run sends updates until the context ends, and outlasts any outage. It returns
// an error only if a kind that reseat can't do without is refused.
func (w *Watchers) Run(ctx context.Context, out chan<- Update) error {
	defer w.client.dialer.CloseAll()
	group, ctx := errgroup.WithContext(ctx)
	h := newHealth(out)
	for _, k := range kinds {
		informer := &kindInformer{kind: k, shrinker: &shrinker{kind: k}, client: w.client, out: out, health: h, retries: kube.NewBackoff(firstRetryDelay)}
		group.Go(func() error { return informer.run(ctx) })
	}
	group.Go(func() error {
		(&leaseChecker{client: w.client, out: out, health: h}).run(ctx)
		return nil
	})
	group.Go(func() error {
		w.client.probe(ctx)
		return nil
	})
	return group.Wait()
}

// output is the channel to the goroutine that owns the model.
type output chan<- Update

// send drops the update if the context ends first.
func (o output) send(ctx context.Context, update Update) {
	select {
	case o <- update:
	case <-ctx.Done():
	}
}
