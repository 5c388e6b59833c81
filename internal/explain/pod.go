// Package explain answers questions: why does this pod move or stay, and what would a whole
// run do. It asks the same strategies and rules as a real run, on scratch state, so that a
// question can't change a decision.
package explain

import (
	"cmp"
	"fmt"
	"strings"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/internal/search"
	"reseat.dev/reseat/internal/tracker"
	"reseat.dev/reseat/strategies"
)

// Scratch is the planner's state as a question sees it. Each part is read-only, or a copy.
type Scratch struct {
	*rules.Environment
	Throttle rules.Throttle
	Search   func(*rules.Strategy) search.Reader
	// Effort returns copies of a strategy's effort and of the goals.
	Effort func(*rules.Strategy) (*strategies.Effort, *tracker.Goals)
}

func (s *Scratch) contextOf(strategy *rules.Strategy) *rules.Context {
	return &rules.Context{Environment: s.Environment, Strategy: strategy, Mode: rules.Live, Throttle: s.Throttle, Search: s.Search(strategy)}
}

// Pod says why a pod would move or stay, as things are now. It reports false if there is no such pod.
func Pod(s *Scratch, namespace, name string) (move.Explanation, bool) {
	pod := s.Cluster.Pod(namespace, name)
	if pod == nil || pod.Assumed && !s.Moves.IsReplacement(pod) {
		return move.Explanation{}, false
	}
	e := move.Explanation{Namespace: namespace, Pod: name, Node: pod.Node, Workload: pod.Workload()}
	for _, m := range s.Moves.InFlight() {
		if m.Pod.UID == pod.UID {
			e.Verdict, e.Strategy, e.To, e.Method, e.Steer = move.PodMoving, m.Strategy, m.To, m.Method, m.Steer
			e.Pinned, e.Reserved = m.Pinned, m.Reservation != move.NoReservation
			e.Summary = fmt.Sprintf("It is being moved%s%s, because %s.", toward(m.To), manner(&e), m.Why)
			return e, true
		}
	}
	switch {
	case pod.Assumed:
		e.Verdict, e.Node, e.To = move.PodUnscheduled, "", pod.Node
		e.Summary = fmt.Sprintf("It replaces a pod that was moved, and is expected on %s.", pod.Node)
	case pod.Terminating:
		e.Verdict, e.Summary = move.PodTerminating, "It is terminating, so there is nothing to move."
	default:
		s.askStrategies(pod, &e)
		if pod.Node == "" && pod.Live() {
			s.explainUnscheduled(pod, &e)
		}
	}
	return e, true
}

func (s *Scratch) askStrategies(pod *cluster.Pod, e *move.Explanation) {
	var best *evaluation
	// fallback is the strategy whose profile the rules go by if none proposes the pod.
	var fallback *rules.Context
	for _, strategy := range s.Strategies {
		ctx := s.contextOf(strategy)
		opinion := move.StrategyOpinion{Profile: strategy.Profile.Name, Strategy: strategy.Name, Obstacle: ctx.Exclusion(pod)}
		if fallback == nil || opinion.Obstacle == nil {
			fallback = ctx
		}
		var own *evaluation
		for _, proposal := range s.proposalsFor(ctx, pod) {
			if next := evaluate(ctx, proposal, true); next.outranks(own) {
				own = next
			}
		}
		if own != nil {
			opinion.Wants, opinion.Why, opinion.Optional, opinion.Obstacle = true, own.candidate.Why, own.candidate.Rank.Optional(), own.obstacle
			if own.outranks(best) {
				best = own
			}
		}
		e.Strategies = append(e.Strategies, opinion)
	}

	switch {
	case best != nil:
		best.conclude(e)
	case fallback == nil:
		e.Verdict, e.Summary = move.PodStays, "It stays: the policy enables no strategy."
	default:
		supposed := strategies.Proposal{Pod: pod, Rank: move.Load}
		if !pod.Live() || s.Cluster.Node(pod.Node) == nil {
			supposed.Rank = move.CleanUp
		}
		v := evaluate(fallback, supposed, false)
		e.Verdict, e.Summary, e.Rules, e.Placement = move.PodStays, "It stays: no strategy wants it moved.", v.results, v.placement()
	}
}

// evaluation is one proposal, and every rule's answer to it.
type evaluation struct {
	ctx       *rules.Context
	candidate *rules.Candidate
	// proposed is false if no strategy made the proposal, and it is only supposed.
	proposed bool
	inScope  bool
	results  []move.RuleResult
	obstacle *move.Obstacle
}

// evaluate asks every rule, where a real run stops at the first that holds the pod.
func evaluate(ctx *rules.Context, proposal strategies.Proposal, proposed bool) *evaluation {
	exclusion := ctx.Exclusion(proposal.Pod)
	v := &evaluation{ctx: ctx, candidate: rules.NewCandidate(ctx, proposal), proposed: proposed, inScope: exclusion == nil}
	v.results = []move.RuleResult{
		{ID: "opt-in", Rule: "its namespace has opted in", Question: "Has its namespace opted in?", Obstacle: ctx.NotOptedIn(proposal.Pod.Namespace).Obstacle()},
		{ID: "scope", Rule: "within the policy's scope", Question: "Do the policy's selectors take it in?", Obstacle: exclusion},
	}
	for _, rule := range rules.All {
		result := move.RuleResult{ID: rule.ID, Rule: rule.Text, Question: rule.Question, Skipped: rule.NeedsProposal && !proposed}
		if !result.Skipped {
			result.Obstacle = rule.Check(ctx, v.candidate).Obstacle()
		}
		v.results = append(v.results, result)
	}
	for _, result := range v.results {
		v.obstacle = cmp.Or(v.obstacle, result.Obstacle)
	}
	return v
}

// outranks prefers a proposal that passes every rule, and then one that is within the policy's scope.
func (v *evaluation) outranks(other *evaluation) bool {
	return other == nil || v.obstacle == nil && other.obstacle != nil || v.inScope && !other.inScope
}

func (v *evaluation) conclude(e *move.Explanation) {
	ctx, c := v.ctx, v.candidate
	e.Strategy, e.Rules, e.Obstacle, e.Placement = ctx.Strategy.Name, v.results, v.obstacle, v.placement()
	if v.obstacle != nil {
		e.Verdict, e.Summary = move.PodHeld, fmt.Sprintf("It is held: %s.", v.obstacle.Detail)
		return
	}
	e.Verdict, e.To, e.Method, e.Steer = move.PodMovable, c.To(), rules.Method(ctx, c), rules.SteeredNodes(ctx, c)
	e.Pinned, e.Reserved = c.Pinned, c.Reservation != move.NoReservation
	e.Summary = fmt.Sprintf("It is free to move%s%s, because %s.", toward(e.To), manner(e), c.Why)
	if ctx.ModeOf(e.Namespace) == rules.DryRun {
		e.Summary += " Its namespace is in a dry run, so that is only reported."
	}
}

func toward(node string) string {
	if node == "" {
		return ""
	}
	return " to " + node
}

func manner(e *move.Explanation) (text string) {
	if e.Method == move.Surge {
		text = " by surge"
	}
	if len(e.Steer) > 0 {
		text += ", steered off " + strings.Join(e.Steer, ", ")
	}
	if e.Pinned {
		text += ", pinned there"
	}
	if e.Reserved {
		text += " with its room reserved"
	}
	return text
}

func (s *Scratch) explainUnscheduled(pod *cluster.Pod, e *move.Explanation) {
	prediction := s.Predictor.Predict(pod.PodClass, placement.Options{Explain: true})
	e.Placement = describe(s.Cluster, &prediction, nil, noDrawback)
	if e.Verdict != move.PodStays {
		return
	}
	e.Verdict, e.Rules = move.PodUnscheduled, nil
	switch {
	case pod.Gated:
		e.Summary = "It has no node: a scheduling gate keeps the scheduler from looking."
	case prediction.Hold != nil:
		e.Summary = fmt.Sprintf("It has no node: %s.", prediction.Hold.Detail)
	case pod.Unschedulable() != "":
		e.To = prediction.Likely.Name
		e.Summary = fmt.Sprintf("It has no node, although it seems to fit on %s. The scheduler last said: %s", e.To, pod.Unschedulable())
	default:
		e.To = prediction.Likely.Name
		e.Summary = fmt.Sprintf("It has no node yet, and fits on %s.", e.To)
	}
}
