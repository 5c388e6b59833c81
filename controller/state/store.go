package state

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/kube"
)

const (
	requestTimeout = 5 * time.Second
	flushTimeout   = time.Second
	// writeGap merges the saves of a busy moment into one write.
	writeGap = 500 * time.Millisecond
	// hurriedGap takes its place when an eviction is waiting for the write, and longestHurry is how long that waits.
	hurriedGap   = 50 * time.Millisecond
	longestHurry = time.Second
	// refusedGap is the wait after an answer that only a person can change.
	refusedGap = 30 * time.Second
)

// Store reads and writes the ConfigMap in one namespace.
type Store struct {
	configMaps corev1client.ConfigMapInterface
	namespace  string
	unsaved    atomic.Pointer[State]
	saved      chan struct{}
	// hurry takes a channel from Flush, for Keep to close once it has tried a write.
	hurry chan chan struct{}
	// failing says that the last write failed.
	failing atomic.Bool

	// These belong to Keep. written is the ConfigMap as its last write left it, or nil.
	encoder encoder
	written *corev1.ConfigMap
}

// NewStore makes a Store. It calls nothing yet.
func NewStore(client corev1client.ConfigMapsGetter, namespace string) *Store {
	return &Store{configMaps: client.ConfigMaps(namespace), namespace: namespace, saved: make(chan struct{}, 1), hurry: make(chan chan struct{})}
}

// String names the ConfigMap.
func (s *Store) String() string { return "ConfigMap " + s.namespace + "/" + Name }

// Read fetches the state once. With ErrMissing, ErrForbidden, ErrCorrupt or
// ErrNewer the State is still usable: empty, but for any pause that was found.
func (s *Store) Read(ctx context.Context) (State, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var state State
	object, err := s.configMaps.Get(ctx, Name, metav1.GetOptions{})
	switch {
	case err == nil:
		state, err = decode(object.Data)
	case apierrors.IsNotFound(err):
		err = ErrMissing
	case apierrors.IsForbidden(err):
		err = fmt.Errorf("%w, so reseat pause has no effect and back-off ends with the process: %w", ErrForbidden, err)
	}
	if err != nil {
		return state, fmt.Errorf("%s: %w", s, err)
	}
	return state, nil
}

// Load is Read, tried until the API server answers: a controller must not start
// without knowing of a pause. Unless ctx has ended, its error is only a warning.
func (s *Store) Load(ctx context.Context) (State, error) {
	return backoff.RetryWithData(func() (State, error) {
		state, err := s.Read(ctx)
		if slices.ContainsFunc([]error{ErrMissing, ErrForbidden, ErrCorrupt, ErrNewer}, func(known error) bool { return errors.Is(err, known) }) {
			err = backoff.Permanent(err)
		}
		return state, err
	}, backoff.WithContext(retries(), ctx))
}

// Save hands the state to Keep and returns at once. The caller must not change
// its slices or its map afterwards.
func (s *Store) Save(state State) {
	s.unsaved.Store(&state)
	s.wake()
}

// Flush waits until Keep has written the last saved state. It gives up after a second, and at
// once while writes are failing: a reseat that can't save its state still does its work.
func (s *Store) Flush(ctx context.Context) {
	if s.failing.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, longestHurry)
	defer cancel()
	tried := make(chan struct{})
	select {
	case s.hurry <- tried:
	case <-ctx.Done():
	}
	select {
	case <-tried:
	case <-ctx.Done():
	}
}

func (s *Store) wake() {
	select {
	case s.saved <- struct{}{}:
	default:
	}
}

// Keep writes the latest saved state until ctx ends, and then once more. It writes
// only while leads reports true, so that a deposed leader can't undo its successor.
func (s *Store) Keep(ctx context.Context, leads func() bool) {
	logger, waits := klog.FromContext(ctx), retries()
	var waiting []chan struct{}
	for ctx.Err() == nil {
		if waiting == nil {
			select {
			case <-ctx.Done():
				continue
			case <-s.saved:
			case tried := <-s.hurry:
				waiting = append(waiting, tried)
			}
		}
		waiting = append(waiting, s.hurried()...)
		wait := writeGap
		err := s.flush(ctx, leads, requestTimeout)
		switch {
		case err == nil:
			waits.Reset()
		case errors.Is(err, ErrNewer), apierrors.IsForbidden(err), apierrors.IsNotFound(err):
			wait = refusedGap
		default:
			wait = waits.NextBackOff()
		}
		if wasFailing := s.failing.Swap(err != nil); err != nil && !wasFailing && ctx.Err() == nil {
			logger.Info("Warning: the state is not being saved, so back-off would not survive a restart", "state", s.String(), "err", err)
		}
		for _, tried := range waiting {
			close(tried)
		}
		waiting = s.rest(ctx, wait)
	}
	if err := s.flush(context.WithoutCancel(ctx), leads, flushTimeout); err != nil && !s.failing.Load() {
		logger.Info("Warning: the last state was not saved", "state", s.String(), "err", err)
	}
	s.unsaved.Store(nil)
}

// rest waits between two writes, but only for hurriedGap if a Flush comes. It returns that Flush's channel.
func (s *Store) rest(ctx context.Context, wait time.Duration) []chan struct{} {
	kube.Sleep(ctx, hurriedGap)
	select {
	case tried := <-s.hurry:
		return []chan struct{}{tried}
	case <-time.After(wait - hurriedGap):
	case <-ctx.Done():
	}
	return nil
}

// hurried returns the channel of every Flush that is waiting, so that they share one write.
func (s *Store) hurried() (waiting []chan struct{}) {
	for {
		select {
		case tried := <-s.hurry:
			waiting = append(waiting, tried)
		default:
			return waiting
		}
	}
}

func (s *Store) flush(ctx context.Context, leads func() bool, timeout time.Duration) error {
	state := s.unsaved.Swap(nil)
	if state == nil {
		return nil
	}
	data, err := s.encoder.encode(state)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	s.written, err = s.edit(ctx, s.written, func(stored map[string]string) error {
		if newer(stored) {
			return ErrNewer
		}
		if leads() {
			maps.Copy(stored, data)
		}
		return nil
	})
	if err != nil {
		s.unsaved.CompareAndSwap(nil, state)
		s.wake()
	}
	return err
}

// edit changes the ConfigMap's data, creates it if need be, and returns it. The resource
// version makes the write fail, and start over, if another came between. So a copy that
// is likely to be current can stand in for the first read.
func (s *Store) edit(ctx context.Context, likely *corev1.ConfigMap, change func(data map[string]string) error) (*corev1.ConfigMap, error) {
	if likely != nil {
		if changed, err := changedCopy(likely, change); err == nil && changed != nil {
			if written, err := s.configMaps.Update(ctx, changed, metav1.UpdateOptions{}); err == nil {
				return written, nil
			}
		}
	}
	var object *corev1.ConfigMap
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, raced, func() (err error) {
		object, err = s.configMaps.Get(ctx, Name, metav1.GetOptions{})
		missing := apierrors.IsNotFound(err)
		if missing {
			object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: Name, Labels: map[string]string{nameLabel: "reseat"}}}
		} else if err != nil {
			return err
		}
		changed, err := changedCopy(object, change)
		switch {
		case changed == nil:
		case missing:
			object, err = s.configMaps.Create(ctx, changed, metav1.CreateOptions{})
		default:
			object, err = s.configMaps.Update(ctx, changed, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil || object.ResourceVersion == "" {
		return nil, err
	}
	return object, nil
}

// changedCopy returns nil if the change fails, or changes nothing.
func changedCopy(object *corev1.ConfigMap, change func(data map[string]string) error) (*corev1.ConfigMap, error) {
	changed := *object
	changed.Data = map[string]string{}
	maps.Copy(changed.Data, object.Data)
	err := change(changed.Data)
	maps.DeleteFunc(changed.Data, func(_, value string) bool { return value == "" })
	if err != nil || maps.Equal(changed.Data, object.Data) {
		return nil, err
	}
	return &changed, nil
}

// Delete removes the ConfigMap, and reports whether there was one.
func (s *Store) Delete(ctx context.Context) (bool, error) {
	err := s.configMaps.Delete(ctx, Name, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("deleting %s: %w", s, err)
	}
	return err == nil, nil
}

func retries() backoff.BackOff {
	return backoff.NewExponentialBackOff(backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))
}
