// Package search bounds the work of looking for moves. A strategy may propose every pod,
// and a prediction weighs every node, so an unbounded search would cost pods × nodes.
//
// The budget does two things. It caches rejections, so that one prediction answers for
// equivalent pods. And it counts the work that led to no move, and limits it. Work is
// counted in nodes weighed and never in time, so a slow machine decides as a fast one does.
package search

import (
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// The limits, in nodes weighed. A small cluster never reaches them.
const (
	// yieldAfter is the work after which a search lets other work items run, and goes on later.
	yieldAfter = 200_000

	// These bound a cluster-wide search's work since its last move. Sources are
	// searched worst first, so the pods that are passed over are the least likely to move.
	limitPerSource = 8_000
	limitPerPool   = 100_000
	limitInAll     = 400_000
	// mostCharged is the most that one proposal counts against those. A goal's check weighs every node for each of
	// its pods, so in a large cluster one that fails would otherwise end the search.
	mostCharged = limitPerPool / 5
	// costOfRules is what the rules before prediction cost.
	costOfRules = 10

	// limitOnWaiting bounds a strategy's predictions that end with the pod waiting for moves in flight.
	limitOnWaiting = 20_000
	// limitOnAdvice bounds a search's work on what would lift its holds. That work decides nothing.
	limitOnAdvice = 20_000
)

// Budget is what all searches share. Only the deciding goroutine may use it.
type Budget struct {
	// waiting has the predicted landings of the pods that wait because one of them is at its in-flight limit.
	waiting map[equivalenceKey]cluster.NodeSet
	// spentOnWaiting is the work of those predictions.
	spentOnWaiting map[strategy]int
}

// waitingKey leaves out the reason for the move, which has no bearing on where the pod would land.
func waitingKey(pod *cluster.Pod, e Equivalence) equivalenceKey { return e.key(Proposal{Pod: pod}) }

type strategy struct{ profile, name string }

// NewBudget returns a full Budget.
func NewBudget() *Budget {
	return &Budget{waiting: map[equivalenceKey]cluster.NodeSet{}, spentOnWaiting: map[strategy]int{}}
}

// Reset is for when no move is in flight, so that no pod has one to wait for.
func (b *Budget) Reset() {
	clear(b.waiting)
	clear(b.spentOnWaiting)
}

// Observe takes a change that the model has just taken.
func (b *Budget) Observe(change move.Change) {
	switch pod := change.Pod(); {
	case change.Is(move.NodeLayout): // a new trigger must not wait because an earlier one spent the budget
		clear(b.spentOnWaiting)
	case pod != nil && change.New == nil:
		delete(b.waiting, waitingKey(pod, ThisPod))
	}
}

// Begin starts one work item's search. It costs nothing until Record is called.
func (b *Budget) Begin(key move.Key) *Search {
	return &Search{budget: b, strategy: strategy{key.Profile, key.Strategy}, clusterWide: !key.Scope.Narrow()}
}

// Search is one strategy's look at one scope. It may take several runs.
type Search struct {
	budget      *Budget
	strategy    strategy
	clusterWide bool

	// workInRun is all the work since the search last yielded.
	workInRun int
	// advice is the work spent on what would lift its holds.
	advice int
	// wasted is the work that led to no move.
	wasted     map[account]int
	rejections map[equivalenceKey]*move.Hold
}

// account is one pool on one source node, a whole pool, or if it is zero the whole search.
// A pool is the pods with the same NodeRules, which have the same nodes to go to.
type account struct {
	pool   *cluster.NodeRules
	source string
}

// Finding is what the rules learned from one proposal, besides their answer.
type Finding struct {
	// Work is how many nodes they weighed.
	Work int
	// Advice is how many more they weighed to say what would lift a hold.
	Advice int
	// StandsFor are the proposals that would be rejected in the same way.
	StandsFor Equivalence
	// Landings are set if the pod waits because one of them is at its in-flight limit.
	Landings cluster.NodeSet
	// PoolWaits says that the other pods of its pool would only be told to wait too.
	PoolWaits bool
	// Outdated are the entries of WaitsFor that no longer hold the pod.
	Outdated []Equivalence
}

// Record takes the rules' answer to a proposal. The hold is nil if they let it pass.
func (s *Search) Record(p Proposal, hold *move.Hold, f *Finding) {
	s.workInRun, s.advice = s.workInRun+f.Work, s.advice+f.Advice
	for _, outdated := range f.Outdated {
		delete(s.budget.waiting, waitingKey(p.Pod, outdated))
	}
	switch {
	case hold == nil:
		return
	case !f.Landings.Empty():
		s.budget.waiting[waitingKey(p.Pod, f.StandsFor)] = f.Landings
		s.budget.spentOnWaiting[s.strategy] += f.Work
	// Without an entry for each pod, a workload's search would repeat its first predictions after
	// every yield. A cluster-wide search needs none, and its own moves would soon outdate them.
	case f.StandsFor != ThisPod || f.Work > 0 && !s.clusterWide:
		if s.rejections == nil {
			s.rejections = map[equivalenceKey]*move.Hold{}
		}
		s.rejections[f.StandsFor.key(p)] = hold
	}
	if s.clusterWide {
		s.charge(p.Pod, f)
	}
}

func (s *Search) charge(pod *cluster.Pod, f *Finding) {
	if s.wasted == nil {
		s.wasted = map[account]int{}
	}
	if f.PoolWaits {
		s.wasted[account{pool: pod.Rules}] = limitPerPool
	}
	for _, a := range [...]account{{pod.Rules, pod.Node}, {pool: pod.Rules}, {}} {
		s.wasted[a] += min(f.Work+costOfRules, mostCharged)
	}
}

// Moved renews the search after a move. A source that it gave up on stays so.
func (s *Search) Moved() {
	for a := range s.wasted {
		if a.source == "" {
			delete(s.wasted, a)
		}
	}
}

// Yield reports whether the search should pause now, to go on in a later run.
func (s *Search) Yield() bool { return s.workInRun > yieldAfter }

// Resume starts a run of the search.
func (s *Search) Resume() { s.workInRun = 0 }

// Exhausted reports whether the search should end.
func (s *Search) Exhausted() bool { return s.wasted[account{}] >= limitInAll }

// GaveUpOnPool reports whether the search takes no more pods with these rules.
func (s *Search) GaveUpOnPool(pool *cluster.NodeRules) bool {
	return s.wasted[account{pool: pool}] >= limitPerPool
}

// GaveUpOn reports whether the search takes no more pods like this one from its node.
func (s *Search) GaveUpOn(pod *cluster.Pod) bool {
	return len(s.wasted) > 0 && (s.GaveUpOnPool(pod.Rules) || s.wasted[account{pod.Rules, pod.Node}] >= limitPerSource)
}

// Reader is the part of a Search that changes nothing. The rules see no more than this.
type Reader interface {
	Rejection(Proposal, Equivalence) *move.Hold
	WaitsFor(*cluster.Pod, Equivalence) (landings cluster.NodeSet, waits bool)
	MayPredictWaiting() bool
	MayAdvise() bool
}

// Rejection returns the hold of an equivalent proposal that this search has rejected, or nil.
func (s *Search) Rejection(p Proposal, e Equivalence) *move.Hold { return s.rejections[e.key(p)] }

// WaitsFor returns the landings of the pod, or of its Pool, if that had to wait for moves in flight.
func (s *Search) WaitsFor(pod *cluster.Pod, e Equivalence) (landings cluster.NodeSet, waits bool) {
	landings, waits = s.budget.waiting[waitingKey(pod, e)]
	return landings, waits
}

// MayPredictWaiting reports whether the strategy can afford another prediction that ends with the pod waiting.
func (s *Search) MayPredictWaiting() bool {
	return s.budget.spentOnWaiting[s.strategy] < limitOnWaiting
}

// MayAdvise reports whether the search can afford to find out what would lift another hold.
func (s *Search) MayAdvise() bool { return s.advice < limitOnAdvice }
