package controller

import (
	"testing"
	"time"
)

func TestOnlyAStuckLoopIsNotLive(t *testing.T) {
	simulate(t, 1, func(w *world) {
		p := w.run()
		w.pass(time.Hour)
		if err := p.Live(); err != nil {
			t.Errorf("an idle loop: %v", err)
		}
		go p.do(func() { time.Sleep(2 * stuckAfter) })
		time.Sleep(stuckAfter + time.Second)
		if p.Live() == nil {
			t.Error("a stuck loop passes for live")
		}
		time.Sleep(stuckAfter)
		if err := p.Live(); err != nil {
			t.Errorf("a loop that came unstuck: %v", err)
		}
	})
}
