package controller

import (
	"context"
	"errors"
	"time"
)

const (
	// After a read the loop is left alone for readRest times as long as the read
	// took, so browsers get a twentieth of its time however many there are.
	readRest = 19
	// minReadGap covers the step that follows each read.
	minReadGap = 20 * time.Millisecond
)

var errStopped = errors.New("reseat is stopping")

// readers rations the loop's time among the requests of the status page.
type readers struct {
	// next holds the time at which the next read may begin. Whoever takes it out
	// has the turn.
	next chan time.Time
}

func newReaders() readers {
	v := readers{next: make(chan time.Time, 1)}
	v.next <- time.Time{}
	return v
}

// read runs look on the loop, when the loop can spare the time.
func (c *Controller) read(ctx context.Context, look func(now time.Time)) error {
	var next time.Time
	select {
	case next = <-c.loop.readers.next:
		defer func() { c.loop.readers.next <- next }()
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-time.After(time.Until(next)):
	case <-ctx.Done():
		return ctx.Err()
	}
	if !c.do(func() {
		start := time.Now()
		look(start)
		next = time.Now().Add(max(minReadGap, readRest*time.Since(start)))
	}) {
		return errStopped
	}
	return nil
}
