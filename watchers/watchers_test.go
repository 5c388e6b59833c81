package watchers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/internal/cluster"
)

var forbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("RBAC says no"))

func pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}}
}

func leaseRenewed(node string, ago time.Duration) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: coordinationv1.LeaseSpec{
		RenewTime: &metav1.MicroTime{Time: time.Now().Add(-ago)}, LeaseDurationSeconds: ptr.To[int32](40),
	}}
}

// consumer runs Watchers against a server, and applies their updates.
type consumer struct {
	*testing.T
	model   *cluster.Cluster
	updates chan Update
	ended   chan error
	log     ktesting.Buffer
}

func follow(t *testing.T, s *server) *consumer {
	w, err := New(s.start(t))
	if err != nil {
		t.Fatal(err)
	}
	logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true), ktesting.Verbosity(0)))
	underlier, _ := logger.GetSink().(ktesting.Underlier)
	f := &consumer{t, cluster.New(), make(chan Update), make(chan error, 1), underlier.GetBuffer()}
	ctx, stop := context.WithCancel(klog.NewContext(context.Background(), logger))
	go func() {
		f.ended <- w.Run(ctx, f.updates)
		close(f.ended)
	}()
	t.Cleanup(func() {
		stop()
		if err := <-f.ended; err != nil {
			t.Errorf("Run: %v", err)
		}
	})
	return f
}

// during tells the story of the next while: "+x" came, "~x" was rewritten, "-x" went.
func (f *consumer) during(d time.Duration) (story []string) {
	for end := time.After(d); ; {
		select {
		case <-end:
			return story
		case update := <-f.updates:
			if healthy, ok := update.Health(); ok {
				story = append(story, map[bool]string{true: "healthy", false: "broken"}[healthy])
			}
			update.Apply(f.model, func(old, current cluster.Object) {
				switch {
				case old == nil:
					story = append(story, "+"+current.Key().Name)
				case current == nil:
					story = append(story, "-"+old.Key().Name)
				default:
					story = append(story, "~"+old.Key().Name)
				}
			})
		}
	}
}

func (f *consumer) expect(d time.Duration, want ...string) {
	f.Helper()
	if diff := cmp.Diff(want, f.during(d), cmpopts.EquateEmpty()); diff != "" {
		f.Fatalf("within %v (-want +got):\n%s", d, diff)
	}
}

func (f *consumer) expectLogged(text string, times int) {
	f.Helper()
	if got := strings.Count(f.log.String(), text); got != times {
		f.Errorf("%q is logged %d times, want %d:\n%s", text, got, times, f.log)
	}
}

func onEveryServer(t *testing.T, test func(*testing.T, *server)) {
	for name, s := range map[string]*server{
		"streaming": {}, "paged": {pages: true}, "streaming JSON": {json: true}, "paged JSON": {pages: true, json: true},
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, s) }) })
	}
}

func TestHealthFollowsTheWholeListAndChangesFollowHealth(t *testing.T) {
	onEveryServer(t, func(t *testing.T, s *server) {
		var want []string
		for i := range pageSize + 1 {
			name := fmt.Sprintf("p%04d", i)
			s.write("pods", watch.Added, pod(name))
			want = append(want, "+"+name)
		}
		f := follow(t, s)
		f.expect(time.Second, append(want, "healthy")...)

		s.write("pods", watch.Added, pod("new"))
		s.write("pods", watch.Modified, pod("new"))
		s.write("pods", watch.Deleted, pod("p0000"))
		f.expect(time.Second, "+new", "~new", "-p0000")
	})
}

func TestAtRestThereAreOnlyWatchesAndRenewalIsNoBreak(t *testing.T) {
	onEveryServer(t, func(t *testing.T, s *server) {
		s.write("pods", watch.Added, pod("a"))
		f := follow(t, s)
		f.expect(time.Second, "+a", "healthy")
		isList := func(r *http.Request) bool { return !r.URL.Query().Has("watch") }
		before, _ := s.count(isList)
		for range 11 {
			s.write("pods", watch.Modified, pod("a"))
			f.expect(time.Minute, "~a")
		}
		if after, _ := s.count(isList); after != before {
			t.Errorf("made %d lists at rest", after-before)
		}
	})
}

// isPodList matches both kinds of list.
func isPodList(r *http.Request) bool {
	return path.Base(r.URL.Path) == "pods" && (!r.URL.Query().Has("watch") || r.URL.Query().Has("sendInitialEvents"))
}

func (s *server) recover() { s.set(func() { s.down, s.hung, s.failing = false, false, nil }) }

var outages = map[string]struct {
	begin    func(*server)
	noticeIn time.Duration
}{
	"down": {(*server).stop, time.Millisecond},
	"hung": {func(s *server) { s.set(func() { s.hung = true }) }, probeInterval + probeGrace},
	"429":  {func(s *server) { s.fail("pods", apierrors.NewTooManyRequests("busy", 30)) }, time.Millisecond},
	"500":  {func(s *server) { s.fail("pods", apierrors.NewInternalError(errors.New("oops"))) }, time.Millisecond},
	"401":  {func(s *server) { s.fail("pods", apierrors.NewUnauthorized("who?")) }, time.Millisecond},
}

// recoveryTime leaves a second of the ten in which reseat must act.
const recoveryTime = 9 * time.Second

func TestAfterAnOutageTheWatchResumes(t *testing.T) {
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			onEveryServer(t, func(t *testing.T, s *server) {
				s.write("pods", watch.Added, pod("goes"))
				s.write("pods", watch.Added, pod("stays"))
				f := follow(t, s)
				f.expect(time.Second, "+goes", "+stays", "healthy")
				lists, _ := s.count(isPodList)

				outage.begin(s)
				f.expect(outage.noticeIn, "broken")
				s.write("pods", watch.Deleted, pod("goes"))
				s.write("pods", watch.Added, pod("comes"))
				f.expect(61*time.Second + time.Millisecond)

				s.recover()
				f.expect(recoveryTime, "-goes", "+comes", "healthy")
				f.expectLogged("Can't follow the cluster", 1)
				if after, _ := s.count(isPodList); after != lists {
					t.Errorf("pods were listed %d more times", after-lists)
				}
			})
		})
	}
}

func TestAWatchResumesWithNoBookmark(t *testing.T) {
	onEveryServer(t, func(t *testing.T, s *server) {
		f := follow(t, s)
		f.expect(time.Second, "healthy")
		lists, _ := s.count(isPodList)
		s.stop()
		f.expect(time.Minute, "broken")
		s.write("pods", watch.Added, pod("comes"))
		s.set(func() { s.noBookmarks = true })

		s.recover()
		f.expect(recoveryTime, "+comes", "healthy")
		if after, _ := s.count(isPodList); after != lists {
			t.Errorf("pods were listed %d more times", after-lists)
		}
	})
}

func TestAWatchWhoseVersionHasExpiredListsAgain(t *testing.T) {
	onEveryServer(t, func(t *testing.T, s *server) {
		for _, name := range []string{"goes", "reborn", "stays"} {
			s.write("pods", watch.Added, pod(name))
		}
		f := follow(t, s)
		f.during(time.Second)
		lists, _ := s.count(isPodList)
		s.stop()
		f.expect(time.Minute, "broken")
		reborn := pod("reborn")
		reborn.UID = "another"
		s.write("pods", watch.Deleted, pod("goes"))
		s.write("pods", watch.Added, reborn)
		s.set(func() { s.oldest = len(s.history) })

		s.recover()
		story := f.during(recoveryTime)
		for _, want := range []string{"-goes", "-reborn", "+reborn"} {
			if !slices.Contains(story, want) {
				t.Errorf("%s is missing from %v", want, story)
			}
		}
		if slices.Index(story, "healthy") != len(story)-1 || f.model.Count(cluster.KindPod) != 2 {
			t.Errorf("want two pods, and health last; got %d and %v", f.model.Count(cluster.KindPod), story)
		}
		if after, _ := s.count(isPodList); after != 2*lists {
			t.Errorf("the new list took %d requests, and the first took %d", after-lists, lists)
		}
	})
}

func TestHealthWaitsForTheBacklogOfAResumedWatch(t *testing.T) {
	for name, tc := range map[string]struct{ eventDelay, consumerDelay time.Duration }{
		"the server sends it slowly":       {eventDelay: 500 * time.Millisecond},
		"it waits in the informer's queue": {consumerDelay: 20 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &server{}
				f := follow(t, s)
				f.expect(time.Second, "healthy")
				s.stop()
				f.expect(time.Second, "broken")
				for _, name := range []string{"a", "b", "c"} {
					s.write("pods", watch.Added, pod(name))
				}
				s.set(func() { s.eventDelay = tc.eventDelay })
				s.recover()
				time.Sleep(tc.consumerDelay)
				f.expect(recoveryTime, "+a", "+b", "+c", "healthy")
			})
		})
	}
}

func TestAnOverloadedServerGetsGrowingBackOff(t *testing.T) {
	for _, name := range []string{"429", "500"} {
		for when, before := range map[string]time.Duration{"at the start": 0, "later": time.Second} {
			t.Run(name+" "+when, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := &server{}
					if before == 0 {
						outages[name].begin(s)
					}
					f := follow(t, s)
					f.during(before)
					outages[name].begin(s)
					f.during(time.Minute)
					// A streaming list that fails is followed by a plain one, so only watches count as attempts.
					isAttempt := func(r *http.Request) bool { return path.Base(r.URL.Path) == "pods" && r.URL.Query().Has("watch") }
					first, _ := s.count(isAttempt)
					f.expect(2 * time.Minute)
					if all, _ := s.count(isAttempt); all-first > 40 {
						t.Errorf("%d attempts in two minutes, want them at least 3 s apart", all-first)
					}
					s.recover()
					f.expect(recoveryTime, "healthy")
				})
			})
		}
	}
}

func TestAServerThatKeepsRestartingIsFollowedAsQuicklyEachTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		f := follow(t, s)
		f.expect(time.Second, "healthy")
		for range 8 {
			s.stop()
			f.expect(time.Second, "broken")
			s.write("leases", watch.Added, leaseRenewed("n1", 0))
			s.set(func() { s.oldest = len(s.history) })
			s.recover()
			f.expect(recoveryTime, "healthy")
		}
	})
}

func TestStartBeforeTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{down: true}
		f := follow(t, s)
		f.expect(time.Minute)
		s.set(func() { s.down = false })
		f.expect(recoveryTime, "healthy")
	})
}

func TestAnExpiredWatchListsAgain(t *testing.T) {
	onEveryServer(t, func(t *testing.T, s *server) {
		s.write("pods", watch.Added, pod("a"))
		s.write("pods", watch.Added, pod("unchanged"))
		f := follow(t, s)
		f.expect(time.Second, "+a", "+unchanged", "healthy")
		s.set(func() {
			s.append("pods", watch.Added, pod("missed"))
			s.append("pods", watch.Modified, pod("a"))
			s.oldest = len(s.history)
		})
		f.expect(time.Millisecond, "broken")
		f.expect(time.Second, "~a", "+missed", "healthy")
	})
}

func TestASlowConsumerIsNoHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		f := follow(t, s)
		f.expect(time.Second, "healthy")
		s.write("pods", watch.Added, pod("a"))
		time.Sleep(2 * time.Minute)
		f.expect(time.Minute, "+a")
	})
}

func TestAnOptionalKindMayBeRefused(t *testing.T) {
	onEveryServer(t, func(t *testing.T, s *server) {
		s.write("services", watch.Added, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web"}})
		s.fail("services", forbidden)
		f := follow(t, s)
		f.expect(3*time.Minute+time.Second, "healthy")
		f.expectLogged("without Services", 1)
		if f.model.Readable(cluster.KindService) {
			t.Error("Services count as readable")
		}

		s.fail("services", nil)
		f.expect(time.Minute, "+web", "broken", "healthy")
		if !f.model.Readable(cluster.KindService) {
			t.Error("Services are still unreadable after the right was granted")
		}

		s.fail("services", forbidden)
		f.expect(refusalGrace-time.Second, "broken")
		f.expect(recoveryTime, "-web", "healthy")
	})
}

func TestARequiredKindMayBeRefusedOnlyWhileTheServerRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		f := follow(t, s)
		f.expect(time.Second, "healthy")
		s.fail("nodes", forbidden)
		f.expect(10*time.Second, "broken")
		s.fail("nodes", nil)
		f.expect(recoveryTime, "healthy")

		s.fail("nodes", forbidden)
		f.expect(time.Minute, "broken")
		if err := <-f.ended; err == nil || !strings.Contains(err.Error(), "may not read nodes") {
			t.Errorf("Run = %v, want it to name the permission", err)
		}
	})
}

func isLeaseWatch(r *http.Request) bool {
	return path.Base(r.URL.Path) == "leases" && r.URL.Query().Has("watch")
}

func TestExpiredLeasesAreFollowedUntilRenewed(t *testing.T) {
	onEveryServer(t, func(t *testing.T, s *server) {
		s.write("leases", watch.Added, leaseRenewed("alive", 39*time.Second))
		s.write("leases", watch.Added, leaseRenewed("dead", time.Hour))
		s.write("leases", watch.Added, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "blank"}})
		f := follow(t, s)
		f.expect(2*time.Minute, "+dead", "healthy")

		s.write("leases", watch.Modified, leaseRenewed("dead", 10*time.Minute)) // by a slow clock
		f.expect(time.Second, "-dead")
		if _, open := s.count(isLeaseWatch); open != 0 {
			t.Errorf("%d Lease watches are open with none expired", open)
		}

		s.write("leases", watch.Modified, leaseRenewed("dead", 0))
		s.stop()
		f.expect(time.Second, "broken")
		s.set(func() { s.down = false })
		f.expect(recoveryTime, "+alive", "healthy")
	})
}

func TestTheLastFewExpiredLeasesAreWatchedByName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		for i := range 2 * fewLeases {
			s.write("leases", watch.Added, leaseRenewed(fmt.Sprint("n", i), time.Hour))
		}
		f := follow(t, s)
		f.during(time.Second)
		if _, open := s.count(isLeaseWatch); open != 1 {
			t.Errorf("%d Lease watches are open, want one for all", open)
		}
		for i := 1; i < 2*fewLeases; i++ {
			s.write("leases", watch.Modified, leaseRenewed(fmt.Sprint("n", i), 0))
		}
		f.during(time.Second)
		_, open := s.count(isLeaseWatch)
		_, named := s.count(func(r *http.Request) bool { return r.URL.Query().Get("fieldSelector") == "metadata.name=n0" })
		if left := f.model.Count(cluster.KindLease); left != 1 || open != 1 || named != 1 {
			t.Errorf("%d expired, %d watches, %d of them on n0; want one of each", left, open, named)
		}
	})
}

func TestHealthWaitsForTheLeaseCheckUnlessItIsForbidden(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		s.fail("leases", apierrors.NewServiceUnavailable("later"))
		f := follow(t, s)
		f.expect(time.Minute)
		s.fail("leases", forbidden)
		f.expect(recoveryTime, "healthy")
		f.expectLogged("dead nodes count as up", 1)
	})
}

func TestLoadTellsASlowClockFromADeadNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		notReady := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}}
		s.write("nodes", watch.Added, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "off"}, Status: notReady})
		s.write("leases", watch.Added, leaseRenewed("off", time.Hour))
		config := s.start(t)
		load := func(add string) (*cluster.Cluster, time.Duration) {
			s.write("nodes", watch.Added, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: add}})
			s.write("leases", watch.Added, leaseRenewed(add, 2*time.Minute))
			time.AfterFunc(9500*time.Millisecond, func() { s.write("leases", watch.Modified, leaseRenewed("slow", 2*time.Minute)) })
			start := time.Now()
			return must(Load(t.Context(), config, nil)), time.Since(start)
		}
		if model, took := load("slow"); !model.Node("slow").Up() || took != 10*time.Second {
			t.Errorf("after %s, the node with a slow clock is %+v; want it up as soon as it has renewed", took, model.Node("slow"))
		}
		if model, took := load("dead"); model.Node("dead").Up() || !model.Node("slow").Up() || took != cluster.RenewalTime {
			t.Errorf("after %s, the silent nodes are %v; want only the dead one", took, model.SilentNodes())
		}
	})
}

func TestLoad(t *testing.T) {
	onEveryServer(t, func(t *testing.T, s *server) {
		for i := range pageSize + 1 {
			s.write("pods", watch.Added, pod(fmt.Sprint("p", i)))
		}
		s.write("nodes", watch.Added, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "dead"}})
		s.write("leases", watch.Added, leaseRenewed("dead", time.Hour))
		s.fail("services", forbidden)
		config := s.start(t)
		ctx := klog.NewContext(t.Context(), klog.Logger{})

		var progress []int
		model, err := Load(ctx, config, func(pods int) { progress = append(progress, pods) })
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(progress, []int{pageSize, pageSize + 1}) || model.Count(cluster.KindPod) != pageSize+1 {
			t.Errorf("loaded %d pods, with progress %v", model.Count(cluster.KindPod), progress)
		}
		if model.Node("dead").Up() || model.Readable(cluster.KindService) {
			t.Error("the expired Lease or the forbidden kind went unnoticed")
		}

		s.fail("pods", apierrors.NewTooManyRequests("busy", 1))
		time.AfterFunc(5*time.Second, func() { s.fail("pods", nil) })
		if _, err := Load(ctx, config, nil); err != nil {
			t.Errorf("a server that was busy for a moment ended the read: %v", err)
		}

		s.fail("pods", forbidden)
		if _, err := Load(ctx, config, nil); err == nil || !strings.Contains(err.Error(), "may not read pods") {
			t.Errorf("Load = %v, want it to name the permission", err)
		}
	})
}
