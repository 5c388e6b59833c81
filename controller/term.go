package controller

import (
	"sync/atomic"
	"time"
)

// Term is one unbroken hold of the Lease. A nil Term is that of a process that
// runs without an election: it is always held.
type Term struct {
	// TookOver says that a leader came before, and may just have spent the throttle.
	TookOver bool

	deadline atomic.Pointer[time.Time]
	lapsed   atomic.Bool
	deposed  chan struct{}
}

// Held reports whether the Lease is certainly still ours. Ask just before each
// write: a process that was frozen may run for a moment before its term's context
// ends. Once false, it stays false.
func (t *Term) Held() bool {
	if t == nil {
		return true
	}
	// The monotonic clock stands still while the machine is suspended, so ask both.
	if now, deadline := time.Now(), t.Deadline(); !now.Before(deadline) || !now.Round(0).Before(deadline) {
		t.depose()
	}
	return !t.lapsed.Load()
}

// Deadline is when the term ends unless it is renewed. It is zero for a nil Term.
func (t *Term) Deadline() time.Time {
	if t == nil {
		return time.Time{}
	}
	return *t.deadline.Load()
}

func (t *Term) depose() {
	if t.lapsed.CompareAndSwap(false, true) {
		close(t.deposed)
	}
}
