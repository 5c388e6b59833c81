// Package rules has the conditions that every move must meet, one to a file. A rule reads
// a Context and a Candidate, and returns a hold or nil. It changes nothing but the
// Candidate, so plan, explain and the status page can ask it without affecting a decision.
package rules

import "reseat.dev/reseat/internal/move"

// Rule is one condition that every move must meet.
type Rule struct {
	// ID and Text appear in explain's JSON, and are stable.
	ID, Text string
	// Question is what people are shown. The rule passes if the answer is yes.
	Question string
	Check    func(*Context, *Candidate) *move.Hold
	// Pacing rules say when a pod may move, and not whether.
	Pacing bool
	// NeedsProposal marks a rule that has nothing to judge unless a strategy wants the pod moved.
	NeedsProposal bool
}

// All are checked in this order, and the first hold is the one reported. Lasting
// reasons come before passing ones, and prediction comes late because it is expensive.
var All = []Rule{
	{ID: "protection", Text: "not protected", Question: "Do the policy and its annotations let it move?", Check: protection},
	{ID: "steady", Text: "its workload is steady", Question: "Is its workload free of rollouts, scaling and drains?", Check: steady},
	{ID: "backoff", Text: "not on back-off", Question: "Did earlier moves of its workload go well?", Check: backoff},
	{ID: "stable", Text: "the cluster is calm", Question: "Is reseat free to evict: not paused, and no nodes going down?", Check: stable, Pacing: true},
	{ID: "window", Text: "within its window", Question: "Do the windows allow a move at this time?", Check: window},
	{ID: "strategy", Text: "the strategy is ready", Question: "Does the strategy itself see no obstacle?", Check: strategyReady, NeedsProposal: true},
	{ID: "surge", Text: "it can surge, if it asks to", Question: "Can it surge, if it asks to?", Check: surgeable},
	{ID: "spare", Text: "its workload can spare it", Question: "Can its workload spare a replica?", Check: spare, Pacing: true},
	{ID: "eviction", Text: "the API would allow it", Question: "Would its disruption budget allow the eviction?", Check: evictable},
	{ID: "throttle", Text: "the throttle allows it", Question: "Do the rate and the limits allow another move?", Check: throttle, Pacing: true},
	{ID: "landing", Text: "the move will help", Question: "Would it land on a node where that helps?", Check: landing, NeedsProposal: true},
	{ID: "landing-free", Text: "its landing is free", Question: "Is that node ready to take it now?", Check: landingFree, Pacing: true, NeedsProposal: true},
}

// Check returns the first rule's hold, or nil if the move may start now.
func Check(ctx *Context, c *Candidate) *move.Hold { return check(ctx, c, true) }

func check(ctx *Context, c *Candidate, withPacing bool) *move.Hold {
	for i := range All {
		if rule := &All[i]; withPacing || !rule.Pacing {
			if hold := rule.Check(ctx, c); hold != nil {
				return hold
			}
		}
	}
	return nil
}
