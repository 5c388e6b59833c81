package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/tracker"
)

// undoTime is all that undoing may add to a shutdown. The next leader does the rest.
const undoTime = 5 * time.Second

// Writer makes and undoes temporary writes. It returns nil, or what refused one.
type Writer interface {
	Write(context.Context, *move.Write) *move.Hold
}

var writeMessages = map[move.Action]string{
	move.Release: "Released pod, so that its replacement starts first",
	move.PutBack: "Put pod back",
	move.Steer:   "Tainted node, to steer replacements away from it",
	move.Unsteer: "Lifted the steering taint",
	move.SetPin:  "Set a pin",
	move.Unpin:   "Ended a pin",
}

// advance makes the calls that surges, steered moves and pinned ones are ready for.
func (c *Controller) advance(progress *tracker.Progress) {
	for _, w := range progress.Writes {
		leader := c.leadership
		leader.calls.Go(func() {
			// The call outlives the leadership for a while, because one that was cut short could land after its own undo.
			ctx, cancel := context.WithCancel(context.WithoutCancel(leader.ctx))
			defer cancel()
			defer context.AfterFunc(leader.ctx, func() { time.AfterFunc(undoTime, cancel) })()
			c.write(ctx, leader.term, w, c.wrote)
		})
	}
	c.leadership.due = append(c.leadership.due, progress.Due...)
	c.report.say(progress.Notes...)
}

// write runs beside the loop, and then has the loop take the answer.
func (c *Controller) write(ctx context.Context, term *Term, w *move.Write, answered func(*move.Write, *move.Hold)) {
	sent := time.Now()
	refusal := move.Holdf(move.WatchesBroken, move.OnCalm, "this process is no longer the leader")
	if term.Held() {
		writer := c.options.Writer
		if w.Pin != nil {
			writer = c.options.Pinner
		}
		refusal = writer.Write(ctx, w)
		c.report.Wrote(w, sent, time.Now(), refusal)
	}
	c.do(func() { answered(w, refusal) })
}

func (c *Controller) wrote(w *move.Write, refusal *move.Hold) {
	c.logWrite(w, refusal)
	if w.Action == move.SetPin && refusal != nil {
		c.doubtWebhook()
	}
	c.changedState()
	c.wake(move.OnMoves)
	for _, m := range c.tracker.Wrote(w, refusal, time.Now()) {
		c.retry(m)
	}
}

func (c *Controller) logWrite(w *move.Write, refusal *move.Hold) {
	var fields []any
	log := c.report.log
	switch {
	case w.Action == move.Release:
		fields = moveFields(w.Move)
	case w.Pin != nil && w.Pin.RoomOnly:
		fields, log = []any{"pod", klog.KRef(w.Pin.Namespace, w.Pin.Name), "node", w.Pin.Node}, log.V(1)
	case w.Pin != nil: // the move's own line says that it is pinned
		fields, log = []any{"pod", klog.KRef(w.Move.Pod.Namespace, w.Move.Pod.Name), "node", w.Pin.Node}, log.V(1)
	case w.Pod != nil:
		fields = []any{"pod", klog.KRef(w.Pod.Namespace, w.Pod.Name)}
	default:
		fields = []any{"node", w.Node}
	}
	switch {
	case refusal == nil:
		log.Info(writeMessages[w.Action], fields...)
	case w.Action.Undoes(): // the others become holds, which are logged as such
		c.report.log.Info("Warning: a temporary write is not undone yet", append(fields, "detail", refusal.Detail, "fix", refusal.Fix)...)
	}
}

// undoWrites leaves no pod released, no node tainted and no pin set when this process stops leading.
func (c *Controller) undoWrites(ctx context.Context, term *Term) {
	var writes []*move.Write
	c.do(func() { writes = c.tracker.Abandon(time.Now()) })
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTime)
	defer cancel()
	var calls sync.WaitGroup
	for _, w := range writes {
		calls.Go(func() { c.write(ctx, term, w, c.logWrite) })
	}
	calls.Wait()
}
