package controller

import (
	"context"
	"errors"
	"time"
)

const (
	// After a visit the loop is left alone for visitRest times as long as the visit
	// took, so browsers get a twentieth of its time however many there are.
	visitRest = 19
	// minVisitGap covers the step that follows each visit.
	minVisitGap = 20 * time.Millisecond
)

var errStopped = errors.New("reseat is stopping")

// visits rations the loop's time among those who only want to look.
type visits struct {
	// next holds the time at which the next visit may begin. Whoever takes it out
	// has the turn.
	next chan time.Time
}

func newVisits() visits {
	v := visits{next: make(chan time.Time, 1)}
	v.next <- time.Time{}
	return v
}

// visit runs look on the loop, when the loop can spare the time.
func (c *Controller) visit(ctx context.Context, look func(now time.Time)) error {
	var next time.Time
	select {
	case next = <-c.visits.next:
		defer func() { c.visits.next <- next }()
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
		next = time.Now().Add(max(minVisitGap, visitRest*time.Since(start)))
	}) {
		return errStopped
	}
	return nil
}
