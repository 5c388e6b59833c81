package kube

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// story gathers what happened, from any goroutine.
type story struct {
	mu    sync.Mutex
	lines []string
}

func (s *story) add(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lines = append(s.lines, line)
}

func (s *story) expect(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if diff := cmp.Diff(want, s.lines); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
	s.lines = nil
}

// at makes an object that is named after its version.
func at(version string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: version, ResourceVersion: version}}
}

// A step is something that the server does to a watch.
type step func(*watch.RaceFreeFakeWatcher)

func add(version string) step { return func(w *watch.RaceFreeFakeWatcher) { w.Add(at(version)) } }

func bookmark(version string, annotations map[string]string) step {
	object := at(version)
	object.Annotations = annotations
	return func(w *watch.RaceFreeFakeWatcher) { w.Action(watch.Bookmark, object) }
}

func fail(err *apierrors.StatusError) step {
	return func(w *watch.RaceFreeFakeWatcher) { w.Error(&err.ErrStatus) }
}

func after(d time.Duration) step { return func(*watch.RaceFreeFakeWatcher) { time.Sleep(d) } }

func end(w *watch.RaceFreeFakeWatcher) { w.Stop() }

func TestInformer(t *testing.T) {
	var (
		expired  = apierrors.NewResourceExpired("too old")
		listEnds = bookmark("2", map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		rejected = fail(apierrors.NewBadRequest("no streaming"))
		// byList is how the story starts if the server does not stream lists.
		byList = []string{"watch from ", "list", "watch from 1"}
		// byStream is how it starts if the server does.
		byStream = []string{"watch from ", "watch from 2"}
	)
	for name, tc := range map[string]struct {
		// watches has the steps of each request in turn.
		watches      [][]step
		wantRequests []string
		wantCalls    []string
		wantErr      error
	}{
		"a watch carries on from the end of a streaming list": {
			[][]step{{add("1"), listEnds, add("3")}, {after(time.Second), add("3"), after(time.Second), fail(expired)}},
			byStream, []string{"1", "listed", "current", "3"}, expired,
		},
		"a streaming list is not current until that watch is open": {
			[][]step{{listEnds}},
			byStream, nil, apierrors.NewResourceExpired("one request too many"),
		},
		"a server that rejects streaming is listed": {
			[][]step{{rejected}, {after(time.Second), fail(expired)}},
			byList, []string{"1", "listed", "current"}, expired,
		},
		"so is one that never ends the initial events": {
			[][]step{{add("9")}, {after(time.Second), fail(expired)}},
			byList, []string{"1", "listed", "current"}, expired,
		},
		"a streaming list that is cut short delivers nothing": {
			[][]step{{add("1"), end}},
			[]string{"watch from "}, nil, errEndedEarly,
		},
		"a timeout is no break": {
			[][]step{{rejected}, {after(watchTimeout), bookmark("5", nil), end}, {fail(expired)}},
			append(byList, "watch from 5"), []string{"1", "listed", "current"}, expired,
		},
		"an early end is a break, which lasts until a bookmark": {
			[][]step{{listEnds}, {after(time.Second), end}, {add("3"), after(time.Second), add("4"), bookmark("5", nil), after(time.Second), fail(expired)}},
			append(byStream, "watch from 2"), []string{"listed", "current", "broken", "3", "4", "current"}, expired,
		},
		"a watch that outlives its timeout is broken": {
			[][]step{{rejected}, {}, {fail(expired)}},
			append(byList, "watch from 1"), []string{"1", "listed", "current", "broken"}, ErrNotResumed,
		},
		"a backlog that shows no end is given up": {
			[][]step{{listEnds}, {after(time.Second), end}, {add("3"), after(catchUpTimeout), end}, {add("4"), after(confirmTimeout), end}},
			append(byStream, "watch from 2", "watch from 3"), []string{"listed", "current", "broken", "3", "4"}, ErrNotResumed,
		},
		"silence after a backlog shows its end": {
			[][]step{{listEnds}, {after(time.Second), end}, {add("3"), after(catchUpTimeout), end}, {after(confirmTimeout), end}, {after(time.Second), fail(expired)}},
			append(byStream, "watch from 2", "watch from 3", "watch from 3"), []string{"listed", "current", "broken", "3", "current"}, expired,
		},
		"a resumed watch with nothing to send has caught up": {
			[][]step{{listEnds}, {after(time.Second), end}, {after(catchUpTimeout), end}, {after(time.Second), fail(expired)}},
			append(byStream, "watch from 2", "watch from 2"), []string{"listed", "current", "broken", "current"}, expired,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var requests, calls story
				watches := tc.watches
				err := Informer{
					List: func(context.Context) (runtime.Object, error) {
						requests.add("list")
						return ListOf("1", at("1")), nil
					},
					Watch: func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
						requests.add("watch from " + options.ResourceVersion)
						if len(watches) == 0 {
							return nil, apierrors.NewResourceExpired("one request too many")
						}
						w, steps := watch.NewRaceFreeFake(), watches[0]
						watches = watches[1:]
						go func() {
							for _, step := range steps {
								step(w)
							}
						}()
						return w, nil
					},
					Streaming: true,
					Handler:   cache.ResourceEventHandlerFuncs{AddFunc: func(object any) { calls.add(object.(*corev1.ConfigMap).Name) }},
					OnListed:  func(cache.Store) { calls.add("listed") },
					OnCurrent: func() { calls.add("current") },
					Resume: func(error) bool {
						calls.add("broken")
						return true
					},
				}.Run(t.Context())
				requests.expect(t, tc.wantRequests...)
				calls.expect(t, tc.wantCalls...)
				if !errors.Is(err, tc.wantErr) && err.Error() != tc.wantErr.Error() {
					t.Errorf("Run = %v, want %v", err, tc.wantErr)
				}
			})
		})
	}
}
