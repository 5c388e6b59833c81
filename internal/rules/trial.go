package rules

import (
	"cmp"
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
	ctx := t.Covering(proposal.Pod)
	c := NewCandidate(ctx, proposal)
	for i := range All {
		if rule := &All[i]; !rule.Pacing && !rule.NeedsProposal {
			hold := rule.Check(ctx, c)
			if hold != nil && !hold.Reason.Passing() && (hold.Reason != move.DisruptionBudget || !t.BudgetCatchingUp(c.Pod)) {
				return hold
			}
		}
	}
	return cmp.Or(strategyReady(ctx, c), lastingWait(ctx, c), leavesDataBehind(ctx, c.Pod))
}

// trialCandidate is a candidate about which only landings are asked.
func (t trials) trialCandidate(proposal strategies.Proposal) (*Context, *Candidate) {
	ctx, pod := t.Covering(proposal.Pod), proposal.Pod
	return ctx, &Candidate{Proposal: proposal, Node: ctx.Cluster.Node(pod.Node), surges: wantsSurge(ctx, pod), Next: ctx.Cluster.Replacement(pod)}
}

// likings predicts in full. For a consolidation it leaves the old pod out, so that the pod's own node
// shows how well its preferences are met now. While the old pod stops, that node looks no better than any other.
func likings(ctx *Context, c *Candidate) placement.Prediction {
	if !c.Consolidates {
		_, all := predictFor(ctx, c, true)
		return all
	}
	options := placement.Options{Reserved: ctx.Reserved(), Explain: true}
	defer ctx.Cluster.Try()()
	ctx.Cluster.Delete(c.Pod.Key())
	return ctx.Predictor.Predict(c.Next, options)
}

func (t trials) FirstLanding(proposal strategies.Proposal, nodes iter.Seq[*cluster.NodeState]) *cluster.NodeState {
	ctx, c := t.trialCandidate(proposal)
	fault := faultFinder(ctx, c)
	var all placement.Prediction
	if c.Next.HasPreferences() {
		if all = likings(ctx, c); all.Hold != nil {
			return nil
		}
	}
	allowed := func(yield func(*cluster.NodeState) bool) {
		for node := range nodes {
			overrules := all.Nodes == nil && c.Next.Rules.Dislikes(node.Node) ||
				all.Nodes != nil && (all.VerdictOn(node).Filter != "" || all.VerdictOn(node).LikedLess(c.Next, all.VerdictOn(all.Likely)) != "")
			if !overrules && wouldDo(ctx, c, fault, node) && !yield(node) {
				return
			}
		}
	}
	defer ctx.Cluster.Try()()
	if !c.surges {
		ctx.Cluster.Put(c.Pod.Leaving())
	}
	// A replacement that shuns its predecessor is placed once that has gone. Only a taint can guide it then.
	landing := ctx.Predictor.FirstFit(c.Next, allowed)
	if landing == nil && !c.surges && ctx.Flags.Steer && len(c.Next.AntiAffinity) > 0 {
		ctx.Cluster.Delete(c.Pod.Key())
		return ctx.Predictor.FirstFit(c.Next, allowed)
	}
	return landing
}

func (t trials) WhyNoLanding(proposal strategies.Proposal, nodes []*cluster.NodeState) *move.Hold {
	ctx, c := t.trialCandidate(proposal)
	all, fault := likings(ctx, c), faultFinder(ctx, c)
	if all.Hold != nil {
		return nil
	}
	var first *move.Hold
	for _, node := range nodes {
		v := all.VerdictOn(node)
		switch found := fault(node); {
		case found == unhelpful, v.Filter == "NodeResourcesFit", !ctx.Cluster.NodeMatches(c.Next.Rules).Admits(node):
		case v.Filter != "":
			first = cmp.Or(first, move.Holdf(move.NoRoom, move.OnRoom, "%s has room, but refuses it: %s", node.Name, v.Reason))
		case found != nil:
			return found.hold(c, node)
		case v.LikedLess(c.Next, all.VerdictOn(all.Likely)) != "":
			return move.Holdf(move.Conflict, move.OnRoom, "%s has room, but its own preferences speak against that node (%s)", node.Name, v.LikedLess(c.Next, all.VerdictOn(all.Likely)))
		case len(c.Next.AntiAffinity) > 0 && !ctx.Flags.Steer && t.FirstLanding(proposal, slices.Values([]*cluster.NodeState{node})) == nil:
			return move.Holdf(move.CannotPin, move.OnRoom, "by its anti-affinity, its replacement fits on %s only once it has gone, which is too late for a pin", node.Name).Fixf("use --steer")
		default:
			return mustAvoid(ctx, c, node)
		}
	}
	return first
}

func (t trials) Fits(pod *cluster.Pod, node *cluster.NodeState) bool {
	stalled := slices.ContainsFunc(t.Moves.Stalls(t.Now), func(stall tracker.Stall) bool { return stall.Node == node.Name })
	return !stalled && t.Predictor.Unsafe(pod.PodClass, node) == nil && t.Predictor.Fits(pod.PodClass, node)
}

func (t trials) BackingOff(pod *cluster.Pod) *move.Hold {
	return t.Moves.BackingOff(ratelimit.Request{Pod: pod}, t.Now)
}
