// Package ratelimit answers one question: may this move start now, and if not,
// when. It reads no clock, and only the deciding goroutine may use it.
package ratelimit

import (
	"time"

	"golang.org/x/time/rate"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// RelapseTime is how long after a move its trouble may come back and still count
// against it.
const RelapseTime = time.Hour

// Config holds the limits that flags set.
type Config struct {
	// QPS and Burst size the cluster's one token bucket.
	QPS   float64
	Burst int
	// Backoff is the length of a workload's first back-off.
	Backoff time.Duration
}

// Request describes a move that would like to start.
type Request struct {
	Pod      *cluster.Pod
	Profile  string
	Strategy string
	Optional bool
	// Replicas is the size of the pod's workload.
	Replicas int
	Limits   Limits
}

// Limits are a policy's own, resolved for one pod. They apply on top of reseat's.
type Limits struct {
	// Window is the sliding stretch of time that Quotas count over.
	Window time.Duration
	Quotas []Cap
	// InFlight caps the moves that have started and not yet ended.
	InFlight []Cap
	Rates    []Rate
}

// LongestWindow is how long a move must be remembered.
func (l *Limits) LongestWindow() time.Duration {
	longest := l.Window
	for _, quota := range l.Quotas {
		longest = max(longest, quota.Window)
	}
	return longest
}

// Cap limits the moves that share a subject with the one that asks.
type Cap struct {
	Per Subject
	Max int
	// Setting names the limit as its author wrote it. It is "" for reseat's own.
	Setting string
	// OwnStrategy counts only the moves of the strategy that asks.
	OwnStrategy bool
	// OwnProfile counts only those of its profile. Window, unless it is zero, replaces that of the Limits.
	OwnProfile bool
	Window     time.Duration
}

// Rate is a token bucket for each subject.
type Rate struct {
	Per     Subject
	Every   time.Duration
	Burst   int
	Setting string
}

// Subject is what a limit is counted for.
type Subject uint8

// The subjects.
const (
	Cluster Subject = iota
	Node
	Namespace
	Workload
	// Storage is every pod that has a volume claim.
	Storage
	subjects
)

func (s Subject) of(pod *cluster.Pod) cluster.Key {
	switch s {
	case Node:
		return cluster.NodeKey(pod.Node)
	case Namespace:
		return cluster.Key{Kind: cluster.KindNamespace, Name: pod.Namespace}
	case Workload:
		return pod.Workload()
	case Storage:
		if len(pod.Volumes.Claims) == 0 || pod.Finished() {
			return cluster.Key{}
		}
		return cluster.Key{Kind: "the", Name: "storage"}
	default:
		return cluster.Key{Kind: "the", Name: "cluster"}
	}
}

// Limiter is the throttle, the back-offs and the breaker.
type Limiter struct {
	Breaker Breaker

	config Config
	bucket *rate.Limiter
	// lastCall is when bucket was last charged.
	lastCall time.Time
	rates    map[rateKey]*rate.Limiter
	tickets  map[*move.Move]*ticket
	history  history
	backoffs map[cluster.Key]move.Backoff
}

// ticket is a move in flight.
type ticket struct {
	entry *entry
	// landings are the nodes where the replacement could land, and once it is bound only its node.
	landings cluster.NodeSet
	subjects [subjects]cluster.Key
	// owes are the buckets that are still to be charged, once the API server has answered.
	owes []*rate.Limiter
}

// New returns a Limiter with a full bucket.
func New(config Config) *Limiter {
	return &Limiter{
		config: config, bucket: rate.NewLimiter(rate.Limit(config.QPS), config.Burst),
		rates: map[rateKey]*rate.Limiter{}, tickets: map[*move.Move]*ticket{},
		history: history{}, backoffs: map[cluster.Key]move.Backoff{},
	}
}

// Unpaced returns a Limiter for a dry run. It has the same back-offs, and its token bucket never runs out.
func (l *Limiter) Unpaced() *Limiter {
	unpaced := New(Config{QPS: float64(rate.Inf), Burst: MaxInFlight, Backoff: l.config.Backoff})
	for subject, b := range l.backoffs {
		unpaced.backoffs[subject] = b
	}
	return unpaced
}

// Start counts a move against every limit.
func (l *Limiter) Start(m *move.Move, r Request) {
	t := &ticket{entry: l.history.add(r, m.Decided), landings: m.Landings, owes: []*rate.Limiter{l.bucket}}
	for per := range subjects {
		t.subjects[per] = per.of(m.Pod)
	}
	l.dropFullBuckets(m.Decided)
	for _, limit := range r.Limits.Rates {
		t.owes = append(t.owes, l.bucketFor(limit, r.Pod, m.Decided))
	}
	l.tickets[m] = t
}

// Sent charges a move's tokens. That waits until the server has answered, so
// that a slow call followed by a quick one can't exceed the rate at the server.
func (l *Limiter) Sent(m *move.Move, now time.Time) {
	if t := l.tickets[m]; t != nil {
		for _, bucket := range t.owes {
			bucket.ReserveN(now, 1)
			if now.After(l.lastCall) {
				l.lastCall = now
			}
		}
		t.owes = nil
	}
}

// Landed narrows a move's landing to the node that its replacement was bound to.
func (l *Limiter) Landed(m *move.Move, node string) {
	if t := l.tickets[m]; t != nil {
		t.landings = cluster.NodeSetOf(node)
	}
}

// End frees a move's place in flight.
func (l *Limiter) End(m *move.Move, now time.Time) {
	if t := l.tickets[m]; t != nil {
		l.Sent(m, now)
		t.entry.state = entryEnded
		delete(l.tickets, m)
	}
}

// Cancel takes back a move whose pod was not evicted after all.
func (l *Limiter) Cancel(m *move.Move, now time.Time) {
	if t := l.tickets[m]; t != nil {
		// The call counts against the cluster's rate, and no other.
		t.owes = t.owes[:min(1, len(t.owes))]
		l.End(m, now)
		t.entry.state = entryCancelled
	}
}

// Restore takes over what an earlier process knew.
func (l *Limiter) Restore(backoffs []move.Backoff, ended []move.Record, now time.Time) {
	for _, b := range backoffs {
		if b.Failures > l.backoffs[b.Subject].Failures {
			// A wrong clock or a damaged entry must not park a workload for ever.
			b.Until = move.Earliest(b.Until, now.Add(l.backoffDelay(b.Failures)+RelapseTime))
			l.backoffs[b.Subject] = b
		}
	}
	l.history.restore(ended, now)
}
