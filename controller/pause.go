package controller

import (
	"context"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/move"
)

// pauseWatch follows reseat pause and reseat resume.
type pauseWatch struct {
	phase pausePhase
	// last is the pause as it was last read, or nil.
	last   *state.Pause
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
	c.planner.DoubtPause()
	c.watchPause()
}

func (c *Controller) pauseReported(pause state.Pause) {
	c.setPause(pause)
	if c.pause.phase == pauseAwaited && c.cache == cacheCurrent {
		c.queueFullPass(move.WatchesBack)
	}
	c.pause.phase = pauseWatched
}

func (c *Controller) setPause(pause state.Pause) {
	last := c.pause.last
	c.pause.last = &pause
	c.planner.SetPaused(pause.Paused)
	c.report.gaugesStale = true
	switch {
	case pause.Paused && (last == nil || !last.Paused):
		c.report.log.Info("Paused, so nothing will be evicted until: reseat resume", "by", pause.By, "reason", pause.Reason)
	case !pause.Paused && last != nil && (last.Paused || !last.ResumedAt.Equal(pause.ResumedAt)):
		c.report.log.Info("Resumed", "by", pause.By)
		c.tracker.Resume()
		c.queueFullPass(move.Resumed)
	}
}
