package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/strategies"
)

// rulesOfAWish have nothing to judge unless a strategy wants the pod moved.
var rulesOfAWish = []string{"the strategy is ready", "the move will help", "its landing is free"}

// ExplainPod says why a pod would move or stay, as things are now. It decides
// nothing, and reports false if there is no such pod.
func (s *Session) ExplainPod(namespace, name string) (move.Explanation, bool) {
	s.showRehearsed(false)
	pod := s.cluster.Pod(namespace, name)
	if pod == nil || pod.Assumed && !slices.ContainsFunc(s.flights, func(f *flight) bool { return f.replacement != nil && f.replacement.UID == pod.UID }) {
		return move.Explanation{}, false
	}
	e := move.Explanation{Namespace: namespace, Pod: name, Node: pod.Node, Workload: pod.Workload()}
	if i := slices.IndexFunc(s.flights, func(f *flight) bool { return f.Pod.UID == pod.UID }); i >= 0 {
		f := s.flights[i]
		e.Verdict, e.Strategy, e.To, e.Method, e.Steer = move.PodMoving, f.Strategy, f.To, f.Method, f.Steer
		e.Summary = fmt.Sprintf("It is being moved%s%s, because %s.", toward(f.To), manner(f.Method, f.Steer), f.Why)
		return e, true
	}
	switch {
	case pod.Assumed:
		e.Verdict, e.Node, e.To = move.PodUnscheduled, "", pod.Node
		e.Summary = fmt.Sprintf("It replaces a pod that was moved, and is expected on %s.", pod.Node)
	case pod.Terminating:
		e.Verdict, e.Summary = move.PodTerminating, "It is terminating, so there is nothing to move."
	default:
		// The rules take notes to save themselves work, and a question leaves no trace.
		homeless, crowdedOut := s.homeless, s.crowdedOut
		s.homeless, s.crowdedOut = maps.Clone(homeless), maps.Clone(crowdedOut)
		s.explainLive(pod, &e)
		s.homeless, s.crowdedOut = homeless, crowdedOut
	}
	return e, true
}

// hearing is one wish to move the pod, and every rule's answer to it.
type hearing struct {
	run       *run
	candidate *candidate
	rules     []move.RuleResult
	obstacle  *move.Obstacle
	inScope   bool
}

// outranks prefers a wish that is granted, then one that the policy lets count.
func (h *hearing) outranks(other *hearing) bool {
	return other == nil || h.obstacle == nil && other.obstacle != nil || h.inScope && !other.inScope
}

func (s *Session) explainLive(pod *cluster.Pod, e *move.Explanation) {
	var best *hearing
	var fallback *run
	for _, entry := range s.entries {
		r := s.bystander(entry)
		opinion := move.StrategyOpinion{Profile: entry.profile.Name, Strategy: entry.name, Obstacle: r.exclusion(pod)}
		if fallback == nil || opinion.Obstacle == nil {
			fallback = r
		}
		var own *hearing
		for _, proposal := range r.wishesFor(pod) {
			if h := r.hear(proposal, true); h.outranks(own) {
				own = h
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
		unwished := strategies.Proposal{Pod: pod, Rank: move.Load}
		if !pod.Live() || s.cluster.Node(pod.Node) == nil {
			unwished.Rank = move.CleanUp
		}
		h := fallback.hear(unwished, false)
		e.Verdict, e.Summary, e.Rules, e.Placement = move.PodStays, "It stays: no strategy wants it moved.", h.rules, h.placement(false)
	}
	if pod.Node == "" && pod.Live() {
		s.explainUnscheduled(pod, e)
	}
}

// bystander returns a run that can put questions to the rules. Nothing reads what it decides.
func (s *Session) bystander(e *entry) *run {
	return &run{Session: s, entry: e, decision: &Decision{}, mode: Live, ledger: s.real, findings: &findings{}, probing: true}
}

// hear asks every rule, where a real run stops at the first that says no.
func (r *run) hear(proposal strategies.Proposal, wished bool) *hearing {
	h := &hearing{run: r, candidate: r.candidate(proposal)}
	r.findings = &findings{}
	exclusion := r.exclusion(proposal.Pod)
	h.inScope = exclusion == nil
	h.rules = []move.RuleResult{
		{Rule: "its namespace has opted in", Obstacle: r.notOptedIn(proposal.Pod.Namespace).Obstacle()},
		{Rule: "within the policy's scope", Obstacle: exclusion},
	}
	for _, rule := range rules {
		if !wished && slices.Contains(rulesOfAWish, rule.name) {
			h.rules = append(h.rules, move.RuleResult{Rule: rule.name, Skipped: true})
		} else {
			h.rules = append(h.rules, move.RuleResult{Rule: rule.name, Obstacle: rule.check(r, h.candidate).Obstacle()})
		}
	}
	for _, result := range h.rules {
		h.obstacle = cmp.Or(h.obstacle, result.Obstacle)
	}
	return h
}

func (h *hearing) conclude(e *move.Explanation) {
	r, c := h.run, h.candidate
	e.Strategy, e.Rules, e.Obstacle, e.Placement = r.entry.name, h.rules, h.obstacle, h.placement(true)
	if h.obstacle != nil {
		e.Verdict, e.Summary = move.PodHeld, fmt.Sprintf("It is held: %s.", h.obstacle.Detail)
		return
	}
	e.Verdict, e.To, e.Method, e.Steer = move.PodMovable, c.to(), r.methodFor(c), r.steering(c)
	e.Summary = fmt.Sprintf("It is free to move%s%s, because %s.", toward(e.To), manner(e.Method, e.Steer), c.Why)
	if r.ModeOf(e.Namespace) == DryRun {
		e.Summary += " Its namespace is in a dry run, so that is only reported."
	}
}

func toward(node string) string {
	if node == "" {
		return ""
	}
	return " to " + node
}

func manner(method move.Method, steer []string) (text string) {
	if method == move.Surge {
		text = " by surge"
	}
	if len(steer) > 0 {
		text += ", steered off " + strings.Join(steer, ", ")
	}
	return text
}

func (s *Session) explainUnscheduled(pod *cluster.Pod, e *move.Explanation) {
	prediction := s.predictor.Predict(pod.PodClass, placement.Options{Explain: true})
	e.Placement = s.describe(&prediction, nil, func(*cluster.NodeState) string { return "" })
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
