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

// reign is a stretch of time in which this process may evict.
type reign struct {
	ctx  context.Context
	term *Term
	// calls are the API calls under way.
	calls sync.WaitGroup
	// finish ends the reign, when --once has nothing left to do.
	finish context.CancelFunc

	lastPass    time.Time
	lastOutcome time.Time
	tripped     bool
	unsaved     bool
}

// Lead makes moves until ctx ends or, with Once, until no more can be made. It
// begins when the model has synced. Run must outlive it.
func (c *Controller) Lead(ctx context.Context, term *Term) error {
	select {
	case <-c.synced:
	case <-ctx.Done():
		return nil
	}
	saved, warning := c.options.Store.Load(ctx)
	if ctx.Err() != nil {
		return nil
	}
	// Without the state, or after another leader, nothing says what was just spent.
	spent := term != nil && term.TookOver || errors.Is(warning, state.ErrCorrupt) || errors.Is(warning, state.ErrNewer)
	switch {
	case errors.Is(warning, state.ErrMissing):
		klog.FromContext(ctx).Info("Starting with no saved state", "detail", warning)
	case warning != nil:
		klog.FromContext(ctx).Info("Starting without the saved state, so earlier back-offs are forgotten", "detail", warning)
	}

	// The state is written for a little longer than moves are made, to get the last of them.
	keepCtx, stopKeeping := context.WithCancel(context.WithoutCancel(ctx))
	var keeping sync.WaitGroup
	keeping.Go(func() { c.options.Store.Keep(keepCtx, term.Held) })
	defer keeping.Wait()
	defer stopKeeping()

	r := &reign{term: term}
	r.ctx, r.finish = context.WithCancel(ctx)
	defer r.finish()
	c.do(func() { c.begin(r, &saved, spent) })
	<-r.ctx.Done()
	c.do(c.abdicate)
	r.calls.Wait()
	c.undoWrites(ctx, term)
	c.do(c.saveNow)
	return nil
}

func (c *Controller) begin(r *reign, saved *state.State, spent bool) {
	now := time.Now()
	c.reign, r.lastPass = r, now
	if c.pause == nil {
		c.setPause(saved.Pause)
	}
	c.recent = slices.Clone(saved.Recent)
	c.planner.Restore(planner.Memory{Backoffs: saved.Backoffs, InFlight: saved.InFlight, Recent: saved.Recent, ResumedAt: saved.ResumedAt}, now)
	if spent {
		c.tracker.Limiter().Drain(now)
	} else if last := lastStart(saved); !last.IsZero() {
		// Or a process that keeps crashing would make a full burst each time.
		c.tracker.Limiter().Drain(move.Earliest(last, now))
	}
	c.changedState()
	c.surveyNamespaces()
	c.lookAtEverything(move.Started)
}

func lastStart(saved *state.State) (last time.Time) {
	for _, record := range slices.Concat(saved.InFlight, saved.Recent) {
		if record.Started.After(last) {
			last = record.Started
		}
	}
	return last
}

func (c *Controller) abdicate() {
	c.summary.InFlight, c.summary.Held = c.tracker.Limiter().InFlight(), c.holds.all()
	c.reign = nil
	c.forgetHolds()
	c.published.stale = true
}

// changedState asks for the state to be saved at the end of this step.
func (c *Controller) changedState() {
	c.published.stale = true
	if c.reign != nil {
		c.reign.unsaved = true
	}
}

func (c *Controller) save() {
	if c.reign != nil && c.reign.unsaved {
		c.reign.unsaved = false
		c.saveNow()
	}
}

func (c *Controller) saveNow() {
	if c.planner.DryRun() {
		return
	}
	next := c.options.Published
	// recent is only ever appended to, so the store can share it.
	next.Backoffs, next.Recent, next.InFlight = c.tracker.Limiter().Backoffs(time.Now()), slices.Clip(c.recent), c.inFlight()
	next.Requests = c.heldRequests()
	c.options.Store.Save(next)
}

func (c *Controller) inFlight() []move.Record {
	var records []move.Record
	for _, m := range c.tracker.InFlight() {
		records = append(records, m.Record())
	}
	return records
}
