package planner

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/strategies"
)

// workLimit is how many nodes one run may weigh, over all its predictions,
// before it yields to other triggers.
const workLimit = 200_000

// run is one strategy's turn. It is the strategies.Planner that the strategy sees.
type run struct {
	*Session
	entry    *entry
	decision *Decision
	// mode says whose turn it is: the pods that may really move, or the dry-run ones.
	mode   Mode
	ledger *ledger
	*findings

	// probing makes the run stop at the first proposal, and keep it in found.
	probing bool
	found   *strategies.Proposal

	work      int
	sawDryRun bool
	// underWay says that a pod moved, or is waiting its turn.
	underWay bool
}

// findings outlive a run that yields, so that the next goes on from there.
type findings struct {
	// hopeless saves predicting again for a pod just like one that was refused.
	hopeless map[likeness]*move.Hold
	held     []move.Held
	reported map[report]struct{}
	// answered are the held offers of a strategy that judges one workload. Made
	// again after each yield, they would keep it from ever getting further.
	answered map[offer]strategies.Answer
	// patience is nil for a strategy that judges one workload.
	patience *patience
}

type offer struct {
	pod    types.UID
	leaves string
}

type report struct {
	node   string
	reason move.Reason
}

// decide runs the strategy for the pods of one mode. It reports whether the
// strategy had a dry-run pod in mind as well.
func (s *Session) decide(e *entry, key move.Key, mode Mode, decision *Decision) bool {
	r := &run{Session: s, entry: e, decision: decision, mode: mode, ledger: s.real}
	if mode == DryRun {
		r.ledger = s.rehearsed
	}
	if r.findings = r.ledger.unfinished[key]; r.findings == nil {
		r.findings = &findings{}
	}
	delete(r.ledger.unfinished, key)

	switch strategy := e.Strategy.(type) {
	case strategies.WorkloadStrategy:
		strategy.Propose(r.view(), key.Scope.Workload)
	case strategies.ClusterStrategy:
		r.balance(strategy, key)
	}

	for i := range r.held {
		r.await(&r.held[i].Hold)
	}
	decision.Held = append(decision.Held, r.held...)
	if decision.Unfinished {
		r.ledger.unfinished[key] = r.findings
	}
	return r.sawDryRun
}

func (r *run) view() *strategies.View {
	return &strategies.View{
		Cluster: r.cluster, Planner: r, Now: r.now, DownGrace: r.config.DownGrace,
		Steering: r.config.Steer, SpreadByDefault: r.predictor.ConfiguresSpread(),
	}
}

// Offer implements strategies.Planner.
func (r *run) Offer(proposal strategies.Proposal) strategies.Answer {
	switch {
	case !r.Eligible(proposal.Pod):
		return strategies.Refused
	case r.probing:
		r.found = &proposal
		return strategies.Stop
	case r.patience.lost():
		return strategies.Stop
	case r.work > workLimit:
		r.decision.Unfinished = true
		return strategies.Stop
	}
	key := offer{proposal.Pod.UID, proposal.Leaves}
	if answer, ok := r.answered[key]; ok {
		return answer
	}
	c := r.candidate(proposal)
	if proposal.Relapse && r.mode == Live {
		r.relapse(c)
	}
	before := r.work
	if hold := r.check(c, true); hold != nil {
		r.patience.spend(c.Pod, r.work-before)
		answer := r.hold(c, hold)
		if r.patience == nil && r.work > before {
			if r.answered == nil {
				r.answered = map[offer]strategies.Answer{}
			}
			r.answered[key] = answer
		}
		return answer
	}
	r.accept(c)
	return strategies.Accepted
}

// AllCould implements strategies.Planner.
func (r *run) AllCould(pods []*cluster.Pod, propose func(*cluster.Pod) strategies.Proposal) strategies.Answer {
	if r.patience.lost() {
		return strategies.Stop
	}
	defer r.cluster.Try()()
	before := r.work
	for _, pod := range pods {
		c := r.candidate(propose(pod))
		if hold := r.longWait(c); hold != nil {
			r.hold(c, hold)
			return strategies.Refused
		}
		if hold := r.check(c, false); hold != nil {
			r.patience.spend(c.Pod, r.work-before)
			return r.hold(c, hold)
		}
		r.complete(pretence{c.Pod, c.next, c.to(), r.now})
	}
	return strategies.Accepted
}

func (r *run) accept(c *candidate) {
	m := &move.Move{
		Pod: c.Pod, WorkloadUID: r.cluster.WorkloadUID(c.Pod), Profile: r.entry.profile.Name, Strategy: r.entry.name, Rank: c.Rank, Why: c.Why,
		To: c.to(), Winners: c.winners(), Landings: c.prediction.Landings, Leaves: c.Leaves, Replaced: c.replaced(),
		Method: r.methodFor(c), Steer: r.steering(c), GracePeriod: r.policy.GracePeriodSeconds, Decided: r.now,
	}
	r.underWay = true
	r.patience.renew()
	r.held = slices.DeleteFunc(r.held, func(held move.Held) bool { return held.Pod == c.Pod })
	r.dropAlternatives(c)
	r.ledger.limiter.Start(m, r.request(c))
	if r.mode == DryRun {
		r.ledger.limiter.End(m, r.now)
		r.pretend(pretence{c.Pod, c.next, m.To, r.now})
		r.decision.Rehearsed = append(r.decision.Rehearsed, m)
		return
	}
	f := &flight{Move: m, next: c.next, replicas: c.replicas, budgets: r.cluster.Budgets(c.Pod.PodClass), futile: r.futileLandings(c)}
	r.flights = append(r.flights, f)
	f.counted, f.tie = r.ownTaints(), c.tie
	if likely := c.prediction.Likely; likely != nil {
		f.rivals = m.Landings.Clone()
		f.rivals.Remove(likely.Index)
	}
	r.showTaints(m.Steer, true)
	r.assume(f)
	r.decision.Moves = append(r.decision.Moves, m)
}

func (r *run) hold(c *candidate, hold *move.Hold) strategies.Answer {
	r.await(hold)
	answer := strategies.Refused
	switch reason := hold.Reason; {
	case hold.On&move.OnTurn != 0, reason == move.Paused, reason == move.WatchesBroken, reason == move.ClusterUnsettled:
		answer = strategies.Stop
	case reason.Passing(), reason == move.NodeExpected, reason == move.DisruptionBudget && r.budgetCatchingUp(c):
		answer = strategies.Later
	}
	if answer != strategies.Refused {
		r.underWay = true
	}
	// Any of a node's pods would serve an optional move, so one stands for all
	// that are held alike.
	if c.Rank.Optional() {
		key := report{c.Pod.Node, hold.Reason}
		if _, done := r.reported[key]; done {
			return answer
		}
		if r.reported == nil {
			r.reported = map[report]struct{}{}
		}
		r.reported[key] = struct{}{}
	} else if r.hopeless != nil && slices.ContainsFunc(r.held, func(held move.Held) bool { return held.Pod.UID == c.Pod.UID }) {
		return answer
	}
	r.held = append(r.held, move.Held{
		Hold: *hold, Pod: c.Pod, WorkloadUID: r.cluster.WorkloadUID(c.Pod),
		Profile: r.entry.profile.Name, Strategy: r.entry.name, Rank: c.Rank, Why: c.Why, Since: r.now,
	})
	return answer
}

// dropAlternatives forgets the holds on a node's other pods once one has moved
// in their place.
func (r *run) dropAlternatives(c *candidate) {
	r.held = slices.DeleteFunc(r.held, func(held move.Held) bool {
		moot := held.Rank.Optional() && held.Pod.Node == c.Pod.Node
		if moot {
			delete(r.reported, report{held.Pod.Node, held.Reason})
		}
		return moot
	})
}

func (r *run) await(hold *move.Hold) {
	d := r.decision
	switch ungated := d.On&move.OnMoves != 0 && d.Gates == nil; {
	case hold.On&move.OnMoves == 0:
	case ungated || hold.Gate == move.Gate{}:
		d.Gates = nil
	case !slices.Contains(d.Gates, hold.Gate):
		d.Gates = append(d.Gates, hold.Gate)
	}
	d.Waits, d.On = true, d.On|hold.On
	r.LookAgainAt(hold.Until)
}

// LookAgainAt implements strategies.Planner.
func (r *run) LookAgainAt(t time.Time) { r.decision.Again = move.Earliest(r.decision.Again, t) }

// Note implements strategies.Planner.
func (r *run) Note(text string) {
	if !slices.Contains(r.decision.Notes, text) {
		r.decision.Notes = append(r.decision.Notes, text)
	}
}

// DefaultSpread implements strategies.Planner.
func (r *run) DefaultSpread(t *cluster.PodClass) []cluster.Spread {
	return r.predictor.ConfiguredSpread(t)
}
