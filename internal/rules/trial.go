package rules

import (
	"iter"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/internal/tracker"
	"reseat.dev/reseat/ratelimit"
	"reseat.dev/reseat/strategies"
)

// budgetLag is how long a disruption budget may take to count a Ready replacement.
const budgetLag = 5 * time.Second

// BudgetCatchingUp reports whether reseat's own last move explains why the pod's disruption budget allows nothing.
func (o Observer) BudgetCatchingUp(pod *cluster.Pod) bool {
	if o.Moves.Replacing(pod.Workload()) > 0 {
		return true
	}
	for _, sibling := range o.Cluster.Workload(pod.Workload()).Pods {
		if until := o.Moves.ArrivedAt(sibling).Add(budgetLag); o.Now.Before(until) {
			o.LookAgainAt(until)
			return true
		}
	}
	return false
}

// trials implements strategies.Trials.
type trials struct{ Observer }

// Trials must be called before any what-if, because it settles which Pending pods have room reserved.
func (o Observer) Trials() strategies.Trials {
	o.Reserved()
	return trials{o}
}

func (t trials) Immovable(proposal strategies.Proposal) *move.Hold {
	c := NewCandidate(t.Context, proposal)
	for i := range All {
		if rule := &All[i]; !rule.Pacing && !rule.NeedsProposal {
			hold := rule.Check(t.Context, c)
			if hold != nil && !hold.Reason.Passing() && (hold.Reason != move.DisruptionBudget || !t.BudgetCatchingUp(c.Pod)) {
				return hold
			}
		}
	}
	for _, check := range [...]func(*Context, *Candidate) *move.Hold{strategyReady, lastingWait} {
		if hold := check(t.Context, c); hold != nil {
			return hold
		}
	}
	return leavesDataBehind(t.Context, c.Pod)
}

func (t trials) FirstLanding(proposal strategies.Proposal, nodes iter.Seq[*cluster.NodeState]) *cluster.NodeState {
	ctx := t.Context
	c := &Candidate{Proposal: proposal, Node: ctx.Cluster.Node(proposal.Pod.Node), surges: wantsSurge(ctx, proposal.Pod), Next: ctx.Cluster.Replacement(proposal.Pod)}
	fault := faultFinder(ctx, c)
	var all placement.Prediction
	if c.Next.HasPreferences() {
		if _, all = predictFor(ctx, c, true); all.Hold != nil {
			return nil
		}
	}
	defer ctx.Cluster.Try()()
	if !c.surges {
		ctx.Cluster.Put(c.Pod.Leaving())
	}
	return ctx.Predictor.FirstFit(c.Next, func(yield func(*cluster.NodeState) bool) {
		for node := range nodes {
			overrules := all.Nodes == nil && c.Next.Rules.Dislikes(node.Node) ||
				all.Nodes != nil && (all.VerdictOn(node).Filter != "" || all.VerdictOn(node).LikedLess(c.Next, all.VerdictOn(all.Likely)) != "")
			if !overrules && wouldDo(ctx, c, fault, node) && !yield(node) {
				return
			}
		}
	})
}

func (t trials) Fits(pod *cluster.Pod, node *cluster.NodeState) bool {
	stalled := slices.ContainsFunc(t.Moves.Stalls(t.Now), func(stall tracker.Stall) bool { return stall.Node == node.Name })
	return !stalled && t.Predictor.Unsafe(pod.PodClass, node) == nil && t.Predictor.Fits(pod.PodClass, node)
}

func (t trials) BackingOff(pod *cluster.Pod) *move.Hold {
	return t.Moves.BackingOff(ratelimit.Request{Pod: pod}, t.Now)
}
