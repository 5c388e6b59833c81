package ratelimit

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// entry is one eviction, as the sliding limits count it.
type entry struct {
	at       time.Time
	expires  time.Time
	strategy string
	optional bool
	// open marks a move in flight, which counts however old it is. void marks one that was cancelled, which never
	// counts.
	open bool
	void bool
}

// history lists each subject's evictions, oldest first.
type history map[cluster.Key][]*entry

func (h history) add(r Request, now time.Time) *entry {
	whole := Cluster.of(nil)
	// Expired entries are dropped in batches, at most once an hour, which keeps the cost of each move constant.
	if all := h[whole]; len(all) > 0 && now.Sub(all[0].expires) > time.Hour {
		for subject, entries := range h {
			if h[subject] = slices.DeleteFunc(entries, func(e *entry) bool { return !e.open && e.expires.Before(now) }); len(h[subject]) == 0 {
				delete(h, subject)
			}
		}
	}
	e := &entry{at: now, expires: now.Add(max(time.Hour, r.Limits.Window)), strategy: r.Strategy, optional: r.Optional, open: true}
	for subject := range subjects {
		h[subject.of(r.Pod)] = append(h[subject.of(r.Pod)], e)
	}
	return e
}

// restore adds the moves that other processes made since this one's last.
func (h history) restore(records []move.Record, now time.Time) {
	var latest time.Time
	if all := h[Cluster.of(nil)]; len(all) > 0 {
		latest = all[len(all)-1].at
	}
	records = slices.SortedFunc(slices.Values(records), func(a, b move.Record) int { return a.Started.Compare(b.Started) })
	for i := range records {
		r := &records[i]
		if !r.Started.After(latest) || r.Started.After(now) {
			continue
		}
		e := &entry{at: r.Started, expires: r.Started.Add(24 * time.Hour), strategy: r.Strategy, optional: r.Optional}
		for _, subject := range []cluster.Key{Cluster.of(nil), cluster.NodeKey(r.From), {Kind: cluster.KindNamespace, Name: r.Namespace}, r.Workload} {
			h[subject] = append(h[subject], e)
		}
	}
}

// full reports whether a subject has had its limit within the window, and when
// it will have room again. That time is zero if only a move's end can make room.
func (h history) full(subject cluster.Key, limit int, window time.Duration, now time.Time, counts func(*entry) bool) (bool, time.Time) {
	var frees time.Time
	entries, count := h[subject], 0
	for i := len(entries) - 1; i >= 0 && count < limit; i-- {
		e := entries[i]
		leaves := e.at.Add(window)
		if e.void || !counts(e) || !e.open && !leaves.After(now) {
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
		if full, frees := l.history.full(r.Pod.Workload(), allowed, time.Hour, now, func(e *entry) bool { return e.optional }); full {
			return move.Holdf(move.HourlyLimit, l.sooner(frees), "%s has made %d optional moves within the hour", r.Pod.Workload(), allowed).Till(frees)
		}
	}
	for _, quota := range r.Limits.Quotas {
		subject := quota.Per.of(r.Pod)
		counts := func(e *entry) bool { return !quota.OwnStrategy || e.strategy == r.Strategy }
		if full, frees := l.history.full(subject, quota.Max, r.Limits.Window, now, counts); full {
			return move.Holdf(move.PolicyLimit, l.sooner(frees), "%s allows %s %d evictions in %s", quota.Setting, subject, quota.Max, r.Limits.Window).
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
