package controller

import (
	"cmp"
	"slices"
	"testing/synctest"
	"time"

	. "reseat.dev/reseat/internal/cluster/clustertest"
)

// stage orders what is due at one instant.
type stage uint8

const (
	loopTurn stage = iota
	watchDelivery
	apiCall
	clusterEvent
	testTurn
)

// appointment is something that the world will do, with its lock held.
type appointment struct {
	at    time.Time
	stage stage
	// name orders the appointments that several goroutines make at once. The others keep their order.
	name string
	do   func()
}

func (a *appointment) compare(b *appointment) int {
	return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.stage, b.stage), cmp.Compare(a.name, b.name))
}

// book needs the world's lock.
func (w *world) book(a *appointment) {
	i, _ := slices.BinarySearchFunc(w.agenda, a, func(booked, a *appointment) int { return cmp.Or(booked.compare(a), -1) })
	w.agenda = slices.Insert(w.agenda, i, a)
	select {
	case w.booked <- struct{}{}:
	default:
	}
}

// drive keeps one appointment at a time, and only while every other goroutine is
// blocked. That leaves Go's scheduler no choice to make, so a run repeats exactly.
func (w *world) drive(over <-chan struct{}) {
	for {
		synctest.Wait()
		var next <-chan time.Time
		w.mu.Lock()
		if len(w.agenda) > 0 {
			first := w.agenda[0]
			if !first.at.After(time.Now()) {
				w.agenda = w.agenda[1:]
				first.do()
				w.countStep(first.stage)
				w.mu.Unlock()
				continue
			}
			next = time.After(time.Until(first.at))
		}
		w.mu.Unlock()
		select {
		case <-next:
		case <-w.booked:
		case <-over:
			return
		}
	}
}

func (w *world) countStep(stage stage) {
	if stage != apiCall && stage != watchDelivery {
		return
	}
	if w.steps++; w.steps == w.awaitedStep {
		close(w.atStep)
	}
}

// passSteps returns right after that many more API calls and watch deliveries, before anything has reacted to the last.
func (w *world) passSteps(steps int) {
	reached := make(chan struct{})
	w.change(func() { w.awaitedStep, w.atStep = w.steps+steps, reached })
	<-reached
}

// await blocks until the world has kept an appointment.
func (w *world) await(d time.Duration, stage stage, name string, do func()) {
	done := make(chan struct{})
	w.mu.Lock()
	w.book(&appointment{time.Now().Add(d), stage, name, func() { do(); close(done) }})
	w.mu.Unlock()
	<-done
}

// pass lets time go by, and everything that it sets off come to rest.
func (w *world) pass(d time.Duration) { w.await(d, testTurn, "", func() {}) }

func (w *world) now() time.Duration { return time.Since(Now) }

// change runs f with the world locked, and then lets its controllers react.
func (w *world) change(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
	w.countBudgets()
}

// after needs the world's lock.
func (w *world) after(d time.Duration, f func()) {
	w.book(&appointment{at: time.Now().Add(d), stage: clusterEvent, do: func() { f(); w.countBudgets() }})
}
