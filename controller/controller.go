// Package controller is reseat's loop. One goroutine owns the model, the planner
// and the throttle. Watchers and API calls run beside it, and send it messages.
package controller

import (
	"context"
	"fmt"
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

const (
	// updatesPerStep keeps a flood of updates from starving decisions.
	updatesPerStep = 1000
	// stuckAfter is far longer than any one step takes.
	stuckAfter = time.Minute
)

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
	// Sampler is needed only by a policy that reads measured usage.
	Sampler  Sampler
	Recorder *telemetry.Recorder
}

// Controller watches, decides and evicts.
type Controller struct {
	options  Options
	recorder *telemetry.Recorder
	calls    chan func()
	visits   visits
	// synced and stopped are closed when the model is first whole, and when Run returns.
	synced, stopped chan struct{}
	// busySince is when the loop began its current step, or nil while it waits.
	busySince atomic.Pointer[time.Time]
	// beforeStep lets a simulation decide when the loop goes on. It does nothing otherwise.
	beforeStep func()

	// All the rest belongs to the loop.
	log      klog.Logger
	cluster  *cluster.Cluster
	planner  *planner.Planner
	tracker  *tracker.Tracker
	queue    *triggers.Queue
	settling *triggers.Settling
	waiting  *triggers.Waiting
	holds    holds
	sampling sampling

	watching bool
	// reign is nil on a standby.
	reign      *reign
	pause      *state.Pause
	pauseWatch pauseWatch
	// turn is the key that was last let out of the line.
	turn       move.Key
	recent     []move.Record
	rehearsed  []move.Record
	summary    Summary
	said       map[string]bool
	namespaces namespaces
	published  publication
	// rejected is what is wrong with the last edit of the policy, or "".
	rejected string
}

// New returns a Controller that does nothing until Run, and evicts nothing
// outside Lead.
func New(options Options) *Controller {
	c := &Controller{
		options: options, recorder: options.Recorder, calls: make(chan func()), visits: newVisits(),
		synced: make(chan struct{}), stopped: make(chan struct{}),
		cluster: cluster.New(), settling: triggers.NewSettling(options.SettleTime), waiting: triggers.NewWaiting(),
		holds: newHolds(), said: map[string]bool{}, beforeStep: func() {},
	}
	c.planner = planner.New(c.cluster, options.Policy, options.Config,
		func(node *cluster.NodeState) string { return c.settling.Awaits(c.cluster, node) })
	c.tracker = c.planner.Tracker()
	c.planner.SetWatching(false)
	c.recorder.NotifyFailures(options.Policy.FailureEvents)
	return c
}

// Run is the loop. It keeps the model in step with the updates until ctx ends.
func (c *Controller) Run(ctx context.Context, updates <-chan watchers.Update) {
	defer close(c.stopped)
	c.log = klog.FromContext(ctx)
	c.queue = triggers.NewQueue()
	defer c.queue.ShutDown()
	c.pauseWatch.parent = ctx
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
		case event = <-c.calls:
		case <-c.queue.Ready():
		case <-alarm.C:
		}
		c.beforeStep()
		now := time.Now()
		c.busySince.Store(&now)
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
		c.busySince.Store(nil)
	}
}

// step does whatever is due, and returns when the next thing will be, or zero.
func (c *Controller) step() time.Time {
	var next time.Time
	if c.watching {
		next = c.settle(time.Now())
	}
	if c.watching && c.reign != nil {
		next = move.Earliest(next, c.review(time.Now()))
		next = move.Earliest(next, c.tickInterval(time.Now()))
		next = move.Earliest(next, c.decide())
		next = move.Earliest(next, c.finishOnce(time.Now()))
	}
	c.save()
	return move.Earliest(next, c.publish(time.Now()))
}

// do runs f on the loop and waits for it. It reports false if the loop has stopped.
func (c *Controller) do(f func()) bool {
	done := make(chan struct{})
	select {
	case c.calls <- func() { defer close(done); f() }:
		<-done
		return true
	case <-c.stopped:
		return false
	}
}

// Ready reports whether the model has synced.
func (c *Controller) Ready() bool {
	select {
	case <-c.synced:
		return true
	default:
		return false
	}
}

// Live fails if the loop is stuck. An API server that is away doesn't stick it.
func (c *Controller) Live() error {
	if since := c.busySince.Load(); since != nil && time.Since(*since) > stuckAfter {
		return fmt.Errorf("the loop has been in one step for %s", time.Since(*since).Round(time.Second))
	}
	return nil
}

// say logs a message the first time that it comes up.
func (c *Controller) say(message string) {
	if !c.said[message] {
		c.said[message] = true
		c.log.Info(message)
	}
}
