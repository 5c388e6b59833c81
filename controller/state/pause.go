package state

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/kube"
	"reseat.dev/reseat/internal/textutil"
)

// rereadDelay is short enough for a pause to take effect within a second even
// while the watch keeps failing, because each try starts with a plain read.
const rereadDelay = 500 * time.Millisecond

// Pause stops all evictions, and returns what held before.
func (s *Store) Pause(ctx context.Context, by, reason string) (Pause, error) {
	return s.setPause(ctx, func(was Pause) Pause {
		if was.Paused && reason == "" {
			return was
		}
		return Pause{Paused: true, By: textutil.Clip(by, textLimit), Reason: textutil.Clip(reason, textLimit), PausedAt: time.Now().UTC(), ResumedAt: was.ResumedAt}
	})
}

// Resume lifts a pause and closes the breaker, and returns what held before.
func (s *Store) Resume(ctx context.Context, by string) (Pause, error) {
	return s.setPause(ctx, func(Pause) Pause { return Pause{By: textutil.Clip(by, textLimit), ResumedAt: time.Now().UTC()} })
}

func (s *Store) setPause(ctx context.Context, next func(was Pause) Pause) (Pause, error) {
	var was Pause
	_, err := s.edit(ctx, nil, func(data map[string]string) error {
		was = decodePause(data)
		text, err := json.Marshal(next(was))
		data[keyPause] = string(text)
		if data[keyVersion] == "" {
			data[keyVersion] = strconv.Itoa(version)
		}
		return err
	})
	if err != nil {
		return was, fmt.Errorf("writing %s: %w", s, err)
	}
	return was, nil
}

// AwaitObeyed reports whether a leader confirms the pause before ctx ends.
func (s *Store) AwaitObeyed(ctx context.Context) bool {
	for ; ctx.Err() == nil; kube.Sleep(ctx, hurriedGap) {
		if state, err := s.Read(ctx); err == nil && state.Paused && state.PauseSeen.Equal(state.PausedAt) {
			return true
		}
	}
	return false
}

// WatchPause calls report with the pause as it is, and again whenever it changes, until ctx ends.
// When it can't read the ConfigMap, it reports that once, in Unreadable.
func (s *Store) WatchPause(ctx context.Context, report func(Pause)) {
	// last is the text of the pause as it was last reported, and fault what has kept it from being read since.
	var last *string
	var fault error
	changed := func(object *corev1.ConfigMap) {
		var data map[string]string
		if object != nil {
			data = object.Data
		}
		if text := data[keyPause]; last == nil || *last != text || fault != nil {
			last, fault = &text, nil
			report(decodePause(data))
		}
	}
	object := kube.ConfigMap(s.configMaps, Name)
	read := object.Read
	object.Read = func(reading context.Context) (*corev1.ConfigMap, string, error) {
		configMap, resourceVersion, err := read(reading)
		if err != nil && ctx.Err() == nil && (fault == nil || apierrors.IsForbidden(fault) != apierrors.IsForbidden(err)) {
			if fault = fmt.Errorf("%s: %w", s, err); apierrors.IsForbidden(err) {
				fault = fmt.Errorf("%s: %w: %w", s, ErrForbidden, err)
			}
			report(Pause{Unreadable: fault})
		}
		return configMap, resourceVersion, err
	}
	began := time.Now()
	object.Follow(ctx, rereadDelay, changed, func(err error) {
		klog.FromContext(ctx).V(4).Info("The watch of the pause ended", "err", err)
		// A server that is starting may refuse for a moment what it allowed before.
		if apierrors.IsForbidden(err) && last == nil && time.Since(began) > refusedGap {
			kube.Sleep(ctx, refusedGap)
		}
	})
}
