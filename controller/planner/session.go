package planner

import (
	"iter"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/strategies"
)

// Session is a stretch of deciding, during which the model shows every move in
// flight as made. The model may take no update until End.
type Session struct {
	*Planner
	now      time.Time
	undo     func()
	reserved placement.Reservations
	// pendingReserved says that other Pending pods have had their room reserved.
	pendingReserved bool
	// undoRehearsal is not nil while the model shows the rehearsed moves too.
	undoRehearsal func()
}

// Decision is what one run found.
type Decision struct {
	// Moves are to be made: now if they are Direct, and else when Review says so.
	// The planner expects Answered for each.
	Moves []*move.Move
	// Rehearsed are the moves that a dry run would make.
	Rehearsed []*move.Move
	Held      []move.Held
	// Next are the workloads within a wider scope that need a run of their own.
	Next []move.Key
	// Timers are when others within it will.
	Timers map[move.Key]time.Time
	// Notes are for the operator. The same note may come again.
	Notes []string

	// Waits says that the key should run again on these events, and on any
	// change to its workload.
	Waits bool
	On    move.Wake
	// Gates, if there are any, are all that OnMoves stands for.
	Gates []move.Gate
	// Again is when the key should run again in any case, or zero.
	Again time.Time
	// Unfinished says that a long run has yielded, and should go on at once.
	Unfinished bool
}

// Begin starts a session.
func (p *Planner) Begin(now time.Time) *Session {
	s := &Session{Planner: p, now: now, undo: p.cluster.Try()}
	if len(p.flights) == 0 {
		clear(p.crowdedOut)
	}
	s.assumeTaints()
	for _, f := range p.flights {
		s.assume(f)
	}
	return s
}

// End undoes the session's what-ifs.
func (s *Session) End() {
	s.showRehearsed(false)
	s.undo()
}

// Run lets one strategy look at one scope.
func (s *Session) Run(key move.Key) Decision {
	var decision Decision
	e := s.entryFor(key)
	if e == nil {
		return decision
	}
	s.showRehearsed(e.dryRun)
	if strategy, ok := e.Strategy.(strategies.WorkloadStrategy); ok && !key.Scope.Narrow() {
		s.sweep(e, strategy, key.Scope, &decision)
		return decision
	}
	rehearse := e.dryRun
	if !rehearse {
		rehearse = s.decide(e, key, Live, &decision)
	}
	if rehearse {
		s.showRehearsed(true)
		s.decide(e, key, DryRun, &decision)
	}
	return decision
}

// assume shows a move in flight as made: the pod leaving, and its replacement on
// the likeliest node, with room kept on the others that could win.
func (s *Session) assume(f *flight) {
	if old := s.current(f.Pod); old != nil && !old.Terminating {
		s.cluster.Put(old.Leaving())
	}
	replacement := s.current(f.replacement)
	if f.next == nil || f.To == "" || replacement != nil && (replacement.Node != "" || replacement.Unschedulable() != "") {
		return
	}
	if replacement != nil {
		s.cluster.Put(replacement.AssumedOn(f.To))
	} else {
		s.cluster.Put(f.Pod.StandIn(f.next, f.To, false, s.now))
	}
	f.rivals = s.cluster.Renumbered(f.rivals)
	s.reserved.AddWide(f.next, f.rivals)
}

// sweep finds the workloads in a wide scope that the strategy faults, worst
// first. It predicts nothing, so it is cheap, and each then gets a short run of
// its own that an urgent trigger can overtake.
func (s *Session) sweep(e *entry, strategy strategies.WorkloadStrategy, scope move.Scope, decision *Decision) {
	r := &run{Session: s, entry: e, decision: &Decision{}, probing: true}
	view := r.view()
	var faulted []strategies.Proposal
	decision.Timers = map[move.Key]time.Time{}
	for workload := range s.workloadsIn(scope, view, strategy) {
		r.found, r.decision.Again = nil, time.Time{}
		strategy.Propose(view, workload)
		if r.found != nil {
			faulted = append(faulted, *r.found)
		} else if !r.decision.Again.IsZero() {
			decision.Timers[e.key(move.Scope{Workload: workload})] = r.decision.Again
		}
	}
	slices.SortFunc(faulted, func(a, b strategies.Proposal) int { return view.Compare(&a, &b) })
	for i := range faulted {
		decision.Next = append(decision.Next, e.key(move.Scope{Workload: faulted[i].Pod.Workload()}))
	}
}

// workloadsIn leaves out the namespaces that are off.
func (s *Session) workloadsIn(scope move.Scope, view *strategies.View, strategy strategies.WorkloadStrategy) iter.Seq[cluster.Key] {
	return func(yield func(cluster.Key) bool) {
		var namespace string
		var off bool
		visit := func(key cluster.Key) bool {
			if key.Namespace != namespace {
				namespace, off = key.Namespace, s.ModeOf(key.Namespace) == Off
			}
			return off || yield(key)
		}
		if scope.Node == "" {
			workloads := s.cluster.Workloads(scope.Namespace)
			if scope.Namespace == "" {
				workloads = view.Suspects(strategy)
			}
			for workload := range workloads {
				if !visit(workload.Key) {
					return
				}
			}
		} else if node := s.cluster.Node(scope.Node); node != nil {
			for i, pod := range node.Pods {
				seen := slices.ContainsFunc(node.Pods[:i], func(other *cluster.Pod) bool { return other.Workload() == pod.Workload() })
				if !seen && !visit(pod.Workload()) {
					return
				}
			}
		}
	}
}
