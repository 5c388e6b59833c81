// Package controller is reseat's loop. One goroutine owns the model, the queue, the
// planner and the tracker. Watchers and API calls run beside it, and send it messages.
package controller

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"reseat.dev/reseat/controller/evictor"
	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/internal/telemetry"
	"reseat.dev/reseat/internal/tracker"
	"reseat.dev/reseat/triggers"
	"reseat.dev/reseat/watchers"
)

// updatesPerStep keeps a flood of updates from starving decisions.
const updatesPerStep = 1000

// Evictor makes a move's API call.
type Evictor interface {
	Evict(context.Context, *move.Move) evictor.Answer
}

// Store keeps what must outlive the process. It is a *state.Store.
type Store interface {
	Load(context.Context) (state.State, error)
	Save(state.State)
	Keep(ctx context.Context, leads func() bool)
	WatchPause(context.Context, func(state.Pause))
}

// Options configure a Controller.
type Options struct {
	planner.Config
	Policy     *policy.Policy
	SettleTime time.Duration
	// Published is the part of the state that tells commands how this process runs.
	Published state.State

	Evictor Evictor
	Writer  Writer
	Store   Store
	// Pinner is nil unless pins are to be set.
	Pinner pinner
	// Sampler is needed only by a policy that reads measured usage.
	Sampler  Sampler
	Recorder *telemetry.Recorder
}

// Controller watches, decides and evicts.
type Controller struct {
	options Options
	loop    loop
	// candidacy is written by the election. It is nil while nothing keeps this process from the Lease.
	candidacy atomic.Pointer[candidacy]

	// Only the loop's goroutine touches the rest.
	cluster  *cluster.Cluster
	cache    cacheState
	settling *triggers.Settling
	queue    *triggers.Queue
	planner  *planner.Planner
	tracker  *tracker.Tracker
	// leadership is nil on a standby.
	leadership *leadership
	pause      pauseWatch
	sampling   sampling
	holds      holds
	report     report
}

// New returns a Controller that does nothing until Run, and evicts nothing
// outside Lead.
func New(options Options) *Controller {
	c := &Controller{
		options: options, loop: newLoop(), cluster: cluster.New(), settling: triggers.NewSettling(options.SettleTime),
		holds: newHolds(), report: report{Recorder: options.Recorder, said: map[string]bool{}},
	}
	c.planner = planner.New(c.cluster, options.Policy, options.Config,
		func(node *cluster.NodeState) string { return c.settling.Awaits(c.cluster, node) })
	c.tracker = c.planner.Tracker()
	c.planner.SetWatching(false)
	c.report.NotifyFailures(options.Policy.FailureEvents)
	return c
}

// Run is the loop. It keeps the model in step with the updates until ctx ends.
func (c *Controller) Run(ctx context.Context, updates <-chan watchers.Update) {
	defer close(c.loop.stopped)
	c.report.log = klog.FromContext(ctx)
	c.queue = triggers.NewQueue()
	defer c.queue.ShutDown()
	c.pause.parent = ctx
	c.watchPause()
	c.resample()
	defer c.stopSampling()

	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		var event func()
		select {
		case <-ctx.Done():
			return
		case update := <-updates:
			event = func() { c.apply(update) }
		case event = <-c.loop.calls:
		case <-c.queue.Ready():
		case <-alarm.C:
		}
		c.loop.beforeStep()
		c.loop.busySince.Store(new(time.Now()))
		if event != nil {
			event()
		}
		for i := 0; i < updatesPerStep && len(updates) > 0; i++ {
			c.apply(<-updates)
		}
		if next := c.step(); next.IsZero() {
			alarm.Stop()
		} else {
			alarm.Reset(time.Until(next))
		}
		c.loop.busySince.Store(nil)
	}
}

// step does whatever is due, and returns when the next thing will be, or zero.
func (c *Controller) step() time.Time {
	var next time.Time
	if c.cache == cacheCurrent {
		next = c.settle(time.Now())
	}
	leads := c.leadership != nil && !c.loop.retired
	if leads {
		next = move.Earliest(next, c.review(time.Now()))
		next = move.Earliest(next, c.reviewPins(time.Now()))
	}
	if leads && c.cache == cacheCurrent {
		next = move.Earliest(next, c.tickInterval(time.Now()))
		next = move.Earliest(next, c.decide())
		next = move.Earliest(next, c.finishOnce(time.Now()))
		next = move.Earliest(next, c.advise(time.Now()))
	}
	next = move.Earliest(next, c.save(time.Now()))
	return move.Earliest(next, c.publish(time.Now()))
}
