package controller

import (
	"context"
	"errors"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/stability"
)

// pauseWatch follows reseat pause and reseat resume.
type pauseWatch struct {
	phase pausePhase
	// last is the pause as it was last read, or nil.
	last *state.Pause
	// fault is why it can't be read in the phase pauseLost.
	fault  error
	parent context.Context
	stop   context.CancelFunc
}

type pausePhase uint8

const (
	// pauseUnreported lasts until the watch first reports. If reseat may not read the state, that is for ever.
	pauseUnreported pausePhase = iota
	pauseWatched
	// pauseAwaited follows an outage. Nothing is evicted until the watch reports again.
	pauseAwaited
	// pauseLost is like pauseAwaited, after the watch has reported that it can't read the pause.
	pauseLost
)

// watchPause starts the watch, or starts it afresh.
func (c *Controller) watchPause() {
	w := &c.pause
	if w.stop != nil {
		w.stop()
	}
	ctx, stop := context.WithCancel(w.parent)
	w.stop = stop
	go c.options.Store.WatchPause(ctx, func(pause state.Pause) {
		c.do(func() {
			if ctx.Err() == nil {
				c.pauseReported(pause)
			}
		})
	})
}

// resumeAfterOutage has the pause read again before anything is evicted. Someone may
// have paused during the outage, and that watch may be the last to come back.
func (c *Controller) resumeAfterOutage() {
	if c.pause.phase == pauseUnreported {
		c.queueFullPass(move.WatchesBack)
		return
	}
	c.pause.phase = pauseAwaited
	c.planner.DoubtPause(stability.PauseUnknown)
	c.watchPause()
}

func (c *Controller) pauseReported(pause state.Pause) {
	if pause.Unreadable != nil {
		c.losePause(pause.Unreadable)
		return
	}
	if c.pause.fault != nil {
		c.report.log.Info("The state can be read again")
	}
	c.setPause(pause)
	if (c.pause.phase == pauseAwaited || c.pause.phase == pauseLost) && c.cache == cacheCurrent {
		c.queueFullPass(move.WatchesBack)
	}
	c.pause.phase, c.pause.fault = pauseWatched, nil
}

// losePause stops every eviction, because whoever runs reseat pause now would count on that.
// A process that could never read the state goes on: it said at its start that a pause has no effect.
func (c *Controller) losePause(fault error) {
	if c.pause.phase == pauseUnreported {
		return
	}
	c.pause.phase, c.pause.fault = pauseLost, fault
	c.report.log.Info("Warning: nothing will be evicted, because reseat can't read whether it is paused", "err", fault)
	if errors.Is(fault, state.ErrForbidden) {
		c.planner.DoubtPause(stability.PauseForbidden)
		c.wake(move.OnCalm) // the pods that wait for the API server are now held for another reason
	} else {
		c.planner.DoubtPause(stability.PauseUnknown)
	}
}

func (c *Controller) setPause(pause state.Pause) {
	last := c.pause.last
	c.pause.last = &pause
	c.planner.SetPaused(pause.Paused)
	c.changedState()
	switch {
	case pause.Paused && (last == nil || !last.Paused):
		c.report.log.Info("Paused, so nothing will be evicted until: reseat resume", "by", pause.By, "reason", pause.Reason)
	case !pause.Paused && last != nil && (last.Paused || !last.ResumedAt.Equal(pause.ResumedAt)):
		c.report.log.Info("Resumed", "by", pause.By)
		c.tracker.Resume()
		c.queueFullPass(move.Resumed)
	}
}
