package ratelimit

import (
	"cmp"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// entry is one eviction, as the sliding limits count it.
type entry struct {
	move.Eviction
	state entryState
}

type entryState uint8

const (
	// entryInFlight counts however old it is.
	entryInFlight entryState = iota
	entryEnded
	// entryCancelled never counts.
	entryCancelled
)

// history lists each subject's evictions, oldest first.
type history map[cluster.Key][]*entry

func (h history) add(r Request, now time.Time) *entry {
	// Expired entries are dropped in batches, at most once an hour, which keeps the cost of each move constant.
	if all := h[Cluster.of(nil)]; len(all) > 0 && now.Sub(all[0].Expires) > time.Hour {
		for subject, entries := range h {
			if h[subject] = slices.DeleteFunc(entries, func(e *entry) bool { return e.state != entryInFlight && e.Expires.Before(now) }); len(h[subject]) == 0 {
				delete(h, subject)
			}
		}
	}
	e := &entry{Eviction: move.Eviction{
		Workload: r.Pod.Workload(), Node: r.Pod.Node, Profile: r.Profile, Strategy: r.Strategy, Optional: r.Optional, At: now, Expires: now.Add(max(time.Hour, r.Limits.LongestWindow())),
	}}
	h.insert(e)
	return e
}

// insert keeps the order, since a move that is taken over may be older than some that have ended.
func (h history) insert(e *entry) {
	for _, subject := range [...]cluster.Key{Cluster.of(nil), cluster.NodeKey(e.Node), {Kind: cluster.KindNamespace, Name: e.Workload.Namespace}, e.Workload} {
		i := len(h[subject])
		for i > 0 && h[subject][i-1].At.After(e.At) {
			i--
		}
		h[subject] = slices.Insert(h[subject], i, e)
	}
}

// restore adds the recorded moves that are later than any that it has.
func (h history) restore(records []move.Record, now time.Time) {
	var latest time.Time
	if all := h[Cluster.of(nil)]; len(all) > 0 {
		latest = all[len(all)-1].At
	}
	for i := range records {
		if r := &records[i]; r.Started.After(latest) && !r.Started.After(now) {
			h.insert(&entry{state: entryEnded, Eviction: move.Eviction{
				Workload: r.Workload, Node: r.From, Profile: r.Profile, Strategy: r.Strategy, Optional: r.Optional, At: r.Started, Expires: r.Started.Add(24 * time.Hour),
			}})
		}
	}
}

// full reports whether a subject has had its limit within the window, and when
// it will have room again. That time is zero if only a move's end can make room.
func (h history) full(subject cluster.Key, limit int, window time.Duration, now time.Time, counts func(*entry) bool) (bool, time.Time) {
	var frees time.Time
	entries, count := h[subject], 0
	if len(entries) < limit {
		return false, frees
	}
	for i := len(entries) - 1; i >= 0 && count < limit; i-- {
		e := entries[i]
		leaves := e.At.Add(window)
		if e.state == entryCancelled || !counts(e) || e.state == entryEnded && !leaves.After(now) {
			continue
		}
		if count++; leaves.After(now) {
			frees = leaves
		}
	}
	return count >= limit, frees
}

// OverLimit holds a move that its workload's hourly allowance, or one of the
// policy's quotas or rates, has no room for.
func (l *Limiter) OverLimit(r Request, now time.Time) *move.Hold {
	if r.Optional {
		allowed := max(2, r.Replicas)
		if full, frees := l.history.full(r.Pod.Workload(), allowed, time.Hour, now, func(e *entry) bool { return e.Optional }); full {
			return move.Holdf(move.HourlyLimit, l.sooner(frees), "%s has made %d optional moves within the hour", r.Pod.Workload(), allowed).Till(frees)
		}
	}
	for _, quota := range r.Limits.Quotas {
		subject, window := quota.Per.of(r.Pod), cmp.Or(quota.Window, r.Limits.Window)
		counts := func(e *entry) bool {
			return (!quota.OwnStrategy || e.Strategy == r.Strategy) && (!quota.OwnProfile || e.Profile == r.Profile)
		}
		if full, frees := l.history.full(subject, quota.Max, window, now, counts); full {
			return move.Holdf(move.PolicyLimit, l.sooner(frees), "%s allows %s %d evictions in %s", quota.Setting, subject, quota.Max, window).
				Till(frees).Fixf("raise %s, or shorten limitWindow", quota.Setting)
		}
	}
	return l.overRate(r, now)
}

// sooner returns the event that could make room before the time frees. That is the end of a move, if there is no
// such time, or if a move whose call is unanswered may yet be cancelled.
func (l *Limiter) sooner(frees time.Time) move.Wake {
	if frees.IsZero() || l.owed(l.bucket) > 0 {
		return move.OnMoves
	}
	return 0
}

// Shared reports whether two pods count against the same limit of this kind.
func (s Subject) Shared(a, b *cluster.Pod) bool { return s.of(a) == s.of(b) }
