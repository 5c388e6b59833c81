package bed

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"

	"reseat.dev/reseat/e2e/controlplane"
)

// scenariosAtOnce is more than a small machine has cores, because scenarios mostly wait.
const scenariosAtOnce = "4"

// Main runs a package's scenarios and then stops the control planes that they shared. Call it from TestMain.
func Main(m *testing.M) int {
	// The command line is parsed later, so -parallel still wins.
	if err := flag.Set("test.parallel", scenariosAtOnce); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	code := m.Run()
	if err := planes.stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

// A host is a control plane made ready for scenarios.
type host struct {
	*controlplane.Plane
	webhook *webhook
	empty   controlplane.Checkpoint
}

func startHost(ctx context.Context, options controlplane.Options) (*host, error) {
	plane, err := controlplane.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	h := &host{Plane: plane, webhook: startWebhook()}
	if err := h.webhook.register(ctx, plane.Client); err != nil {
		return nil, errors.Join(err, h.stop())
	}
	h.empty = plane.Checkpoint()
	return h, nil
}

func (h *host) stop() error {
	defer h.webhook.server.Close()
	return h.Stop()
}

// A pool starts a control plane only when all it has are in use, so go test's -parallel bounds its size.
type pool struct {
	mu        sync.Mutex
	idle      []*host
	scenarios int
}

var planes pool

// take lends a control plane until the scenario ends. The namespace has never been used, so no controller remembers it.
func (p *pool) take(t T) (h *host, namespace string) {
	t.Helper()
	p.mu.Lock()
	p.scenarios++
	namespace = fmt.Sprintf("apps-%d", p.scenarios)
	if len(p.idle) > 0 {
		h, p.idle = p.idle[0], p.idle[1:]
	}
	p.mu.Unlock()

	if h == nil {
		var err error
		h, err = startHost(t.Context(), controlplane.Options{})
		must(t, err)
	}
	t.Cleanup(func() { must(t, p.giveBack(h)) })
	return h, namespace
}

func (p *pool) giveBack(h *host) error {
	h.webhook.reset()
	if err := errors.Join(h.Err(), h.Wipe(context.Background(), h.empty)); err != nil {
		return errors.Join(err, h.stop())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, h)
	return nil
}

func (p *pool) stop() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	for _, h := range p.idle {
		errs = append(errs, h.stop())
	}
	p.idle = nil
	return errors.Join(errs...)
}
