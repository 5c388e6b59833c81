// Package tracker owns each move from its decision to its end: its phase, its temporary
// writes, its place in the rate limiter, and what its outcome does to back-off and the
// breaker. It does no I/O and reads no clock. Review says which API calls to make, and
// Evicted, NotEvicted and Wrote take their answers.
package tracker

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/stability"
	"reseat.dev/reseat/ratelimit"
)

// Config holds what flags set.
type Config struct {
	ratelimit.Config
	// MoveTimeout is when a move that has not ended has failed.
	MoveTimeout time.Duration
	// Probation is how long a replacement is watched once it is available.
	Probation time.Duration
	// Steer says that nodes may be tainted, and Pin that landings may be chosen. With either, a failed replacement can be taken back.
	Steer, Pin bool
	// Installation tells this reseat's temporary writes from those of another.
	Installation string
}

// Consent says what the policy and the cluster's annotations allow at this moment.
type Consent interface {
	// DryRun reports whether every write is forbidden.
	DryRun() bool
	// Live reports whether a namespace's pods may really be moved.
	Live(namespace string) bool
	// Revoked says why a pod may no longer make a move that was decided, or returns "".
	Revoked(m *move.Move, pod *cluster.Pod, now time.Time) string
}

// Tracker follows the moves. Only the deciding goroutine may use it.
type Tracker struct {
	// Goals are those of the real moves.
	Goals Goals

	config    Config
	cluster   *cluster.Cluster
	stability *stability.Monitor
	consent   Consent
	limiter   *ratelimit.Limiter

	// inFlight are the moves that have started and not ended, oldest first.
	inFlight []*trackedMove
	// probation are the moves in that phase, in the order in which it ends for them.
	probation []*trackedMove
	// probationStale says that one of their replacements may have changed since the last review.
	probationStale bool
	// failed are the moves that cost their workload a Ready pod, until it recovers.
	failed []*trackedMove
	// rooms and emptied are what goals keep free.
	rooms   []*room
	emptied map[string]move.Emptied
	// handedOverAt is when the last handover of a room was answered.
	handedOverAt time.Time
	// writes are the released pods, the steered nodes and the pins.
	writes map[cluster.Key]*temporaryWrite

	// recent are the last moves that left flight, oldest first. The slice is shared, and never overwritten.
	recent []move.Record
	trials map[string]move.NodeTrial
	sizes  map[cluster.Key]move.RecentSize
	// misses counts, by source node, the optional moves in a row that didn't help.
	misses   map[string]int
	arrivals map[types.UID]arrival
	refusals map[types.UID]*refusal
	// webhookFault is why the API server does not reach the webhook, or "".
	webhookFault string
	pinMisses    move.PinMisses
	// checkpointAt is when the last Checkpoint was taken.
	checkpointAt time.Time
}

// New returns a Tracker with no move in flight.
func New(c *cluster.Cluster, config Config, stability *stability.Monitor, consent Consent) *Tracker {
	return &Tracker{
		config: config, cluster: c, stability: stability, consent: consent, limiter: ratelimit.New(config.Config),
		trials: map[string]move.NodeTrial{}, emptied: map[string]move.Emptied{}, sizes: map[cluster.Key]move.RecentSize{},
		writes: map[cluster.Key]*temporaryWrite{}, misses: map[string]int{}, arrivals: map[types.UID]arrival{}, refusals: map[types.UID]*refusal{},
	}
}

// Limiter returns the rate limiter of the real moves.
func (t *Tracker) Limiter() *ratelimit.Limiter { return t.limiter }

// Start takes over a move that has been decided. A direct move is Evicting at once,
// so the caller must send its eviction. Review asks for the calls of any other.
func (t *Tracker) Start(m *move.Move, request ratelimit.Request, expected Expectation) {
	tracked := &trackedMove{Move: m, Expectation: expected, Tracking: move.Tracking{
		Phase: move.PhasePreparing, Desired: expected.Replicas.Desired, Serving: expected.Replicas.Serving,
		Allowance: t.allowanceOf(m.Pod), LimitWindow: request.Limits.LongestWindow(), Healthy: m.Pod.Ready && !m.Pod.CrashedLately(m.Decided),
	}}
	if m.Strategy == move.TakeBack {
		t.stall(m.Pod, m.Decided) // the node must stay stalled once the pod that shows its fault has left
	}
	if m.Pinned {
		tracked.Pin = t.pinOf(tracked)
	}
	if m.Keep != nil && m.Keep.Pod != nil {
		t.keepRoom(tracked)
	} else if m.Keep != nil {
		t.keepEmpty(tracked, m.Decided)
	}
	if m.Direct() {
		tracked.enter(move.PhaseEvicting)
	}
	t.inFlight = append(t.inFlight, tracked)
	t.limiter.Start(m, request)
	t.Goals.MoveStarted(m)
	tracked.taintsAssumed = t.SteeredNodes()
}

// Observe takes a change that the model has just taken.
func (t *Tracker) Observe(change move.Change, now time.Time) {
	t.observeWrite(change)
	t.observeTrial(change, now)
	pod := change.Pod()
	if pod == nil {
		return
	}
	if change.Is(move.PodCreated) {
		t.matchReplacement(pod)
	}
	if change.Is(move.PodLeft) {
		t.observeLoss(change, now)
	}
	if _, moved := t.arrivals[pod.UID]; moved {
		t.probationStale = true
	}
	if change.New == nil {
		delete(t.arrivals, pod.UID)
		delete(t.refusals, pod.UID)
	}
}

// Progress is what a Review found, and what the caller must now do.
type Progress struct {
	// Ended are the moves that have left flight, and those that have failed their probation.
	Ended []*move.Result
	// Overdue are the moves whose replacement has just become so.
	Overdue []*move.Result
	// Withdrawn are the moves whose pod turned out not to have been evicted.
	Withdrawn []*move.Move
	// Writes are to be made now. The tracker expects Wrote for each.
	Writes []*move.Write
	// Due are the moves that were not direct, and whose pod is now to be evicted.
	Due []*move.Move
	// Notes are for the operator. The same note may come again.
	Notes []string
	// Wake has the events that this amounts to for the held pods.
	Wake move.Wake
	// Changed says that there is something new to save.
	Changed bool
	// Next is when to review again, if nothing changes before then.
	Next time.Time
}

func (p *Progress) reviewAt(at time.Time) { p.Next = move.Earliest(p.Next, at) }

// waitsUntil reports whether a moment is still to come, and if so asks for a review then.
func (p *Progress) waitsUntil(at, now time.Time) bool {
	if now.Before(at) {
		p.reviewAt(at)
	}
	return now.Before(at)
}

// Review advances each move as far as the model now allows.
func (t *Tracker) Review(now time.Time) Progress {
	var progress Progress
	if t.stability.CacheStale {
		t.reviewWhileStale(now, &progress)
		return progress
	}
	wasOpen := t.limiter.Breaker.Open()
	for _, m := range slices.Clone(t.inFlight) {
		t.reviewPin(m, now, &progress)
		switch m.Phase {
		case move.PhasePreparing:
			t.reviewPreparing(m, now, &progress)
		case move.PhaseSurging:
			t.reviewSurging(m, now, &progress)
		case move.PhaseEvicting: // only the API server's answer ends this phase
		default:
			t.reviewEvicted(m, now, &progress)
		}
	}
	t.reviewProbation(now, &progress)
	t.reviewRooms(now, &progress)
	t.reviewEmptied(now, &progress)
	t.undoUnneededWrites(now, &progress)
	t.forgetRecovered(now, &progress)
	progress.Changed = progress.Changed || progress.Wake != 0
	if wasOpen && !t.limiter.Breaker.Open() {
		progress.Wake |= move.OnCalm
	}
	return progress
}

// reviewWhileStale judges no replacement, since one may have turned Ready without the model
// showing it. It only sees to it that this process's temporary writes end when they must.
func (t *Tracker) reviewWhileStale(now time.Time, progress *Progress) {
	for _, m := range slices.Clone(t.inFlight) {
		if m.Pin != nil && !progress.waitsUntil(m.Pin.Deadline, now) {
			m.Pin = nil
		}
		if m.Phase == move.PhaseSurging && t.stays(m.Pod) {
			t.reviewSurgingWhileStale(m, now, progress)
		}
	}
	for _, key := range t.writtenObjects() {
		if w := t.writes[key]; w.phase == writeApplied || w.phase == writeUndoFailed {
			t.undoIfUnneeded(key, now, progress)
		}
	}
}

// find returns nil for a move that is not in flight.
func (t *Tracker) find(m *move.Move) *trackedMove {
	for _, tracked := range t.inFlight {
		if tracked.Move == m {
			return tracked
		}
	}
	return nil
}

// remove ends a move's time in flight.
func (t *Tracker) remove(m *trackedMove, next move.Phase) {
	m.enter(next)
	t.inFlight = slices.DeleteFunc(t.inFlight, func(other *trackedMove) bool { return other == m })
}

// inFlightOrFailed yields the moves whose workload may still be short of a pod.
func (t *Tracker) inFlightOrFailed(yield func(*trackedMove) bool) {
	for _, moves := range [...][]*trackedMove{t.inFlight, t.failed} {
		for _, m := range moves {
			if !yield(m) {
				return
			}
		}
	}
}

func (t *Tracker) current(pod *cluster.Pod) *cluster.Pod { return cluster.Current(t.cluster, pod) }

// stays reports whether the pod still exists, and is not terminating.
func (t *Tracker) stays(pod *cluster.Pod) bool {
	pod = t.current(pod)
	return pod != nil && !pod.Terminating
}
