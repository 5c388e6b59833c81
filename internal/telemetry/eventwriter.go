package telemetry

import (
	"cmp"
	"context"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/cenkalti/backoff/v4"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	recordutil "k8s.io/client-go/tools/record/util"
	"k8s.io/klog/v2"
	"k8s.io/utils/lru"

	"reseat.dev/reseat/internal/kube"
	"reseat.dev/reseat/internal/textutil"
)

const (
	eventQueueLength = 512
	recentTopics     = 4096
	eventTimeout     = 10 * time.Second
	eventRetries     = 4
	// Events that go out together cost a fraction of those that each wake the process.
	eventBatch  = 32
	eventLinger = 250 * time.Millisecond
	// Whole batches are paced, because a limit on each request would spread a batch out again.
	eventsPerSecond = 50
	eventBurst      = 100
	// The API server refuses longer values.
	noteLimit     = 1024
	instanceLimit = 128
)

// events writes Kubernetes Events in the background. client-go's broadcaster
// won't do: it can't be flushed before a Job exits, it merges Events that name
// different pods, and it needs the right to patch, which upstream's RBAC lacks.
type events struct {
	client         kube.Client
	instance       string
	upstream       bool
	notifyFailures atomic.Bool
	recent         *lru.Cache
	dropped        prometheus.Counter
	seldom         rate.Sometimes

	// Moves have a queue of their own, so that a flood of holds loses none of them.
	ofMoves, ofHolds chan *event
	closing, done    chan struct{}
	abort            context.CancelFunc
}

func startEvents(ctx context.Context, client kube.Client, upstream bool, dropped prometheus.Counter) *events {
	host, _ := os.Hostname() // the fallback below is as good
	e := &events{
		client: client, instance: oneLine(cmp.Or(host, "reseat"), instanceLimit), upstream: upstream,
		recent: lru.New(recentTopics), dropped: dropped, seldom: rate.Sometimes{Interval: time.Hour},
		ofMoves: make(chan *event, eventQueueLength), ofHolds: make(chan *event, eventQueueLength),
		closing: make(chan struct{}), done: make(chan struct{}),
	}
	ctx, e.abort = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(e.done)
		pace := rate.NewLimiter(eventsPerSecond, eventBurst)
		for first := e.next(); first != nil; first = e.next() {
			batch := e.gather(first)
			if pace.WaitN(ctx, len(batch)) != nil {
				return
			}
			e.writeAll(ctx, batch)
		}
	}()
	return e
}

func (e *events) enqueue(queue chan<- *event, ev *event) {
	select {
	case queue <- ev:
	default:
		e.dropped.Inc()
	}
}

// next returns nil once the queues are closing and empty.
func (e *events) next() *event {
	for _, queue := range []chan *event{e.ofMoves, e.ofHolds} {
		if len(queue) > 0 {
			return <-queue
		}
	}
	select {
	case ev := <-e.ofMoves:
		return ev
	case ev := <-e.ofHolds:
		return ev
	case <-e.closing:
		if len(e.ofMoves)+len(e.ofHolds) > 0 {
			return e.next()
		}
		return nil
	}
}

// gather waits a moment for more Events to go with the first.
func (e *events) gather(first *event) []*event {
	if len(e.ofMoves)+len(e.ofHolds) < eventBatch {
		select {
		case <-time.After(eventLinger):
		case <-e.closing:
		}
	}
	batch := []*event{first}
	for len(batch) < eventBatch && len(e.ofMoves)+len(e.ofHolds) > 0 {
		batch = append(batch, e.next())
	}
	return batch
}

// writeAll writes side by side, but one object's Events in their order.
func (e *events) writeAll(ctx context.Context, batch []*event) {
	byObject := map[corev1.ObjectReference][]*event{}
	for _, ev := range batch {
		byObject[ev.regarding] = append(byObject[ev.regarding], ev)
	}
	var writing sync.WaitGroup
	for _, series := range byObject {
		writing.Go(func() {
			for _, ev := range series {
				e.write(ctx, ev)
			}
		})
	}
	writing.Wait()
}

func (e *events) close(ctx context.Context) {
	defer context.AfterFunc(ctx, e.abort)()
	close(e.closing)
	<-e.done
	e.abort()
}

func (e *events) write(ctx context.Context, ev *event) {
	// The name is fixed before the first try, so that a retry can't write it twice.
	name := recordutil.GenerateEventName(ev.regarding.Name, time.Now().UnixNano())
	err := backoff.Retry(func() error {
		err := e.create(ctx, name, ev)
		switch {
		case apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
			return nil
		case apierrors.IsForbidden(err), apierrors.IsInvalid(err):
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(backoff.WithMaxRetries(backoff.NewExponentialBackOff(), eventRetries), ctx))
	if err != nil && ctx.Err() == nil {
		e.dropped.Inc()
		e.seldom.Do(func() { klog.FromContext(ctx).Error(err, "Events are being dropped; evictions are not affected") })
	}
}

func (e *events) create(ctx context.Context, name string, ev *event) error {
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	about := &ev.regarding
	severity := corev1.EventTypeNormal
	if ev.warning {
		severity = corev1.EventTypeWarning
	}
	_, err := e.client.EventsV1().Events(about.Namespace).Create(ctx, &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: about.Namespace, Name: name},
		EventTime:  metav1.NewMicroTime(cmp.Or(ev.at, time.Now())), Regarding: *about, Related: ev.related,
		ReportingController: ev.controller, ReportingInstance: e.instance,
		Type: severity, Action: ev.action, Reason: ev.reason, Note: oneLine(ev.note, noteLimit),
	}, metav1.CreateOptions{})
	return err
}

// oneLine makes text one printable line of at most limit bytes.
func oneLine(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	return textutil.Clip(text, limit)
}
