package watchers

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/kube"
)

const (
	firstRetryDelay = 250 * time.Millisecond
	// refusalGrace covers a restarted API server, which forbids everything until
	// it has read its own RBAC rules.
	refusalGrace = 30 * time.Second
	// recheckInterval is how often a kind that can't be read is tried again.
	recheckInterval = time.Minute
)

// access is what is known of reseat's right to read a kind.
type access int

const (
	untried access = iota
	granted
	// denied means that reseat is going on without the kind.
	denied
)

// kindInformer keeps one kind in step with the server. It starts a new informer for each list.
type kindInformer struct {
	kind     *kind
	shrinker *shrinker
	client   *client
	out      output
	health   *health
	retries  *kube.Backoff

	access access
	// refusedSince is when the present run of refusals began, or zero.
	refusedSince time.Time
}

func (i *kindInformer) run(ctx context.Context) error {
	for ctx.Err() == nil {
		err := i.informer(ctx).Run(ctx)
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, kube.ErrNotResumed):
			// The back-off has been served before the attempt to resume.
			klog.FromContext(ctx).V(3).Info("Listing again", "resource", i.kind.String(), "err", err)
		case i.awaitRetry(ctx, err):
		case i.kind.cost == required:
			return i.kind.failure(err)
		default:
			i.goWithout(ctx, err)
			kube.Sleep(ctx, recheckInterval)
		}
	}
	return nil
}

func (i *kindInformer) informer(ctx context.Context) kube.Informer {
	h := &handler{list: &listing{kind: i.kind.name}, send: func(update Update) { i.out.send(ctx, update) }}
	return kube.Informer{
		List: func(ctx context.Context) (runtime.Object, error) { return i.client.list(ctx, i.shrinker, nil) },
		Watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return i.client.request(i.kind, options).Watch(ctx)
		},
		Streaming: true, Transform: i.shrinker.transform, Handler: h,
		OnListed: func(store cache.Store) {
			i.shrinker.store.Store(&store)
			h.sendList()
		},
		OnCurrent: func() { i.markCurrent(ctx) },
		Resume:    func(err error) bool { return i.awaitRetry(ctx, err) },
	}
}

func (i *kindInformer) markCurrent(ctx context.Context) {
	if i.access == denied {
		// No single change shows that a kind has become readable, so it is told as the end of an outage.
		i.health.markStale(ctx, i.kind, nil)
	}
	i.access, i.refusedSince = granted, time.Time{}
	i.health.markCurrent(ctx, i.kind)
}

// awaitRetry marks the kind as stale and backs off, unless the failure is one that retrying won't cure.
func (i *kindInformer) awaitRetry(ctx context.Context, err error) bool {
	klog.FromContext(ctx).V(3).Info("A list or a watch failed", "resource", i.kind.String(), "err", err)
	if i.access == denied || i.refusedForGood(err) {
		return false
	}
	i.health.markStale(ctx, i.kind, err)
	i.retries.Wait(ctx, err)
	return true
}

func refused(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) }

func (i *kindInformer) refusedForGood(err error) bool {
	switch {
	case !refused(err):
		i.refusedSince = time.Time{}
		return false
	case i.refusedSince.IsZero():
		i.refusedSince = time.Now()
	}
	return i.access == untried || time.Since(i.refusedSince) >= refusalGrace
}

func (i *kindInformer) goWithout(ctx context.Context, err error) {
	// This is sent each time, because a list may have got through before its watch was refused.
	i.out.send(ctx, i.kind.unreadable())
	if i.access != denied {
		i.access = denied
		i.kind.reportUnreadable(ctx, err)
		i.health.markCurrent(ctx, i.kind)
	}
}

// unreadable is the Update that empties a kind, and records that it can't be read.
func (k *kind) unreadable() Update { return Update{list: &listing{kind: k.name}, end: listRefused} }

func (k *kind) failure(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("reseat may not read %s: grant list and watch on them in its ClusterRole: %w", k, err)
	}
	return fmt.Errorf("reading %s: %w", k, err)
}

func (k *kind) reportUnreadable(ctx context.Context, err error) {
	fix := "grant list and watch in reseat's ClusterRole"
	if apierrors.IsNotFound(err) {
		fix = "none: this API server doesn't serve them"
	}
	klog.FromContext(ctx).Info("Going on without a resource that can't be read", "resource", k.String(), "cost", k.cost, "fix", fix)
}
