package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
)

const (
	// watchTimeout bounds how long a connection that died in silence can hide a change.
	watchTimeout = time.Minute
	// catchUpTimeout is short because the API server sends a bookmark two seconds
	// before a watch times out, and otherwise only once a minute.
	catchUpTimeout = 3 * time.Second
	confirmTimeout = time.Second
	// streamingListTimeout leaves a large list time to arrive over a slow link.
	streamingListTimeout = 10 * time.Minute

	// responseTimeout is how late the server may be in answering a request or ending a watch.
	responseTimeout = 5 * time.Second
	// streamingResponseTimeout outlasts the 15 s for which a busy server may queue a request.
	streamingResponseTimeout = 20 * time.Second
	// clockSlack allows for a server whose clock runs faster than ours.
	clockSlack = 250 * time.Millisecond
)

var (
	// ErrNotResumed says that the server is answering again, but that only a new list can catch up.
	ErrNotResumed = errors.New("the watch can't be resumed")
	// ErrNoResponse says that the server is hung or out of reach.
	ErrNoResponse = errors.New("the API server stopped answering")

	errEndedEarly  = errors.New("the watch ended before its timeout")
	errNoStreaming = errors.New("the API server does not stream lists")
)

type watchPhase int

const (
	// streamingList lasts until the bookmark that ends the initial events.
	streamingList watchPhase = iota
	// listed lasts from the end of a list, or of a catch-up with nothing to send, until the watch is open.
	listed
	// catchingUp lasts from a break until the first bookmark, which the server
	// queues behind the events that were missed.
	catchingUp
	// confirming follows a catch-up with no bookmark, as when nothing has changed since the
	// backlog. A request that runs its course with no event shows that the backlog is through.
	confirming
	// live passes changes on as they happen.
	live
)

// resumingWatch makes a series of watch requests look like one watch that never ends.
type resumingWatch struct {
	informer *Informer
	events   chan<- watch.Event
	phase    watchPhase
	// resourceVersion is that of the last event that was passed on.
	resourceVersion string
	// barrierHandled is nil unless a barrier is on its way and the watch has held since.
	barrierHandled <-chan struct{}
}

func newResumingWatch(informer *Informer, options metav1.ListOptions, events chan<- watch.Event) *resumingWatch {
	w := &resumingWatch{informer: informer, events: events, phase: listed, resourceVersion: options.ResourceVersion}
	if ptr.Deref(options.SendInitialEvents, false) {
		w.phase = streamingList
	}
	return w
}

// run returns when the watch can't go on.
func (w *resumingWatch) run(ctx context.Context) error {
	for {
		from := w.resourceVersion
		err := w.request(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case w.phase == streamingList && (err == nil || rejectsStreaming(err)):
			return errNoStreaming
		case w.resuming() && err == nil && w.resourceVersion == from:
			w.phase = listed
		case w.phase == catchingUp && err == nil:
			w.phase = confirming
		case w.phase == confirming && err == nil:
			return fmt.Errorf("%w: nothing showed that it had caught up", ErrNotResumed)
		case w.resuming() && versionUnavailable(err):
			return fmt.Errorf("%w: %w", ErrNotResumed, err)
		case err == nil:
			// The request has run its course, and the next one carries on from it.
		case w.phase == streamingList, versionUnavailable(err), w.informer.Resume == nil, !w.informer.Resume(err):
			return err
		default:
			w.phase, w.barrierHandled = catchingUp, nil
		}
	}
}

func (w *resumingWatch) resuming() bool { return w.phase == catchingUp || w.phase == confirming }

// rejectsStreaming picks out the ways in which servers, and the stores behind
// them, turn a streaming list down or leave it unfinished.
func rejectsStreaming(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsInternalError(err) ||
		apierrors.IsTimeout(err) || errors.Is(err, ErrNoResponse)
}

func versionUnavailable(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// request makes one watch request, and passes its events on. It returns nil if the
// request ran its course, as that of a streaming list has when the list is complete. client-go
// hides a lost connection behind an ordinary end, so any other end before the timeout counts as a break.
func (w *resumingWatch) request(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	options, timeout, answerWithin := w.options()
	due := time.Now().Add(timeout - clockSlack)
	unanswered := time.AfterFunc(answerWithin, cancel)
	source, err := w.informer.Watch(ctx, options)
	if err == nil {
		defer source.Stop()
	}
	if !unanswered.Stop() {
		return ErrNoResponse
	}
	if err != nil {
		return err
	}
	if w.phase == listed {
		w.goLive(ctx)
	}

	idle := time.NewTimer(0)
	defer idle.Stop()
	for {
		if w.phase == streamingList {
			idle.Reset(streamingResponseTimeout)
		} else {
			idle.Reset(timeout + responseTimeout)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.barrierHandled:
			w.barrierHandled = nil
			w.informer.OnCurrent()
		case <-idle.C:
			return ErrNoResponse
		case event, open := <-source.ResultChan():
			switch {
			case !open && time.Now().Before(due):
				return errEndedEarly
			case !open:
				return nil
			}
			if err := w.forward(ctx, event); err != nil || w.phase == listed {
				return err
			}
		}
	}
}

func (w *resumingWatch) options() (options metav1.ListOptions, timeout, answerWithin time.Duration) {
	options = metav1.ListOptions{Watch: true, AllowWatchBookmarks: true, ResourceVersion: w.resourceVersion}
	timeout, answerWithin = watchTimeout, responseTimeout
	switch w.phase {
	case streamingList:
		options.SendInitialEvents, options.ResourceVersionMatch = new(true), metav1.ResourceVersionMatchNotOlderThan
		timeout, answerWithin = streamingListTimeout, streamingResponseTimeout
	case catchingUp:
		timeout = catchUpTimeout
	case confirming:
		timeout = confirmTimeout
	case listed, live:
	}
	options.TimeoutSeconds = new(int64(timeout.Seconds()))
	return options, timeout, answerWithin
}

func (w *resumingWatch) forward(ctx context.Context, event watch.Event) error {
	if event.Type == watch.Error {
		return apierrors.FromObject(event.Object)
	}
	object, err := meta.Accessor(event.Object)
	if err != nil {
		return fmt.Errorf("reading a watch event: %w", err)
	}
	if w.phase == streamingList && event.Type != watch.Added && event.Type != watch.Bookmark {
		return apierrors.NewBadRequest("the server took the streaming list for an ordinary watch")
	}
	w.resourceVersion = object.GetResourceVersion()
	w.send(ctx, event)
	switch {
	case event.Type != watch.Bookmark:
	case w.resuming():
		w.goLive(ctx)
	case w.phase == streamingList && object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true":
		w.phase = listed
	}
	return nil
}

func (w *resumingWatch) goLive(ctx context.Context) {
	w.phase = live
	if w.informer.OnCurrent != nil {
		b := &barrier{handled: make(chan struct{})}
		b.ResourceVersion, w.barrierHandled = w.resourceVersion, b.handled
		w.send(ctx, watch.Event{Type: watch.Deleted, Object: b})
	}
}

func (w *resumingWatch) send(ctx context.Context, event watch.Event) {
	if ctx.Err() != nil {
		return // once an event has been dropped, no later one may get through
	}
	select {
	case w.events <- event:
	case <-ctx.Done():
	}
}
