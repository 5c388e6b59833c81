package planner

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/internal/search"
	"reseat.dev/reseat/internal/textutil"
	"reseat.dev/reseat/internal/tracker"
	"reseat.dev/reseat/ratelimit"
	"reseat.dev/reseat/strategies"
)

// longestUserName bounds what a record keeps of who asked for a move.
const longestUserName = 128

// modeState is what real moves and a dry run's moves each keep apart.
type modeState struct {
	limiter *ratelimit.Limiter
	goals   *tracker.Goals
	efforts map[move.Key]*effort
	// unfinished has the progress of the runs that yielded.
	unfinished map[move.Key]*progress
}

func newModeState(limiter *ratelimit.Limiter, goals *tracker.Goals) *modeState {
	return &modeState{limiter: limiter, goals: goals, efforts: map[move.Key]*effort{}, unfinished: map[move.Key]*progress{}}
}

// run is one strategy's turn in one mode. It is the strategies.Planner that the strategy sees.
type run struct {
	rules.Observer
	*progress
	session  *Session
	state    *modeState
	decision *Decision

	// sawDryRunPod says that the strategy considered a pod whose moves are only reported.
	sawDryRunPod bool
	// underWay says that a pod moved, or is waiting its turn.
	underWay bool
}

// progress outlives a run that yields, so that the next one goes on from there.
type progress struct {
	search   *search.Search
	held     []move.Held
	reported map[reportKey]struct{}
}

// reportKey is equal for the holds of which only the first is reported. Any of a node's pods
// would serve an optional move, so there one pod stands for all that are held for one reason.
type reportKey struct {
	pod    types.UID
	node   string
	reason move.Reason
}

func (r *run) reportKeyOf(pod *cluster.Pod, rank move.Rank, reason move.Reason) reportKey {
	if rank.Optional() && !r.session.everyHold {
		return reportKey{node: pod.Node, reason: reason}
	}
	return reportKey{pod: pod.UID}
}

// decide runs the strategy for the pods of one mode. It reports whether the
// strategy considered a dry-run pod.
func (s *Session) decide(owner *rules.Strategy, key move.Key, mode rules.Mode, decision *Decision, requests *rules.Requests) bool {
	r := &run{session: s, state: s.live, decision: decision}
	if mode == rules.DryRun {
		r.state = s.dryRun
	}
	if r.progress = r.state.unfinished[key]; r.progress == nil {
		r.progress = &progress{search: s.budget.Begin(key)}
	}
	delete(r.state.unfinished, key)
	r.search.Resume()
	r.Context = &rules.Context{Environment: s.env, Strategy: owner, Mode: mode, Throttle: r.state.limiter, Search: r.search}
	r.Requests = requests

	switch strategy := owner.Strategy.(type) {
	case strategies.WorkloadStrategy:
		strategy.Propose(r.ViewWith(r), key.Scope.Workload)
	case strategies.ClusterStrategy:
		r.balance(strategy)
	}

	for i := range r.held {
		decision.await(&r.held[i].Hold)
	}
	decision.Held = append(decision.Held, r.held...)
	if decision.Unfinished {
		r.state.unfinished[key] = r.progress
	}
	return r.sawDryRunPod
}

// Eligible implements strategies.Planner.
func (r *run) Eligible(pod *cluster.Pod) bool {
	if r.search.GaveUpOn(pod) {
		return false
	}
	mode := r.ModeFor(pod)
	r.sawDryRunPod = r.sawDryRunPod || mode == rules.DryRun
	return mode == r.Mode
}

// Offer implements strategies.Planner.
func (r *run) Offer(proposal strategies.Proposal) strategies.Answer {
	return r.offer(proposal, &strategies.Goal{})
}

func (r *run) offer(proposal strategies.Proposal, goal *strategies.Goal) strategies.Answer {
	switch {
	case !r.Eligible(proposal.Pod):
		return strategies.Refused
	case r.search.Exhausted():
		return strategies.Stop
	// A dry run makes a goal's moves in one go, since it would not find its way back into a half-made one.
	case r.search.Yield() && (r.Mode == rules.Live || goal.Keep == nil):
		r.decision.Unfinished = true
		return strategies.Stop
	}
	if r.Mode == rules.Live {
		r.checkRelapse(&proposal)
	}
	defer r.inProfileOf(proposal.Pod)()
	c := rules.NewCandidate(r.Context, proposal)
	hold := rules.Check(r.Context, c)
	// The goal's check has passed, and it differs from this one only in taking the pods that are stopping as gone.
	if hold != nil && goal.Kind != "" && r.Mode == rules.Live && (hold.Reason == move.NoRoom || hold.Reason == move.WouldNotHelp) {
		hold, c.Finding.StandsFor = move.Holdf(move.RoomReserved, move.OnRoom|move.OnMoves, "the pods that make way for it have yet to stop"), search.ThisPod
	}
	if r.record(c, hold); hold != nil {
		return r.hold(c, hold)
	}
	r.accept(c, goal)
	return strategies.Accepted
}

// inProfileOf has the run judge and report under the profile that takes the pod, until back is called.
func (r *run) inProfileOf(pod *cluster.Pod) (back func()) {
	own := r.Context
	r.Context = own.Covering(pod)
	return func() { r.Context = own }
}

// checkRelapse counts it against an earlier move if the pod is its replacement, and has the same
// kind of trouble. Whichever strategy cleans up a broken replacement, replacing it once did not help.
func (r *run) checkRelapse(p *strategies.Proposal) {
	switch {
	case p.Rank == move.CleanUp && (p.Pod.StuckOn() != "" || p.Pod.CrashedLately(r.Now) || !p.Pod.Ready && p.Pod.AllRestarts() > 0):
		r.session.tracker.Relapsed(p.Pod, tracker.AnyStrategy, p.Why, r.Now)
	case p.Relapse:
		r.session.tracker.Relapsed(p.Pod, r.Strategy.Name, p.Why, r.Now)
	}
}

// record keeps what the rules found out, since they change nothing themselves.
func (r *run) record(c *rules.Candidate, hold *move.Hold) {
	r.search.Record(c.ForSearch(), hold, &c.Finding)
	r.Add(&c.Requests)
}

func (r *run) accept(c *rules.Candidate, goal *strategies.Goal) {
	if c.WhyTo != nil && c.Prediction.Likely != nil {
		c.Why = c.WhyTo(c.Prediction.Likely)
	}
	m := &move.Move{
		Pod: c.Pod, WorkloadUID: r.Cluster.WorkloadUID(c.Pod), Profile: r.Strategy.Profile.Name, Strategy: r.Strategy.Name,
		Rank: c.Rank, Why: c.Why, Goal: goal.Goal, Keep: goal.Keep, To: c.To(),
		Landings: c.Prediction.Landings, Leaves: c.Leaves, Tie: c.Tie, Replaced: c.Replaced(),
		Method: rules.Method(r.Context, c), Steer: rules.SteeredNodes(r.Context, c), GracePeriod: r.Policy.GracePeriodSeconds, Decided: r.Now,
		Downtime: r.Downtime(c.Pod), Pinned: c.Pinned, Reservation: c.Reservation, AskedBy: textutil.Clip(c.AskedBy, longestUserName), NodeAskedFor: c.Only != "",
	}
	if lead := r.Strategy.Lead(); lead != r.Strategy {
		m.GoalProfile = lead.Profile.Name
	}
	if r.Mode == rules.DryRun {
		for _, node := range c.Prediction.Winners {
			m.Winners = append(m.Winners, node.Name)
		}
	}
	if m.Method == move.Surge && !c.Pod.Lifecycle.Probed {
		r.Note("Warning: " + c.Pod.Workload().String() + " has no readiness probe, so during a surge its new pod gets requests before it can answer them: give it one")
	}
	r.underWay = true
	r.search.Moved()
	r.dropHoldsEndedBy(c.Pod)
	if r.Mode == rules.DryRun {
		r.session.startInDryRun(m, rules.Request(r.Context, c), c.Next)
		r.decision.Rehearsed = append(r.decision.Rehearsed, m)
		return
	}
	r.session.tracker.Start(m, rules.Request(r.Context, c), r.expectation(c))
	r.session.tracker.Assume(m, &r.session.reserved, r.Now)
	r.decision.Moves = append(r.decision.Moves, m)
}

// expectation is what the tracker will judge the move by.
func (r *run) expectation(c *rules.Candidate) tracker.Expectation {
	e := tracker.Expectation{Next: c.Next, Replicas: c.Replicas, Budgets: r.Cluster.Budgets(c.Pod.PodClass)}
	if likely := c.Prediction.Likely; likely != nil {
		e.Rivals = c.Prediction.Landings.Clone()
		e.Rivals.Remove(likely.Index)
	}
	if c.Helps == nil || c.Rank == move.CleanUp {
		return e
	}
	e.Futile = r.Cluster.NewNodeSet()
	for index, node := range r.Cluster.Nodes() {
		if !c.Helps(node) {
			e.Futile.Add(index)
		}
	}
	// The replacements of two moves may swap landings, and the result is as good.
	for _, m := range r.Moves.InFlight() {
		if to := r.Cluster.Node(m.To); to != nil {
			e.Futile.Remove(to.Index)
		}
	}
	return e
}

// dropHoldsEndedBy forgets the holds on a pod that moves, and on the pods of its
// node that were proposed as alternatives to it.
func (r *run) dropHoldsEndedBy(moved *cluster.Pod) {
	r.held = slices.DeleteFunc(r.held, func(held move.Held) bool {
		ended := held.Pod == moved || held.Rank.Optional() && held.Pod.Node == moved.Node
		if ended {
			delete(r.reported, r.reportKeyOf(held.Pod, held.Rank, held.Reason))
		}
		return ended
	})
}

// hold reports a held pod, and tells the strategy how to go on.
func (r *run) hold(c *rules.Candidate, hold *move.Hold) strategies.Answer {
	r.decision.await(hold)
	answer := strategies.Refused
	switch reason := hold.Reason; {
	case hold.On&move.OnTurn != 0, reason == move.Paused, reason == move.StateForbidden, reason == move.WatchesBroken, reason == move.ClusterUnsettled:
		answer = strategies.Stop
	case reason.Passing(), reason == move.NodeExpected, reason == move.DisruptionBudget && r.BudgetCatchingUp(c.Pod):
		answer = strategies.Later
	}
	r.underWay = r.underWay || answer != strategies.Refused

	key := r.reportKeyOf(c.Pod, c.Rank, hold.Reason)
	if _, done := r.reported[key]; done {
		return answer
	}
	if r.reported == nil {
		r.reported = map[reportKey]struct{}{}
	}
	r.reported[key] = struct{}{}
	r.held = append(r.held, move.Held{
		Hold: *hold, Pod: c.Pod, WorkloadUID: r.Cluster.WorkloadUID(c.Pod),
		Profile: r.Strategy.Profile.Name, Strategy: r.Strategy.Name, Rank: c.Rank, Why: c.Why, Since: r.Now,
	})
	return answer
}
