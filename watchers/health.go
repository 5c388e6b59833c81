package watchers

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
)

type healthState int

const (
	// syncing is unhealthy with nothing to complain of, as at the start.
	syncing healthState = iota
	// failing is unhealthy after a failure, which has been logged.
	failing
	healthy
)

// health decides whether the model can be trusted. It can once every kind is
// current and the nodes' Leases have been checked since.
type health struct {
	out output
	// allCurrent gets a context each time the last stale kind becomes current.
	// That context ends when any kind goes stale.
	allCurrent chan context.Context

	// mu is held while a Health update is sent, so that a later one can't overtake it.
	mu            sync.Mutex
	state         healthState
	stale         sets.Set[*kind]
	endAllCurrent context.CancelFunc
}

func newHealth(out output) *health {
	return &health{out: out, allCurrent: make(chan context.Context, 1), stale: sets.New(kinds...), endAllCurrent: func() {}}
}

// markStale makes the model unhealthy until the kind is current again. cause may be nil.
func (h *health) markStale(ctx context.Context, k *kind, cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stale.Insert(k)
	h.endAllCurrent()
	if h.state == healthy {
		h.state = syncing
		h.out.send(ctx, Health(false))
	}
	h.logFailureLocked(ctx, k, cause)
}

// logFailure logs only the first failure of an outage.
func (h *health) logFailure(ctx context.Context, k *kind, cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.logFailureLocked(ctx, k, cause)
}

func (h *health) logFailureLocked(ctx context.Context, k *kind, cause error) {
	if cause != nil && h.state == syncing {
		h.state = failing
		klog.FromContext(ctx).Info("Can't follow the cluster; trying again until it works", "resource", k.String(), "err", cause)
	}
}

func (h *health) markCurrent(ctx context.Context, k *kind) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stale.Delete(k).Len() > 0 {
		return
	}
	h.endAllCurrent()
	select {
	case <-h.allCurrent: // nobody took the last context before it ended
	default:
	}
	ctx, h.endAllCurrent = context.WithCancel(ctx)
	h.allCurrent <- ctx
}

// markHealthy takes a context from allCurrent, and does nothing if that has ended.
func (h *health) markHealthy(allCurrent context.Context) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if allCurrent.Err() != nil || h.state == healthy {
		return
	}
	if h.state == failing {
		klog.FromContext(allCurrent).Info("Following the cluster again")
	}
	h.state = healthy
	h.out.send(allCurrent, Health(true))
}
