package ratelimit

import (
	"slices"
	"strings"

	"reseat.dev/reseat/internal/move"
)

// tripAfter is how many replacements in a row must fail to trip the breaker.
const tripAfter = 3

// Breaker keeps Ready pods in place while replacements fail everywhere, as they
// do under a full quota, a broken webhook or a dead registry.
type Breaker struct {
	failing []*move.Move
	open    bool
}

// Open reports whether the breaker has tripped.
func (b *Breaker) Open() bool { return b.open }

// Fail counts a move whose replacement is overdue or has failed.
func (b *Breaker) Fail(m *move.Move) {
	if !b.Counts(m) {
		b.failing = append(b.failing, m)
	}
	b.open = b.open || len(b.failing) >= tripAfter
}

// Succeed counts a move whose replacement is Ready, however late.
func (b *Breaker) Succeed(m *move.Move) {
	if !b.open {
		b.failing = nil // the failures are no longer consecutive
	}
	b.Drop(m)
}

// Drop takes back a failure that no longer matters.
func (b *Breaker) Drop(m *move.Move) {
	b.failing = slices.DeleteFunc(b.failing, func(failed *move.Move) bool { return failed == m })
	b.open = b.open && len(b.failing) > 0
}

// Counts reports whether the move is one of the failures that it counts.
func (b *Breaker) Counts(m *move.Move) bool { return slices.Contains(b.failing, m) }

// Trip opens the breaker as it was before a restart. It stays closed if it counts no failure.
func (b *Breaker) Trip() { b.open = len(b.failing) > 0 }

// Reset closes the breaker.
func (b *Breaker) Reset() { *b = Breaker{} }

// Hold returns why Ready pods must stay, or nil.
func (b *Breaker) Hold() *move.Hold {
	if !b.open {
		return nil
	}
	var workloads []string
	for _, m := range b.failing {
		workloads = append(workloads, m.Pod.Workload().String())
	}
	slices.Sort(workloads)
	if workloads = slices.Compact(workloads); len(workloads) > tripAfter {
		workloads = append(workloads[:tripAfter], "others")
	}
	return move.Holdf(move.BreakerOpen, move.OnCalm, "replacements keep failing: those of %s are not Ready", strings.Join(workloads, ", ")).
		Fixf("mend what stops them, or run: reseat resume")
}
