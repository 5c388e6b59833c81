package state

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"
)

const (
	// rewatchGap is short enough for a pause to take effect within a second even
	// while the watch keeps failing: each try starts with a plain read.
	rewatchGap = 500 * time.Millisecond
	// watchSpan bounds how long a connection that died in silence can hide a pause.
	watchSpan = time.Minute
)

const byName = "metadata.name=" + Name

// Pause stops all evictions, and returns what held before.
func (s *Store) Pause(ctx context.Context, by, reason string) (Pause, error) {
	return s.setPause(ctx, func(was Pause) Pause {
		if was.Paused && reason == "" {
			return was
		}
		return Pause{Paused: true, By: clip(by), Reason: clip(reason), PausedAt: time.Now().UTC(), ResumedAt: was.ResumedAt}
	})
}

// Resume lifts a pause and closes the breaker, and returns what held before.
func (s *Store) Resume(ctx context.Context, by string) (Pause, error) {
	return s.setPause(ctx, func(Pause) Pause { return Pause{By: clip(by), ResumedAt: time.Now().UTC()} })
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
	changed := func(data map[string]string) {
		if text := data[keyPause]; last == nil || *last != text {
			last = &text
			report(decodePause(data))
		}
	}
	for began := time.Now(); ctx.Err() == nil; {
		wait := rewatchGap
		err := s.follow(ctx, changed)
		// A server that is starting may refuse for a moment what it allowed before.
		if apierrors.IsForbidden(err) && last == nil && time.Since(began) > refusedGap {
			wait = refusedGap
		}
		klog.FromContext(ctx).V(4).Info("The watch of the pause ended", "err", err)
		sleep(ctx, wait)
	}
}

// follow reads the ConfigMap, and watches it until a watch fails or is cut short.
func (s *Store) follow(ctx context.Context, seen func(data map[string]string)) error {
	reading, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := s.configMaps.List(reading, metav1.ListOptions{FieldSelector: byName})
	if err != nil {
		return err
	}
	var data map[string]string
	if len(list.Items) > 0 {
		data = list.Items[0].Data
	}
	seen(data)

	for from := list.ResourceVersion; ; {
		began := time.Now()
		if from, err = s.watchFrom(ctx, from, seen); err != nil || time.Since(began) < watchSpan/2 {
			return err
		}
	}
}

// watchFrom makes one watch, and returns the resource version at which the server ended it.
func (s *Store) watchFrom(ctx context.Context, from string, seen func(data map[string]string)) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchSpan+requestTimeout)
	defer cancel()
	unanswered := time.AfterFunc(requestTimeout, cancel)
	updates, err := s.configMaps.Watch(ctx, metav1.ListOptions{
		FieldSelector: byName, ResourceVersion: from, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSpan.Seconds())),
	})
	if unanswered.Stop(); err != nil {
		return "", err
	}
	defer updates.Stop()
	for {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case update, open := <-updates.ResultChan():
			object, ok := update.Object.(*corev1.ConfigMap)
			switch {
			case !open:
				return from, ctx.Err()
			case !ok:
				return "", apierrors.FromObject(update.Object)
			case update.Type == watch.Deleted:
				seen(nil)
			case update.Type != watch.Bookmark:
				seen(object.Data)
			}
			from = object.ResourceVersion
		}
	}
}
