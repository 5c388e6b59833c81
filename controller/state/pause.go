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

// WatchPause calls report with the pause as it is, and again whenever it changes,
// until ctx ends. It reports nothing for as long as it can't read the ConfigMap.
func (s *Store) WatchPause(ctx context.Context, report func(Pause)) {
	var last *string
	changed := func(object *corev1.ConfigMap) {
		var data map[string]string
		if object != nil {
			data = object.Data
		}
		if text := data[keyPause]; last == nil || *last != text {
			last = &text
			report(decodePause(data))
		}
	}
	began := time.Now()
	kube.ConfigMap(s.configMaps, Name).Follow(ctx, rereadDelay, changed, func(err error) {
		klog.FromContext(ctx).V(4).Info("The watch of the pause ended", "err", err)
		// A server that is starting may refuse for a moment what it allowed before.
		if apierrors.IsForbidden(err) && last == nil && time.Since(began) > refusedGap {
			kube.Sleep(ctx, refusedGap)
		}
	})
}
