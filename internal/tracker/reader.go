package tracker

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

// Reader is the part of a Tracker that changes nothing. The rules see no more than this.
type Reader interface {
	InFlight() []*move.Move
	AwaitsBinding(*move.Move) bool
	IsReplacement(*cluster.Pod) bool
	ArrivedAt(*cluster.Pod) time.Time
	PlacedByHand(*cluster.Pod) bool
	Replacing(workload cluster.Key) int
	Replicas(pod *cluster.Pod, now time.Time) (replicas cluster.Replicas, changesAt time.Time)
	Available(pod *cluster.Pod, now time.Time) bool
	Uncounted(*cluster.Budget) int
	Refusal(pod *cluster.Pod, budgets []*cluster.Budget, now time.Time) *move.Hold
	BackingOff(r ratelimit.Request, now time.Time) *move.Hold
	BreakerHold() *move.Hold
	Stalls(now time.Time) []Stall
	Canaries(node *cluster.NodeState, now time.Time) (inFlight, allowed int, onTrial bool)
	SteeredNodes() []string
	PinObstacle(now time.Time) *move.Hold
	EmptiedAt(node string) time.Time
}

// InFlight returns the moves that have started and not ended, oldest first.
func (t *Tracker) InFlight() []*move.Move {
	moves := make([]*move.Move, len(t.inFlight))
	for i, m := range t.inFlight {
		moves[i] = m.Move
	}
	return moves
}

// AwaitsBinding reports whether the scheduler has yet to place the replacement of a move in flight.
func (t *Tracker) AwaitsBinding(m *move.Move) bool { return t.awaitsBinding(t.find(m)) }

// IsReplacement reports whether the pod is the replacement of a move in flight.
func (t *Tracker) IsReplacement(pod *cluster.Pod) bool {
	return slices.ContainsFunc(t.inFlight, func(m *trackedMove) bool { return m.replacement != nil && m.replacement.UID == pod.UID })
}

// ArrivedAt returns when the move that made the pod ended, or zero if none did.
func (t *Tracker) ArrivedAt(pod *cluster.Pod) time.Time { return t.arrivals[pod.UID].at }

// PlacedByHand reports whether the move that made the pod took it to the node that someone had asked for.
func (t *Tracker) PlacedByHand(pod *cluster.Pod) bool { return t.arrivals[pod.UID].askedFor }

// Replacing counts a workload's moves in flight that expect a replacement.
func (t *Tracker) Replacing(workload cluster.Key) int {
	count := 0
	for _, m := range t.inFlight {
		if m.Replaced && m.Pod.Workload() == workload {
			count++
		}
	}
	return count
}

// Uncounted counts the moves that a disruption budget's status can't show yet.
func (t *Tracker) Uncounted(budget *cluster.Budget) int {
	count := 0
	for _, m := range t.inFlight {
		// A budget that is still the object from before the move has not been updated since.
		if m.Pod.Ready && budget.Covers(m.Pod.PodClass) && (!m.podLeft() || slices.Contains(m.Budgets, budget)) {
			count++
		}
	}
	return count
}

// BackingOff holds a pod whose workload, or for an optional move its node, is on back-off.
func (t *Tracker) BackingOff(r ratelimit.Request, now time.Time) *move.Hold {
	return t.limiter.BackingOff(r, now)
}

// BreakerHold returns why Ready pods must stay, or nil if the breaker is closed.
func (t *Tracker) BreakerHold() *move.Hold { return t.limiter.Breaker.Hold() }
