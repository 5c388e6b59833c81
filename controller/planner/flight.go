package planner

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

// flight is a move from its decision to its outcome.
type flight struct {
	*move.Move
	prelude
	// next, replicas and budgets are as they were at the decision.
	next     *cluster.PodClass
	replicas cluster.Replicas
	budgets  []*cluster.Budget
	// rivals are the Winners other than To, and futile the nodes where a landing would not help.
	rivals, futile cluster.NodeSet

	// evicted is zero until the API server has answered.
	evicted time.Time
	// doubt is set if its answer left open whether the pod was evicted.
	doubt *move.Hold
	// left is when the pod was first seen terminating or gone, or zero.
	left time.Time

	replacement *cluster.Pod
	// stage is how the move would end if it ended now, and since when.
	stage   move.Outcome
	since   time.Time
	overdue bool
	// forgiven says that someone resumed while it was overdue.
	forgiven bool
	// relapsed is why the strategy wants the replacement gone as well, or "".
	relapsed string
}

func (f *flight) hasLeft() bool { return !f.left.IsZero() }

// arrival is what is remembered of a replacement.
type arrival struct {
	at time.Time
	// strategy is "" once a relapse has been counted.
	strategy string
}

func (p *Planner) flightOf(m *move.Move) *flight {
	for _, f := range p.flights {
		if f.Move == m {
			return f
		}
	}
	return nil
}

// Evicted records that the API server took a move's eviction. If doubt is not
// nil it gave no clear answer, and the pod itself will tell.
func (p *Planner) Evicted(m *move.Move, doubt *move.Hold, now time.Time) {
	if f := p.flightOf(m); f != nil {
		f.evicted, f.doubt = now, doubt
		p.real.limiter.Sent(m, now)
	}
}

// NotEvicted takes back a move. If hold is not nil, it keeps the pod until a
// change lifts it or a retry is due, which is no sooner than retryAfter.
func (p *Planner) NotEvicted(m *move.Move, hold *move.Hold, retryAfter time.Duration, now time.Time) {
	f := p.flightOf(m)
	if f == nil {
		return
	}
	if !f.released.IsZero() {
		p.retrySurge(f, hold, retryAfter, now)
		return
	}
	p.flights = slices.DeleteFunc(p.flights, func(other *flight) bool { return other == f })
	p.real.limiter.Cancel(m, now)
	if hold != nil {
		p.refuse(f, hold, retryAfter, now)
	}
}

// InFlight returns the moves that have started and not ended, oldest first.
func (p *Planner) InFlight() []*move.Move {
	moves := make([]*move.Move, len(p.flights))
	for i, f := range p.flights {
		moves[i] = f.Move
	}
	return moves
}

// claim gives a new pod to the oldest move that its workload owes a replacement.
func (p *Planner) claim(pod *cluster.Pod) {
	for _, flights := range [...][]*flight{p.flights, p.casualties} {
		for _, f := range flights {
			if f.awaits(pod) && !isLive(p.current(f.replacement)) {
				f.replacement = pod
				return
			}
		}
	}
}

func (f *flight) awaits(pod *cluster.Pod) bool {
	if !f.Replaced || pod.UID == f.Pod.UID || pod.Workload() != f.Pod.Workload() {
		return false
	}
	switch pod.Owner.Kind {
	case cluster.KindStatefulSet:
		return pod.Name == f.Pod.Name
	case cluster.KindDaemonSet:
		return pod.Nominated == f.Pod.Node || pod.Node == f.Pod.Node
	default:
		return true
	}
}

func isLive(pod *cluster.Pod) bool { return pod != nil && pod.Live() }

// Moved implements strategies.Planner.
func (r *run) Moved(pod *cluster.Pod) bool {
	came, ok := r.moved[pod.UID]
	return ok && r.now.Sub(came.at) < ratelimit.RelapseTime
}

// relapse counts it against a move when its replacement has the same trouble.
func (r *run) relapse(c *candidate) {
	for _, f := range r.flights {
		if f.replacement != nil && f.replacement.UID == c.Pod.UID && f.Strategy == r.entry.name {
			f.relapsed = c.Why
		}
	}
	if came := r.moved[c.Pod.UID]; came.strategy == r.entry.name && r.Moved(c.Pod) {
		r.moved[c.Pod.UID] = arrival{at: came.at}
		r.real.limiter.BackOff(c.Pod.Workload(), "its last replacement went the same way: "+c.Why, r.now)
	}
}
