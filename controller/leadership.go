package controller

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/move"
)

// leadership is a stretch of time in which this process may evict.
type leadership struct {
	ctx  context.Context
	term *Term
	// calls are the API calls under way.
	calls sync.WaitGroup
	// finish ends the leadership, when --once has nothing left to do.
	finish context.CancelFunc

	// lastPass is when the last periodic full pass was queued, and lastOutcome when the last move ended.
	lastPass, lastOutcome time.Time
	// stateless says that reseat may not keep a state, so the next process will know nothing of this one's moves.
	stateless bool
	// breakerWasOpen is the breaker's state as it was last logged.
	breakerWasOpen bool
	pins           pinState
	// pinRefused asks for the webhook to be probed.
	pinRefused chan struct{}
	// due are the moves whose eviction is to be sent with the next save.
	due []*move.Move
	// awaitingWrite are those that have been saved, and are sent once the store has written that.
	awaitingWrite []*move.Move
	// lastSend is when evictions were last sent.
	lastSend time.Time
	// unsaved says that the state has changed since lastSave, when it was handed to the store.
	unsaved  bool
	lastSave time.Time
}

// Lead makes moves until ctx ends or, with Once, until no more can be made. It
// begins when the model has synced. Run must outlive it.
func (c *Controller) Lead(ctx context.Context, term *Term) error {
	select {
	case <-c.loop.synced:
	case <-ctx.Done():
		return nil
	}
	if c.options.Once {
		c.awaitSlowClocks(ctx)
	}
	var webhookFault error
	if c.pins() {
		webhookFault = c.awaitWebhook(ctx)
	}
	saved, warning := c.options.Store.Load(ctx)
	if ctx.Err() != nil {
		return nil
	}
	// Without the state, or after another leader, nothing says how many evictions were just made.
	throttleUnknown := term != nil && term.TookOver || errors.Is(warning, state.ErrCorrupt) || errors.Is(warning, state.ErrNewer)
	switch {
	case errors.Is(warning, state.ErrMissing):
		klog.FromContext(ctx).Info("Starting with no saved state", "detail", warning)
	case warning != nil:
		klog.FromContext(ctx).Info("Starting without the saved state, so earlier back-offs are forgotten", "detail", warning)
	}

	// The store goes on writing after ctx has ended, so that the last moves are saved too.
	keepCtx, stopKeeping := context.WithCancel(context.WithoutCancel(ctx))
	var keeping sync.WaitGroup
	keeping.Go(func() { c.options.Store.Keep(keepCtx, term.Held) })
	defer keeping.Wait()
	defer stopKeeping()

	r := &leadership{term: term, stateless: errors.Is(warning, state.ErrForbidden), pinRefused: make(chan struct{}, 1)}
	r.ctx, r.finish = context.WithCancel(ctx)
	defer r.finish()
	c.do(func() { c.startLeading(r, &saved, throttleUnknown) })
	if c.pins() {
		c.tendPins(r, webhookFault)
	}
	<-r.ctx.Done()
	c.do(c.stopLeading)
	r.calls.Wait()
	c.undoWrites(ctx, term)
	c.do(c.saveNow)
	return nil
}

func (c *Controller) startLeading(r *leadership, saved *state.State, throttleUnknown bool) {
	now := time.Now()
	c.leadership, r.lastPass = r, now
	if c.pause.last == nil {
		c.setPause(saved.Pause)
	}
	c.planner.Restore(planner.Memory{
		Backoffs: saved.Backoffs, InFlight: saved.InFlight, Recent: saved.Recent, ResumedAt: saved.ResumedAt, Checkpoint: saved.Checkpoint,
	}, now)
	if throttleUnknown {
		c.tracker.Limiter().Drain(now)
	} else if last := lastCall(saved); !last.IsZero() {
		// Otherwise a process that keeps crashing would make a full burst at each start.
		c.tracker.Limiter().Drain(move.Earliest(last, now))
	}
	c.changedState()
	c.surveyNamespaces()
	c.queueFullPass(move.Started)
}

func lastCall(saved *state.State) (last time.Time) {
	if saved.Checkpoint != nil {
		return saved.Checkpoint.Limits.LastCall
	}
	for _, record := range slices.Concat(saved.InFlight, saved.Recent) {
		if record.Started.After(last) {
			last = record.Started
		}
	}
	return last
}

func (c *Controller) stopLeading() {
	c.report.summary.InFlight, c.report.summary.Held = c.tracker.Limiter().InFlight(), c.holds.all()
	c.leadership = nil
	c.forgetHolds()
	c.report.gaugesStale = true
}

// changedState asks for the state to be saved at the end of this step.
func (c *Controller) changedState() {
	c.report.gaugesStale = true
	if c.leadership != nil {
		c.leadership.unsaved = true
	}
}

// saveEvery is the least time between two saves, unless an eviction can't wait. An optional move waits this long after
// the last eviction, because the state is written before each and a rebalance would have it written many times a second.
const saveEvery = 300 * time.Millisecond

// save hands a changed state to the store, and then sends the evictions that are due. It returns when to come back.
func (c *Controller) save(now time.Time) time.Time {
	leader := c.leadership
	if leader == nil || !leader.unsaved && len(leader.due) == 0 {
		return time.Time{}
	}
	next := leader.lastSave.Add(saveEvery)
	if len(leader.due) > 0 {
		next = leader.lastSend.Add(saveEvery)
	}
	if now.Before(next) && !slices.ContainsFunc(leader.due, cannotWait) {
		return next
	}
	leader.unsaved, leader.lastSave = false, now
	c.saveNow()
	if len(leader.due) > 0 {
		leader.lastSend = now
		c.sendEvictions()
	}
	return time.Time{}
}

func (c *Controller) saveNow() {
	if c.planner.DryRun() {
		return
	}
	now, next := time.Now(), c.options.Published
	next.Backoffs, next.Recent, next.InFlight = c.tracker.Limiter().Backoffs(now), c.tracker.Recent(), c.tracker.Records()
	next.Checkpoint, next.Requests = c.tracker.Checkpoint(c.pause.last.ResumedAt, now), c.heldRequests()
	if c.pause.last.Paused {
		next.PauseSeen = c.pause.last.PausedAt
	}
	c.options.Store.Save(next)
}
