// Package watchers keeps the cluster model in step with the API server, and
// says when it is not.
//
// The model is the only store. Each object is shrunk as it arrives and sent on
// as an Update, for the goroutine that owns the model to apply.
package watchers

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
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
	s := &session{client: w.client, out: out, group: group, behind: map[*kind]bool{}, stopLeases: func() {}}
	for _, k := range kinds {
		s.behind[k] = true
	}
	for _, k := range kinds {
		group.Go(func() error { return (&feed{session: s, kind: k}).run(ctx) })
	}
	group.Go(func() error {
		w.client.takePulse(ctx)
		return nil
	})
	return group.Wait()
}

// session is what the feeds of one Run share: the way out, and their health.
type session struct {
	client *client
	out    chan<- Update
	group  *errgroup.Group

	// mu is held while health is sent, so that it can't overtake a later change.
	mu      sync.Mutex
	behind  map[*kind]bool
	healthy bool
	// complained keeps an outage to one line in the log.
	complained bool
	// stopLeases ends the last Lease check, and leasesMu keeps the next behind it.
	stopLeases context.CancelFunc
	leasesMu   sync.Mutex
	// leasesRefused is guarded by leasesMu.
	leasesRefused bool
}

func (s *session) send(ctx context.Context, update Update) {
	select {
	case s.out <- update:
	case <-ctx.Done():
	}
}

// fellBehind marks the model as stale until the kind has caught up.
func (s *session) fellBehind(ctx context.Context, k *kind, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behind[k] = true
	s.stopLeases()
	s.complain(ctx, k, cause)
	if s.healthy {
		s.healthy = false
		s.send(ctx, Health(false))
	}
}

// complain needs mu.
func (s *session) complain(ctx context.Context, k *kind, cause error) {
	if cause != nil && !s.complained {
		s.complained = true
		klog.FromContext(ctx).Info("Can't follow the cluster; trying again until it works", "resource", k.String(), "err", cause)
	}
}

// caughtUp starts the Lease check once no kind is behind. Health follows that.
func (s *session) caughtUp(ctx context.Context, k *kind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.behind, k); len(s.behind) > 0 {
		return
	}
	s.stopLeases()
	checkCtx, stop := context.WithCancel(ctx)
	s.stopLeases = stop
	s.group.Go(func() error {
		defer stop()
		s.leasesMu.Lock()
		defer s.leasesMu.Unlock()
		s.checkLeases(checkCtx)
		return nil
	})
}

// turnHealthy does nothing if a kind fell behind during the Lease check, which
// ends the check's context.
func (s *session) turnHealthy(checkCtx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if checkCtx.Err() == nil && !s.healthy {
		if s.complained {
			klog.FromContext(checkCtx).Info("Following the cluster again")
		}
		s.healthy, s.complained = true, false
		s.send(checkCtx, Health(true))
	}
}
