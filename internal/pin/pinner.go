// Package pin makes a replacement land on the node that reseat has chosen.
//
// The leader sets a pin. A webhook, on whichever replica the API server calls, gates the pod that
// the pin is for. A gatekeeper then nominates the pod to its node, and lifts the gate. The webhook
// and the gatekeeper need neither the Lease nor the controller's loop, because a gated pod is an outage.
package pin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/move"
)

// writeTimeout outlasts the 10 s that another admission webhook gets by default.
const writeTimeout = 15 * time.Second

// Pinner is one replica's part in pinning. It is safe for concurrent use.
type Pinner struct {
	core corev1client.CoreV1Interface
	// namespace is reseat's own, which holds the pins and the placeholders.
	namespace string
	store     *store
	// own has the IDs of the pins that this process has set and not yet ended.
	own sync.Map
}

// New makes a Pinner. It doesn't contact the server.
func New(config *rest.Config, namespace string) (*Pinner, error) {
	config = rest.CopyConfig(config)
	// A gated pod must not queue behind other calls, and the answer to a probe is a warning.
	config.QPS, config.RateLimiter, config.WarningHandlerWithContext = -1, nil, rest.NoWarnings{}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("setting up the client for pins: %w", err)
	}
	return newPinner(core, namespace), nil
}

func newPinner(core corev1client.CoreV1Interface, namespace string) *Pinner {
	return &Pinner{core: core, namespace: namespace, store: newStore(core.ConfigMaps(namespace))}
}

// Write sets a pin or ends one. It returns nil, or what refused it. Either is safe to repeat.
func (p *Pinner) Write(ctx context.Context, w *move.Write) *move.Hold {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	switch {
	case w.Pin.RoomOnly:
		return p.writeRoom(ctx, w)
	case w.Action == move.SetPin:
		return p.set(ctx, w.Pin)
	}
	if err := errors.Join(p.store.remove(ctx, w.Pin.ID), p.deletePlaceholder(ctx, w.Pin)); err != nil {
		return move.Holdf(move.CannotPin, 0, "the pin could not be ended: %v", err)
	}
	p.own.Delete(w.Pin.ID)
	return nil
}

// set probes first, because no pod may be evicted on the strength of a webhook that has since failed.
func (p *Pinner) set(ctx context.Context, pin *move.Pin) *move.Hold {
	if err := p.Probe(ctx); err != nil {
		return move.Holdf(move.CannotPin, move.OnCalm, "%v", err)
	}
	p.own.Store(pin.ID, true)
	if err := p.createPlaceholder(ctx, pin); err != nil && pin.Room.Required {
		return move.Holdf(move.CannotPin, 0, "its room on %s could not be reserved: %v", pin.Node, err).
			Fixf("let reseat create pods of that size and priority in namespace %s", p.namespace)
	} else if err != nil {
		klog.FromContext(ctx).Info("Warning: a move goes on without its room reserved", "node", pin.Node, "err", err)
	}
	if err := p.store.add(ctx, pin); err != nil {
		return move.Holdf(move.CannotPin, 0, "the pin could not be written to ConfigMap %s/%s: %v", p.namespace, ConfigMap, err)
	}
	return nil
}

// Prune ends the pins that an earlier leader left, but for those to keep.
func (p *Pinner) Prune(ctx context.Context, keep []types.UID) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	left := func(id types.UID) bool {
		_, own := p.own.Load(id)
		return !own && !slices.Contains(keep, id)
	}
	err := p.store.edit(ctx, func(pins []storedPin) []storedPin {
		return slices.DeleteFunc(pins, func(pin storedPin) bool { return left(pin.ID) && !pin.claimed(time.Now()) })
	})
	_, placeholderErr := p.deletePlaceholders(ctx, left)
	return errors.Join(err, placeholderErr)
}
