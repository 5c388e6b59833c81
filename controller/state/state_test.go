package state

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"reseat.dev/reseat/internal/move"
)

func TestDecode(t *testing.T) {
	const paused = `{"paused":true}`
	for name, tc := range map[string]struct {
		data   map[string]string
		paused bool
		err    error
	}{
		"an empty ConfigMap is an empty state": {},
		"a pause needs nothing else":           {data: map[string]string{"pause": paused}, paused: true},
		"a bare true pauses":                   {data: map[string]string{"pause": "true"}, paused: true},
		"a bare false does not":                {data: map[string]string{"pause": "false"}},
		"a resume does not":                    {data: map[string]string{"pause": `{"paused":false}`}},
		"an unreadable pause pauses":           {data: map[string]string{"pause": "{"}, paused: true},
		"so does one that doesn't say":         {data: map[string]string{"pause": "{}"}, paused: true},
		"corrupt moves keep the pause":         {map[string]string{"version": "1", "state.json": "[", "pause": paused}, true, ErrCorrupt},
		"a version must be a number":           {map[string]string{"version": "x"}, false, ErrCorrupt},
		"a newer format keeps the pause":       {map[string]string{"version": "2", "state.json": "?", "pause": paused}, true, ErrNewer},
	} {
		t.Run(name, func(t *testing.T) {
			state, err := decode(tc.data)
			if state.Paused != tc.paused || !errors.Is(err, tc.err) {
				t.Errorf("got paused %v and %v, want %v and %v", state.Paused, err, tc.paused, tc.err)
			}
		})
	}
}

func TestAnyStateFitsAndKeepsWhatMattersMost(t *testing.T) {
	long, start := strings.Repeat("<é", 2000), time.Unix(0, 0).UTC()
	for _, policy := range []int{policyBudget, 1 << 20} {
		huge := State{Policy: strings.Repeat("p", policy), SchedulerConfig: strings.Repeat("s", schedulerBudget)}
		for i := range 2000 {
			record := move.Record{Pod: fmt.Sprint("pod-", i), Why: long, Detail: long, Trigger: long}
			huge.InFlight, huge.Recent = append(huge.InFlight, record), append(huge.Recent, record)
			huge.Backoffs = append(huge.Backoffs, move.Backoff{Failures: i, Until: start.Add(time.Duration(i) * time.Second), Why: long})
		}
		data, err := new(encoder).encode(&huge)
		if err != nil {
			t.Fatal(err)
		}
		total := 0
		for _, value := range data {
			total += len(value)
		}
		if total > 244<<10 {
			t.Errorf("the state takes %d bytes", total)
		}
		got, err := decode(data)
		if err != nil {
			t.Fatal(err)
		}
		if len(got.InFlight) == 0 || got.Backoffs[0].Failures != 1999 || got.Recent[len(got.Recent)-1].Pod != "pod-1999" {
			t.Error("it should keep moves in flight, the longest back-off and the latest move")
		}
		if got.TooLarge != (policy > policyBudget) || got.TooLarge != (got.Policy == "") {
			t.Errorf("a policy of %d bytes came back as %d, with TooLarge %v", policy, len(got.Policy), got.TooLarge)
		}
	}
}

func TestAnEncoderThatRemembersWritesWhatANewOneWould(t *testing.T) {
	var used encoder
	var state State
	for i := range 2 * MaxRecent {
		// The same pod can fail to move more than once.
		record := move.Record{UID: types.UID(fmt.Sprint(i % 7)), Why: fmt.Sprint(i), Ended: time.Unix(int64(i/2), 0).UTC()}
		state.Recent, state.InFlight = append(state.Recent, record), []move.Record{record}
		got, err := used.encode(&state)
		want, wantErr := new(encoder).encode(&state)
		if diff := cmp.Diff(want, got); diff != "" || err != nil || wantErr != nil {
			t.Fatalf("write %d (-want +got):\n%s%v", i, diff, errors.Join(err, wantErr))
		}
	}
}

func always() bool { return true }

// keep runs Keep, and returns a function that ends it and waits.
func keep(t *testing.T, store *Store, leads func() bool) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		store.Keep(ctx, leads)
	}()
	return func() {
		cancel()
		<-done
	}
}

func TestSavesAreMergedRetriedAndFlushedAndLeaveThePauseAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		var down atomic.Bool
		client.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			return down.Load(), nil, apierrors.NewServiceUnavailable("down")
		})
		store := NewStore(client.CoreV1(), "ns")
		if _, err := store.Pause(t.Context(), "admin", "upgrade"); err != nil {
			t.Fatal(err)
		}
		stop := keep(t, store, always)
		down.Store(true)
		store.Save(State{Policy: "during the outage"})
		time.Sleep(time.Hour)
		down.Store(false)
		time.Sleep(5 * time.Second)
		if got, err := store.Load(t.Context()); err != nil || got.Policy != "during the outage" {
			t.Fatalf("after the outage: %+v, %v", got, err)
		}

		client.ClearActions()
		want := State{Recent: []move.Record{{Pod: "a"}, {Pod: "b"}}, Flags: map[string]string{"surge": "true"}}
		for i := range 100 {
			want.Policy = fmt.Sprint(i)
			store.Save(want)
			time.Sleep(time.Millisecond)
		}
		stop()
		if calls := len(client.Actions()); calls != 4 {
			t.Errorf("100 saves made %d calls, want two reads and two writes", calls)
		}
		got, err := store.Load(t.Context())
		want.Pause = Pause{Paused: true, By: "admin", Reason: "upgrade", PausedAt: got.PausedAt}
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("loaded (-want +got):\n%s%v", diff, err)
		}
	})
}

// versioned returns a client that refuses an update to an old resource version, as the API server does.
func versioned() *fake.Clientset {
	client, version := fake.NewSimpleClientset(), 0
	client.PrependReactor("*", "configmaps", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if write, ok := action.(clienttesting.CreateAction); ok {
			object := write.GetObject().(*corev1.ConfigMap)
			if action.GetVerb() == "update" && object.ResourceVersion != fmt.Sprint(version) {
				return true, nil, apierrors.NewConflict(corev1.Resource("configmaps"), Name, nil)
			}
			version++
			object.ResourceVersion = fmt.Sprint(version)
		}
		return false, nil, nil
	})
	return client
}

func TestAWriteNeedsNoReadUnlessAnotherCameBetween(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := versioned()
		store := NewStore(client.CoreV1(), "ns")
		defer keep(t, store, always)()
		expectCalls := func(policy string, want ...string) {
			t.Helper()
			client.ClearActions()
			store.Save(State{Policy: policy})
			time.Sleep(time.Second)
			var got []string
			for _, action := range client.Actions() {
				got = append(got, action.GetVerb())
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("the calls of the %s save (-want +got):\n%s", policy, diff)
			}
		}
		expectCalls("first", "get", "create")
		expectCalls("second", "update")
		if _, err := NewStore(client.CoreV1(), "ns").Pause(t.Context(), "admin", ""); err != nil {
			t.Fatal(err)
		}
		expectCalls("third", "update", "get", "update")
		if got, err := store.Load(t.Context()); err != nil || !got.Paused || got.Policy != "third" {
			t.Errorf("loaded %+v and %v, want the pause and the third save", got, err)
		}
	})
}

func TestWhatMustNotBeOverwritten(t *testing.T) {
	for name, tc := range map[string]struct {
		version string
		leads   bool
	}{"a newer format": {"2", true}, "a successor's state": {"1", false}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := fake.NewSimpleClientset(&corev1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: Name}, Data: map[string]string{"version": tc.version},
				})
				store := NewStore(client.CoreV1(), "ns")
				stop := keep(t, store, func() bool { return tc.leads })
				store.Save(State{Policy: "mine"})
				time.Sleep(time.Minute)
				stop()
				for _, action := range client.Actions() {
					if action.GetVerb() != "get" {
						t.Errorf("it called %s", action.GetVerb())
					}
				}
			})
		})
	}
}

// watchSpan is the timeout that each watch asks for.
const watchSpan = time.Minute

func TestWatchPauseReportsEachChangeOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := NewStore(fake.NewSimpleClientset().CoreV1(), "ns")
		reports := make(chan Pause, 10)
		go store.WatchPause(t.Context(), func(p Pause) { reports <- p })
		defer keep(t, store, always)()
		expect := func(step string, err error, want ...bool) {
			t.Helper()
			time.Sleep(3 * watchSpan)
			var got []bool
			for len(reports) > 0 {
				got = append(got, (<-reports).Paused)
			}
			if diff := cmp.Diff(want, got); diff != "" || err != nil {
				t.Fatalf("%s (-want +got):\n%s%v", step, diff, err)
			}
		}
		expect("start", nil, false)
		_, err := store.Pause(t.Context(), "admin", "")
		expect("pause", err, true)
		store.Save(State{Policy: "x"})
		expect("the controller's own write", nil)
		_, err = store.Resume(t.Context(), "admin")
		expect("resume", err, false)
		_, err = store.Resume(t.Context(), "admin")
		expect("a resume that is only for the breaker", err, false)
	})
}

func TestAQuietWatchGoesOnFromItsBookmark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		store := NewStore(client.CoreV1(), "ns")
		if _, err := store.Pause(t.Context(), "admin", ""); err != nil {
			t.Fatal(err)
		}
		client.ClearActions()
		client.PrependWatchReactor("configmaps", func(clienttesting.Action) (bool, watch.Interface, error) {
			updates := watch.NewRaceFreeFake()
			updates.Action(watch.Bookmark, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "77"}})
			time.AfterFunc(watchSpan, updates.Stop)
			return true, updates, nil
		})
		go store.WatchPause(t.Context(), func(p Pause) {
			if !p.Paused {
				t.Error("a bookmark lifted the pause")
			}
		})
		time.Sleep(2*watchSpan + time.Second)

		calls := client.Actions()
		if len(calls) != 4 {
			t.Fatalf("want one list and three watches, got %v", calls)
		}
		if last, ok := calls[3].(clienttesting.WatchAction); !ok || last.GetWatchRestrictions().ResourceVersion != "77" {
			t.Errorf("the last call is %v", calls[3])
		}
	})
}
