package controller

import (
	"fmt"
	"sync/atomic"
	"time"
)

// stuckAfter is far longer than any one step takes.
const stuckAfter = time.Minute

// loop is how other goroutines reach the one that runs Run.
type loop struct {
	calls   chan func()
	readers readers
	// synced is closed when the model is first complete, and stopped when Run returns.
	synced, stopped chan struct{}
	// busySince is when the loop began its current step, or nil while it waits.
	busySince atomic.Pointer[time.Time]

	// beforeStep lets a simulation decide when the loop goes on. It does nothing otherwise.
	beforeStep func()
	// retired says that the loop decides nothing more, because a new Controller is about to replace this one.
	retired bool
}

func newLoop() loop {
	return loop{calls: make(chan func()), readers: newReaders(), synced: make(chan struct{}), stopped: make(chan struct{}), beforeStep: func() {}}
}

// do runs f on the loop and waits for it. It reports false if the loop has stopped.
func (c *Controller) do(f func()) bool {
	done := make(chan struct{})
	select {
	case c.loop.calls <- func() { defer close(done); f() }:
		<-done
		return true
	case <-c.loop.stopped:
		return false
	}
}

// Ready reports whether the model has synced.
func (c *Controller) Ready() bool {
	select {
	case <-c.loop.synced:
		return true
	default:
		return false
	}
}

// Live fails if the loop is stuck. The loop never waits for the API server, so an outage doesn't fail it.
func (c *Controller) Live() error {
	if since := c.loop.busySince.Load(); since != nil && time.Since(*since) > stuckAfter {
		return fmt.Errorf("the loop has been in one step for %s", time.Since(*since).Round(time.Second))
	}
	return nil
}
