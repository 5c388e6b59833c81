package strategies

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/packing"
)

// emptying is one run of a strategy that empties nodes, each whole or not at all. Emptying a node is a goal, and it pursues one at a time.
type emptying struct {
	*View
	rank move.Rank
	// isTenant reports whether a pod must leave for its node to be empty.
	isTenant func(*cluster.Pod) bool
	why      func(source *cluster.NodeState) string
	// occupied are the nodes that have tenants and may take more, and empty the open nodes that have none.
	occupied, empty []*cluster.NodeState
	// sources are the occupied nodes that may be emptied, in order. A search empties no more than most.
	sources []*cluster.NodeState
	most    int
	// maxLoad is the share that a node may be filled to, or zero.
	maxLoad float64
	// receives reports whether a source's pods may go to a node.
	receives func(source, to *cluster.NodeState) bool
	// fuller stands in for a plan where the scheduler alone chooses: it reports whether a landing packs pods more tightly.
	fuller func(source, to *cluster.NodeState) bool
	// keep is nil if emptied nodes are not remembered, and otherwise how long they stay tainted.
	keep *time.Duration
}

// costPerNode is the work that a search is charged for each node, in a pass over them all.
const costPerNode = 10

// plannedLanding is where a search would have a pod go.
type plannedLanding struct {
	pod types.UID
	to  string
}

func isTenant(pod *cluster.Pod) bool { return pod.Live() && !pod.BelongsToNode() }

// survey sorts the open nodes that the strategy weighs into occupied and empty.
func (e *emptying) survey(weighs func(*cluster.NodeState) bool) {
	e.occupied = make([]*cluster.NodeState, 0, len(e.Nodes()))
	for _, node := range e.Nodes() {
		switch {
		case !node.Open() || !e.Sees(node) || !weighs(node):
		case e.inUse(node):
			e.occupied = append(e.occupied, node)
		default:
			e.empty = append(e.empty, node)
		}
	}
}

func (e *emptying) inUse(node *cluster.NodeState) bool {
	return slices.ContainsFunc(node.Pods, e.isTenant)
}

func (e *emptying) underWay(node *cluster.NodeState) bool {
	return e.Goals.Active(move.Emptying(node.Name))
}

// allEligible leaves out a node with a tenant that has not opted in, or that a move is only now bringing.
func (e *emptying) allEligible(node *cluster.NodeState) bool {
	return !slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return e.isTenant(pod) && !e.Eligible(pod) })
}

// tenants returns a node's tenants, largest first. One that was only just moved there
// comes before them all, because it will be held and that ends the check early.
func (e *emptying) tenants(node *cluster.NodeState) []*cluster.Pod {
	pods := slices.DeleteFunc(slices.Clone(node.Pods), func(pod *cluster.Pod) bool { return !e.isTenant(pod) })
	slices.SortFunc(pods, func(a, b *cluster.Pod) int {
		return cmp.Or(falseFirst(e.Moved(b), e.Moved(a)), cmp.Compare(load(node, a, -1), load(node, b, -1)), cmp.Compare(a.UID, b.UID))
	})
	return pods
}

func (e *emptying) run() {
	begun := 0
	for i, source := range e.sources { // those under way go first
		if e.underWay(source) {
			copy(e.sources[begun+1:], e.sources[begun:i])
			e.sources[begun], begun = source, begun+1
		}
	}
	chosen := e.sources
	if e.Steering {
		chosen = e.plan()
	}
	for _, source := range chosen {
		if !e.inUse(source) || !e.allEligible(source) {
			continue
		}
		switch e.Goals.Pursue(e.goal(source, chosen)) {
		case Later, Stop:
			return
		case Refused:
			if e.Steering { // the plan is out of date. A fresh one that fails as well gives up on the node.
				key := cluster.NodeKey(source.Name)
				_, failedBefore := e.Effort.tried[key]
				e.Effort.tried[key], e.Effort.emptying = failedBefore, nil
				e.Goals.Yield()
				return
			}
		case Accepted:
			e.Effort.movedSinceTried = true
		}
	}
}

// plan settles which nodes go before any pod moves. A node that is next would otherwise be filled first, and those pods would move twice.
func (e *emptying) plan() []*cluster.NodeState {
	planned := slices.DeleteFunc(slices.Clone(e.sources), func(node *cluster.NodeState) bool {
		return !slices.Contains(e.Effort.emptying, node.Name) && (e.Pinning || !e.underWay(node))
	})
	if len(planned) > 0 {
		slices.SortStableFunc(planned, func(a, b *cluster.NodeState) int {
			return slices.Index(e.Effort.emptying, a.Name) - slices.Index(e.Effort.emptying, b.Name)
		})
		return planned
	}
	chosen := e.search()
	if len(chosen) == 0 || e.Pinning {
		return chosen
	}
	// With only taints the scheduler chooses among the other nodes, so all its choices must work out together.
	goals := make([]Goal, len(chosen))
	for i, node := range chosen {
		goals[i] = e.goal(node, chosen)
	}
	answer, blocked := e.Goals.Adopt(goals...)
	if answer == Accepted {
		return chosen
	}
	if e.Effort.emptying = nil; answer == Refused {
		e.Effort.tried[blocked.Subject] = true
		e.Goals.Yield()
	}
	return nil
}

// search chooses the next few nodes, and a landing for each of their pods.
func (e *emptying) search() (chosen []*cluster.NodeState) {
	// The larger the cluster, the longer a round takes to check.
	most := min(e.most, 24)
	if len(e.Nodes()) > 1000 {
		most = min(most, max(2, 10_000/len(e.Nodes())))
	}
	sources := slices.DeleteFunc(slices.Clone(e.sources), func(node *cluster.NodeState) bool { return e.Effort.tried[cluster.NodeKey(node.Name)] })
	if most <= 0 || len(sources) == 0 {
		e.endPass()
		return nil
	}
	trials, hosts := e.Trials(), slices.Clone(e.occupied)
	for _, node := range e.empty {
		if e.receives(sources[0], node) {
			hosts = append(hosts, node)
		}
	}
	bound := packing.NewBound(e.Cluster, e.maxLoad, e.isTenant)
	s := packing.NewEmptying(packing.Problem{
		Cluster: e.Cluster, Now: e.Now, MaxLoad: e.maxLoad,
		FirstLanding: func(pod *cluster.Pod, nodes iter.Seq[*cluster.NodeState]) *cluster.NodeState {
			return trials.FirstLanding(e.proposal(pod, nil), nodes)
		},
	})
	// The nodes that will stay are filled first, so that the others can still go.
	expect := func(sources []*cluster.NodeState) {
		s.Work += costPerNode * len(hosts)
		sources = e.without(sources, s.Filled())
		hoped := sources[:min(e.most-len(chosen), bound.AtBest(e.without(hosts, chosen), sources))]
		s.Targets = e.without(slices.DeleteFunc(slices.Clone(hosts), func(node *cluster.NodeState) bool { return len(node.Pools) == 0 }), slices.Concat(hoped, chosen))
	}
	giveUp := func(source *cluster.NodeState) {
		e.Effort.tried[cluster.NodeKey(source.Name)] = true
		e.Goals.Drop(move.Emptying(source.Name), "its pods no longer all have a place to go")
	}
	var held []Proposal
	// outdated says that a node stays which the last expect hoped to empty.
	outdated := true
	for i, source := range sources {
		if len(chosen) == most || s.Work > workPerRun {
			break
		}
		if !e.allEligible(source) {
			giveUp(source)
			outdated = true
			continue
		}
		if outdated {
			expect(sources[i:])
		}
		staying := slices.Contains(s.Targets, source)
		s.Targets = e.without(s.Targets, sources[i:i+1])
		obstacle, emptied := e.tryToEmpty(s, bound, trials, source, e.without(hosts, append(slices.Clip(chosen), source)))
		if outdated = !emptied && !staying; emptied {
			chosen = append(chosen, source)
			continue
		}
		if obstacle != nil && (!staying || i == 0) {
			held = append(held, *obstacle)
		} else if obstacle != nil {
			e.LookAgainAt(obstacle.Wait.Until)
		}
		s.Targets = append(s.Targets, source)
		giveUp(source)
	}
	moves := s.Moves()
	s.End()

	e.Effort.emptying, e.Effort.landings = nil, nil
	for _, node := range chosen {
		e.Effort.emptying = append(e.Effort.emptying, node.Name)
	}
	for _, m := range moves {
		e.Effort.landings = append(e.Effort.landings, plannedLanding{m.Pod.UID, m.To.Name})
	}
	for _, proposal := range held {
		e.Offer(proposal)
	}
	switch {
	case len(chosen) > 0:
	case s.Work > workPerRun:
		e.Goals.Yield()
	default:
		e.endPass()
	}
	return chosen
}

// endPass forgets the nodes that could not be emptied, so that the next run tries them afresh.
// If pods have moved since they were tried, that run comes at once.
func (e *emptying) endPass() {
	if e.Effort.movedSinceTried && len(e.Effort.tried) > 0 {
		e.Goals.Yield()
	}
	clear(e.Effort.tried)
	e.Effort.movedSinceTried = false
}

// tryToEmpty returns the proposal for a pod that keeps the node in use, with its hold, if there is one to report.
func (e *emptying) tryToEmpty(s *packing.Search, bound *packing.Bound, trials Trials, source *cluster.NodeState, hosts []*cluster.NodeState) (obstacle *Proposal, emptied bool) {
	s.Work += costPerNode * len(hosts)
	if bound.AtBest(append(slices.Clip(hosts), source), []*cluster.NodeState{source}) == 0 {
		return nil, false
	}
	tenants := e.tenants(source)
	for _, pod := range tenants {
		const costOfRules = 100
		s.Work += costOfRules
		proposal := e.proposal(pod, nil)
		if proposal.Wait = trials.Immovable(proposal); proposal.Wait != nil {
			return &proposal, false
		}
	}
	stuck := s.Empty(tenants, hosts)
	if stuck == nil {
		return nil, true
	}
	proposal := e.proposal(stuck, nil)
	s.Work += costPerNode * len(hosts)
	proposal.Wait = cmp.Or(trials.WhyNoLanding(proposal, hosts), move.Holdf(move.NoRoom, move.OnRoom, "no node that stays in use would take it"))
	proposal.Wait.Detail += ", so " + source.Name + " is not emptied"
	return &proposal, false
}

func (e *emptying) without(nodes, these []*cluster.NodeState) []*cluster.NodeState {
	left := e.NewNodeSet()
	for _, node := range these {
		left.Add(node.Index)
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(node *cluster.NodeState) bool { return left.Has(node.Index) })
}

func (e *emptying) goal(source *cluster.NodeState, chosen []*cluster.NodeState) Goal {
	goal := Goal{Goal: move.Emptying(source.Name), Pods: e.tenants(source)}
	if e.keep != nil {
		goal.Keep = &move.Keep{Node: source.Name, EmptyFor: *e.keep}
	}
	place := func(pod *cluster.Pod) int {
		return slices.IndexFunc(e.Effort.landings, func(l plannedLanding) bool { return l.pod == pod.UID })
	}
	slices.SortStableFunc(goal.Pods, func(a, b *cluster.Pod) int { return place(a) - place(b) })
	goal.Propose = func(pod *cluster.Pod) Proposal {
		proposal := e.proposal(pod, chosen)
		if i := place(pod); i >= 0 {
			return e.plannedMove(proposal, e.Node(e.Effort.landings[i].to))
		}
		return proposal
	}
	return goal
}

func (e *emptying) proposal(pod *cluster.Pod, chosen []*cluster.NodeState) Proposal {
	source := e.Node(pod.Node)
	proposal := Proposal{Pod: pod, Rank: e.rank, Why: e.why(source), Consolidates: true}
	if e.Steering && chosen != nil {
		for _, node := range slices.Concat(e.empty, chosen) {
			if slices.Contains(chosen, node) || !e.receives(source, node) {
				proposal.Vacating = append(proposal.Vacating, node.Name)
			}
		}
	}
	proposal.Helps = func(to *cluster.NodeState) bool {
		switch {
		case !to.Open() || !e.Sees(to) || e.maxLoad > 0 && load(to, pod, 1) > e.maxLoad+tolerance:
			return false
		case !e.receives(source, to):
			return false
		case e.Steering:
			return !slices.Contains(chosen, to)
		}
		return e.fuller(source, to)
	}
	return proposal
}
