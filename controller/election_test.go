package controller

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// candidate is one process in an election, with its own link to the API server.
type candidate struct {
	coordinationclient.LeaseInterface
	cutOff  atomic.Bool
	leading atomic.Pointer[Term]
	stop    context.CancelFunc
}

func (c *candidate) Leases(string) coordinationclient.LeaseInterface { return c }

// Update adds the check of the resource version that the fake client lacks.
func (c *candidate) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	if c.cutOff.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if stored, err := c.Get(ctx, lease.Name, metav1.GetOptions{}); err == nil && stored.ResourceVersion != lease.ResourceVersion {
		return nil, apierrors.NewConflict(coordinationv1.Resource("leases"), lease.Name, errors.New("stale"))
	}
	lease = lease.DeepCopy()
	lease.ResourceVersion = strconv.FormatInt(time.Now().UnixNano(), 10) + *lease.Spec.HolderIdentity
	return c.LeaseInterface.Update(ctx, lease, options)
}

func usualElection(identity string) ElectionOptions {
	return ElectionOptions{
		Namespace: "ns", Name: "reseat", Identity: identity,
		LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second,
	}
}

// stand enters a candidate that takes windDown to stop leading.
func stand(t *testing.T, server *fake.Clientset, identity string, windDown time.Duration) *candidate {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	c := &candidate{LeaseInterface: server.CoordinationV1().Leases("ns"), stop: stop}
	done := make(chan error)
	go func() {
		done <- electAlone(ctx, c, usualElection(identity), func(ctx context.Context, term *Term) error {
			c.leading.Store(term)
			defer c.leading.Store(nil)
			<-ctx.Done()
			time.Sleep(windDown)
			return nil
		})
	}()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Errorf("Elect: %v", err)
		}
	})
	synctest.Wait()
	return c
}

func TestAStandbyTakesOverAsSoonAsTheLeaderHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fake.NewSimpleClientset()
		a := stand(t, server, "a", 20*time.Second)
		b := stand(t, server, "b", 0)
		time.Sleep(time.Minute)
		if term := a.leading.Load(); term == nil || term.TookOver || b.leading.Load() != nil {
			t.Fatal("a should lead alone, as the first leader")
		}
		a.stop()
		time.Sleep(20*time.Second - time.Millisecond)
		if b.leading.Load() != nil || !a.leading.Load().Held() {
			t.Fatal("a should keep the Lease while it winds down")
		}
		time.Sleep(2 * time.Millisecond)
		if term := b.leading.Load(); term == nil || !term.TookOver {
			t.Fatal("b should have taken over")
		}
	})
}

func TestALeaderThatIsCutOffStopsBeforeAnotherStartsAndStandsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := fake.NewSimpleClientset()
		a := stand(t, server, "a", 0)
		b := stand(t, server, "b", 0)
		first := a.leading.Load()
		a.cutOff.Store(true)
		for i := 0; b.leading.Load() == nil; i++ {
			if i > 300 {
				t.Fatal("b never took over")
			}
			time.Sleep(100 * time.Millisecond)
		}
		if a.leading.Load() != nil || time.Since(first.Deadline()) < 4*time.Second {
			t.Fatalf("a's term ended only %s before b's began", time.Since(first.Deadline()))
		}
		a.cutOff.Store(false)
		b.stop()
		time.Sleep(10 * time.Second)
		if second := a.leading.Load(); second == nil || !second.Held() || first.Held() {
			t.Fatal("a should lead in a new term, and its old one stay ended")
		}
	})
}

func TestElectEndsWithALeaderThatIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, done := fake.NewSimpleClientset().CoordinationV1(), errors.New("done")
		if err := electAlone(t.Context(), client, usualElection("a"), func(context.Context, *Term) error { return done }); !errors.Is(err, done) {
			t.Fatalf("Elect returned %v", err)
		}
		lease, err := client.Leases("ns").Get(t.Context(), "reseat", metav1.GetOptions{})
		if err != nil || *lease.Spec.HolderIdentity != "" {
			t.Fatalf("the Lease was not released: %v, %v", lease, err)
		}
	})
}

func TestAnUnsafePaceIsRefused(t *testing.T) {
	for name, pace := range map[string][3]time.Duration{
		"no retry period":               {15 * time.Second, 10 * time.Second, 0},
		"renewal outlasts the Lease":    {10 * time.Second, 10 * time.Second, time.Second},
		"retries too slow to renew":     {15 * time.Second, 2 * time.Second, 2 * time.Second},
		"a Lease that rounds to little": {1900 * time.Millisecond, time.Second, 100 * time.Millisecond},
	} {
		options := ElectionOptions{LeaseDuration: pace[0], RenewDeadline: pace[1], RetryPeriod: pace[2]}
		if options.Validate() == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

// electAlone runs an election with no controller.
func electAlone(ctx context.Context, client coordinationclient.LeasesGetter, options ElectionOptions, lead func(context.Context, *Term) error) error {
	return elect(ctx, client, options, lead, new(atomic.Pointer[candidacy]))
}
