package watchers

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/features"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/internal/cluster"
)

const (
	// retryWait, with its jitter, never grows: an outage of any length ends within 5 s.
	retryWait = 400 * time.Millisecond
	// refusalGrace covers a restarted API server, which forbids everything until
	// it has read its own RBAC rules.
	refusalGrace = 30 * time.Second
	recheckWait  = time.Minute
)

// feed keeps one kind in step with the server.
//
// It does a cache.Reflector's job. A Reflector holds each list whole until its
// end, and retries some failures without a word, so that its user can know
// neither that it fell behind nor that it has caught up.
type feed struct {
	*session
	kind       *kind
	listed     bool
	unreadable bool
	// refusedSince is when the present run of refusals began.
	refusedSince time.Time
}

func (f *feed) run(ctx context.Context) error {
	for {
		err := f.listAndWatch(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // being stopped is no failure
		}
		klog.FromContext(ctx).V(3).Info("A watch ended", "resource", f.kind.String(), "err", err)
		pause := wait.Jitter(retryWait, 1)
		switch {
		case !f.refusedForGood(err) && !f.unreadable:
			f.fellBehind(ctx, f.kind, err)
			if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
				pause += min(time.Duration(seconds)*time.Second, 3*time.Second)
			}
		case f.kind.cost == required:
			return f.kind.failure(err)
		default:
			f.giveUp(ctx, err)
			pause = recheckWait
		}
		if !sleep(ctx, pause) {
			return nil
		}
	}
}

func refused(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) }

func (f *feed) refusedForGood(err error) bool {
	switch {
	case !refused(err):
		f.refusedSince = time.Time{}
		return false
	case f.refusedSince.IsZero():
		f.refusedSince = time.Now()
	}
	return !f.listed || time.Since(f.refusedSince) >= refusalGrace
}

func (f *feed) giveUp(ctx context.Context, err error) {
	// Sent each time, because a list may have got through before its watch was refused.
	f.send(ctx, Update{list: &listing{kind: f.kind.name}, end: listRefused})
	if !f.unreadable {
		f.unreadable = true
		f.kind.reportUnreadable(ctx, err)
		f.caughtUp(ctx, f.kind)
	}
}

// listAndWatch always starts with a list. A resumed watch would be cheaper, but
// it never says when its backlog is through.
func (f *feed) listAndWatch(ctx context.Context) error {
	var s *stream
	err := errNoStreaming
	if features.FeatureGates().Enabled(features.WatchListClient) {
		s, err = f.listByStream(ctx)
	}
	if errors.Is(err, errNoStreaming) {
		s, err = f.listByPage(ctx)
	}
	if err != nil {
		return err
	}
	if f.unreadable {
		// No single change shows this, so let it look like the end of an outage.
		f.fellBehind(ctx, f.kind, nil)
	}
	f.listed, f.unreadable, f.refusedSince = true, false, time.Time{}
	f.caughtUp(ctx, f.kind)
	return f.client.follow(ctx, s, "", func(e event) bool {
		f.forward(ctx, e)
		return true
	})
}

func (f *feed) forward(ctx context.Context, e event) {
	switch e.what {
	case watch.Added, watch.Modified:
		f.send(ctx, Update{Arrived: time.Now(), object: f.kind.shrink(e.object)})
	case watch.Deleted:
		f.send(ctx, Update{Arrived: time.Now(), deleted: f.kind.keyOf(e.object)})
	default:
	}
}

var errNoStreaming = errors.New("the API server does not stream lists")

// listByStream opens a watch that begins with every object, and returns it once
// those are through.
func (f *feed) listByStream(ctx context.Context) (*stream, error) {
	s, err := f.client.watch(ctx, f.kind, metav1.ListOptions{
		SendInitialEvents: ptr.To(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	})
	if err != nil {
		return nil, streamingFailure(err)
	}
	part := Update{list: &listing{kind: f.kind.name}}
	for part.end == listGoesOn {
		e, err := s.next()
		switch {
		case err != nil:
			s.close()
			return nil, streamingFailure(err)
		case e.what == watch.Added:
			part.items = append(part.items, f.kind.shrink(e.object))
		case e.what != watch.Bookmark:
			s.close()
			return nil, errNoStreaming // it took the request for a plain watch
		case e.object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true":
			part.end = listComplete
		}
		if len(part.items) == pageSize || part.end == listComplete {
			f.send(ctx, part)
			part.items = nil
		}
	}
	return s, nil
}

// streamingFailure picks out the ways in which servers, and the stores behind
// them, turn a streaming list down or leave it unfinished.
func streamingFailure(err error) error {
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsInternalError(err) ||
		apierrors.IsTimeout(err) || errors.Is(err, errSilent) {
		return errNoStreaming
	}
	return err
}

func (f *feed) listByPage(ctx context.Context) (*stream, error) {
	list := &listing{kind: f.kind.name}
	version, err := f.client.list(ctx, f.kind, func(items []cluster.Object) { f.send(ctx, Update{list: list, items: items}) })
	if err != nil {
		return nil, err
	}
	s, err := f.client.watch(ctx, f.kind, metav1.ListOptions{ResourceVersion: version})
	if err == nil {
		f.send(ctx, Update{list: list, end: listComplete})
	}
	return s, err
}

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
