package controller

import (
	"context"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/move"
)

// pauseWatch is the watch that tells of reseat pause and reseat resume.
type pauseWatch struct {
	parent context.Context
	stop   context.CancelFunc
	// readable says that it has reported before, so it can be waited for.
	readable bool
	// awaited says that evictions wait for its next report.
	awaited bool
}

// watchPause starts the watch, or starts it afresh.
func (c *Controller) watchPause() {
	w := &c.pauseWatch
	if w.stop != nil {
		w.stop()
	}
	ctx, stop := context.WithCancel(w.parent)
	w.stop = stop
	go c.options.Store.WatchPause(ctx, func(pause state.Pause) {
		c.do(func() {
			if ctx.Err() == nil {
				c.heardPause(pause)
			}
		})
	})
}

// rereadPause keeps evictions held after an outage until the pause has been read
// again: it may have been set meanwhile, and its watch may be the last to return.
func (c *Controller) rereadPause() {
	c.planner.SetWatching(false)
	c.pauseWatch.awaited = true
	c.watchPause()
}

func (c *Controller) heardPause(pause state.Pause) {
	c.setPause(pause)
	if c.pauseWatch.awaited && c.watching {
		c.planner.SetWatching(true)
		c.lookAtEverything(move.WatchesBack)
	}
	c.pauseWatch.readable, c.pauseWatch.awaited = true, false
}

func (c *Controller) setPause(pause state.Pause) {
	last := c.pause
	c.pause = &pause
	c.planner.SetPaused(pause.Paused)
	c.published.stale = true
	switch {
	case pause.Paused && (last == nil || !last.Paused):
		c.log.Info("Paused, so nothing will be evicted until: reseat resume", "by", pause.By, "reason", pause.Reason)
	case !pause.Paused && last != nil && (last.Paused || !last.ResumedAt.Equal(pause.ResumedAt)):
		c.log.Info("Resumed", "by", pause.By)
		c.tracker.Resume()
		c.lookAtEverything(move.Resumed)
	}
}
