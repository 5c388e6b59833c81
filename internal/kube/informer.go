package kube

import (
	"context"
	"errors"
	"sync"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// eventBuffer lets a watch decode ahead, so that goroutines don't take turns for each event.
const eventBuffer = 128

// Informer runs a client-go informer for as long as one list stays good.
//
// An informer retries failures in silence, with a back-off that grows to a minute
// and can't be set. So this one is never shown a failure. A broken watch is resumed
// underneath it, and it is stopped when a new list is needed.
type Informer struct {
	// List reads the latest state. It must not be served from a cache that may lag.
	List  func(context.Context) (runtime.Object, error)
	Watch cache.WatchFuncWithContext
	// Streaming tries a streaming list before List, if client-go's WatchListClient gate is on.
	Streaming bool
	// Transform may be nil. It must return unchanged any type that it does not know.
	Transform cache.TransformFunc
	Handler   cache.ResourceEventHandler

	// OnListed, if set, is called on the Handler's goroutine, after the list's last item.
	// It is given the informer's store, to read.
	OnListed func(cache.Store)
	// OnCurrent, if set, is called when the Handler has been given the list, or
	// all that was missed while the watch was broken, and the watch is open.
	OnCurrent func()
	// Resume is called when the watch breaks, never at the same time as OnCurrent.
	// It may wait, and then says whether to resume the watch. Nil means never.
	Resume func(error) bool
}

// Run returns why the informer stopped. By then only List may still be running.
func (i Informer) Run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stopped := make(chan struct{})
	defer close(stopped)
	var watches sync.WaitGroup
	source := &cache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			list, err := i.List(ctx)
			if err != nil {
				stop(err)
				<-stopped // the informer does not wait for a list once it is told to stop
			}
			return list, err
		},
		WatchFuncWithContext: func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events := make(chan watch.Event, eventBuffer)
			w := newResumingWatch(&i, options, events)
			watches.Go(func() {
				if err := w.run(ctx); errors.Is(err, errNoStreaming) {
					// This is the one failure that the informer sees, and it answers by calling List.
					w.send(ctx, watch.Event{Type: watch.Error, Object: &apierrors.NewBadRequest(err.Error()).ErrStatus})
				} else {
					stop(err)
				}
			})
			return watch.NewProxyWatcher(events), nil
		},
	}
	silent := logr.Discard()
	h := &handler{next: i.Handler, onListed: i.OnListed}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		Logger: &silent, ListerWatcher: listerWatcher{source, i.Streaming},
		Transform: i.Transform, Handler: h,
	})
	h.store = store
	informer.RunWithContext(klog.NewContext(ctx, silent))
	watches.Wait()
	return context.Cause(ctx)
}

// ListOf makes a result for Informer.List.
func ListOf(resourceVersion string, items ...runtime.Object) *metainternalversion.List {
	return &metainternalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: resourceVersion}, Items: items}
}

type listerWatcher struct {
	*cache.ListWatch
	streaming bool
}

// IsWatchListSemanticsUnSupported is how client-go asks whether to try a streaming list.
func (lw listerWatcher) IsWatchListSemanticsUnSupported() bool { return !lw.streaming }

// barrier follows the watch's events through the informer's queue, which keeps their
// order, to show when they have all been handled. It travels as the deletion of an
// object with no name, so it leaves the store as it was.
type barrier struct {
	metav1.PartialObjectMetadata
	handled chan struct{}
}

// handler keeps barriers from the next handler, and notices the end of the list.
type handler struct {
	next cache.ResourceEventHandler
	// onListed is nil once it has been called.
	onListed func(cache.Store)
	store    cache.Store
}

func (h *handler) endList() {
	if h.onListed != nil {
		h.onListed(h.store)
		h.onListed = nil
	}
}

func (h *handler) OnAdd(object any, isInInitialList bool) {
	if !isInInitialList {
		h.endList()
	}
	h.next.OnAdd(object, isInInitialList)
}

func (h *handler) OnUpdate(old, object any) {
	h.endList()
	h.next.OnUpdate(old, object)
}

func (h *handler) OnDelete(object any) {
	h.endList()
	if b, ok := object.(*barrier); ok {
		close(b.handled)
	} else {
		h.next.OnDelete(object)
	}
}
