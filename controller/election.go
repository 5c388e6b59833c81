package controller

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/internal/kube"
)

const releaseTimeout = time.Second

// ElectionOptions name the Lease and set its pace.
type ElectionOptions struct {
	Namespace, Name string
	// Identity must differ between processes.
	Identity                                  string
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
}

// Validate rejects a pace at which two processes could lead at once, or none for long.
func (o *ElectionOptions) Validate() error {
	switch {
	case o.RetryPeriod <= 0:
		return fmt.Errorf("the retry period (%s) must be positive", o.RetryPeriod)
	case o.LeaseDuration <= o.RenewDeadline:
		return fmt.Errorf("the lease duration (%s) must be longer than the renew deadline (%s)", o.LeaseDuration, o.RenewDeadline)
	case float64(o.certainty()) <= leaderelection.JitterFactor*float64(o.RetryPeriod):
		return fmt.Errorf("the renew deadline (%s), and the lease duration (%s) less a second, must be over %v times the retry period (%s)",
			o.RenewDeadline, o.LeaseDuration, leaderelection.JitterFactor, o.RetryPeriod)
	}
	return nil
}

// certainty is how long after a renewal nobody else can hold the Lease. It allows a second for rounding, because
// other replicas read the Lease's times in whole seconds.
func (o *ElectionOptions) certainty() time.Duration {
	return min(o.RenewDeadline, o.LeaseDuration.Truncate(time.Second)-time.Second)
}

// Elect calls Lead each time this process wins the Lease, until ctx ends or Lead returns of its own accord.
// The client should be one of its own, so that no other request can delay a renewal.
func (c *Controller) Elect(ctx context.Context, client coordinationclient.LeasesGetter, options ElectionOptions) error {
	return elect(ctx, client, options, c.Lead, &c.candidacy)
}

// candidacy is what keeps a process from the Lease: another holder, or a fault.
type candidacy struct {
	holder string
	// renewedAt is the holder's last renewal, and renewed says that this process has seen it make one.
	renewedAt time.Time
	renewed   bool
	fault     error
}

// elect ends lead's context with ctx or with the term. It renews the Lease until lead has returned, and only then releases it.
func elect(ctx context.Context, client coordinationclient.LeasesGetter, options ElectionOptions, lead func(context.Context, *Term) error, seen *atomic.Pointer[candidacy]) error {
	if err := options.Validate(); err != nil {
		return err
	}
	e := &election{options: options, leases: client.Leases(options.Namespace), won: make(chan *Term, 1), seen: seen}
	e.logger = klog.FromContext(ctx).WithValues("lease", klog.KRef(options.Namespace, options.Name))
	e.Interface = &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: options.Namespace, Name: options.Name}, Client: client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: options.Identity},
		Labels:     map[string]string{"app.kubernetes.io/name": "reseat"},
	}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: e, LeaseDuration: options.LeaseDuration, RenewDeadline: options.RenewDeadline, RetryPeriod: options.RetryPeriod,
		// The lock itself starts and ends terms: these callbacks come too late.
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return fmt.Errorf("setting up leader election: %w", err)
	}
	defer e.release(ctx)
	for ctx.Err() == nil {
		if finished, err := e.campaign(ctx, elector, lead); finished {
			return err
		}
	}
	return nil
}

// election wraps client-go's lock, so that each write of the Lease that succeeds starts or extends a term.
type election struct {
	resourcelock.Interface
	options ElectionOptions
	leases  coordinationclient.LeaseInterface
	logger  klog.Logger
	won     chan *Term
	seen    *atomic.Pointer[candidacy]

	// Only the elector's goroutine touches these while it runs.
	term    *Term
	holder  string
	failing bool
}

// campaign waits for one term and serves it. It gives up early when the Lease
// falls vacant, because a new campaign tries at once.
func (e *election) campaign(ctx context.Context, elector *leaderelection.LeaderElector, lead func(context.Context, *Term) error) (finished bool, err error) {
	var running sync.WaitGroup
	defer running.Wait()
	electing, stop := context.WithCancel(klog.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	defer stop()
	standing, stopStanding := context.WithCancel(ctx)
	defer stopStanding()

	running.Go(func() {
		// Run returns when renewals fail, and a term is not over until it lapses.
		for electing.Err() == nil {
			elector.Run(electing)
		}
	})
	running.Go(func() {
		e.awaitVacancy(standing)
		stopStanding()
	})
	select {
	case <-standing.Done():
		return false, nil
	case term := <-e.won:
		stopStanding()
		return e.serve(ctx, term, lead)
	}
}

func (e *election) serve(ctx context.Context, term *Term, lead func(context.Context, *Term) error) (finished bool, err error) {
	e.logger.Info("Leading", "identity", e.options.Identity)
	leading, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for term.Held() && leading.Err() == nil {
			select {
			case <-leading.Done():
			case <-term.deposed:
			case <-time.After(time.Until(term.Deadline())):
			}
		}
	}()
	err = lead(leading, term)
	if ctx.Err() == nil && !term.Held() {
		e.logger.Info("Lost the Lease: evicting nothing until it is won again")
		return false, nil
	}
	return true, err
}

// awaitVacancy returns when the Lease is released, or ctx ends. Polling
// alone would take over two retry periods to notice.
func (e *election) awaitVacancy(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// A Lease that is vacant from the start is the elector's to take, so only a release counts.
	wasHeld := false
	changed := func(lease *coordinationv1.Lease) {
		held := lease != nil && ptr.Deref(lease.Spec.HolderIdentity, "") != ""
		if wasHeld && !held {
			stop()
		}
		wasHeld = held
	}
	lease := kube.Object[coordinationv1.Lease]{Name: e.options.Name, Read: e.readLease, Watch: e.leases.Watch}
	lease.Follow(ctx, e.options.RetryPeriod, changed, func(err error) {
		e.logger.V(4).Info("Can't watch the Lease, so a takeover waits for the next poll", "err", err)
	})
}

// readLease uses get, because reseat has no right to list Leases in its namespace. That gives
// no version that a watch is sure to accept, so the watch starts from the latest state.
func (e *election) readLease(ctx context.Context) (lease *coordinationv1.Lease, resourceVersion string, err error) {
	lease, err = e.leases.Get(ctx, e.options.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, "", nil
	}
	return lease, "", err
}

// Get implements resourcelock.Interface.
func (e *election) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, e.options.certainty()/2)
	defer cancel()
	record, raw, err := e.Interface.Get(ctx)
	if err != nil {
		if !apierrors.IsNotFound(err) {
			e.report(err)
		}
		return nil, nil, err
	}
	if holder := record.HolderIdentity; holder != e.holder {
		e.holder = holder
		if holder != e.options.Identity && e.term != nil {
			e.term.depose()
		}
		if holder != e.options.Identity && holder != "" {
			e.logger.Info("Standing by", "leader", holder)
		}
	}
	if e.holder != e.options.Identity && e.holder != "" {
		last := e.seen.Load()
		renewed := last != nil && last.holder == e.holder && (last.renewed || !last.renewedAt.Equal(record.RenewTime.Time))
		e.seen.Store(&candidacy{holder: e.holder, renewedAt: record.RenewTime.Time, renewed: renewed})
	}
	return record, raw, nil
}

// Create implements resourcelock.Interface.
func (e *election) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.write(ctx, false, func(ctx context.Context) error { return e.Interface.Create(ctx, record) })
}

// Update implements resourcelock.Interface.
func (e *election) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.write(ctx, true, func(ctx context.Context) error { return e.Interface.Update(ctx, record) })
}

func (e *election) write(ctx context.Context, existed bool, send func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, e.options.certainty()/2)
	defer cancel()
	// The term is counted from before the request, because the answer may come late.
	deadline := time.Now().Add(e.options.certainty())
	if err := send(ctx); err != nil {
		e.report(err)
		return err
	}
	e.holder, e.failing = e.options.Identity, false
	e.seen.Store(nil)
	if e.term != nil && e.term.Held() {
		e.term.deadline.Store(&deadline)
		return nil
	}
	e.term = &Term{TookOver: existed || e.term != nil, deposed: make(chan struct{})}
	e.term.deadline.Store(&deadline)
	select {
	case <-e.won: // a term that lapsed before it was served
	default:
	}
	e.won <- e.term
	return nil
}

// report logs the first of a run of failures. Losing a race is not one.
func (e *election) report(err error) {
	if e.failing || errors.Is(err, context.Canceled) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return
	}
	e.failing = true
	e.seen.Store(&candidacy{fault: err})
	logger := e.logger
	if apierrors.IsForbidden(err) {
		logger = logger.WithValues("fix", "grant get, create and update on leases in that namespace")
	}
	logger.Error(err, "Can't take or renew the Lease, and will keep trying")
}

// release lets a standby take over at once.
func (e *election) release(ctx context.Context) {
	if e.term == nil {
		return
	}
	e.term.depose()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	record, _, err := e.Interface.Get(ctx)
	if err == nil && record.HolderIdentity == e.options.Identity {
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		err = e.Interface.Update(ctx, *record)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		e.logger.Error(err, "Can't release the Lease, so a standby must wait for it to expire")
	}
}
