// Package rules has the conditions that every move must meet, one to a file. A rule reads
// a Context and a Candidate, and returns a hold or nil. It changes nothing but the
// Candidate, so plan, explain and the status page can ask it without affecting a decision.
package rules

import "reseat.dev/reseat/internal/move"

// Rule is one condition that every move must meet.
type Rule struct {
	// ID is stable, and appears in explain's JSON. Text is for people, and may be reworded.
	ID, Text string
	Check    func(*Context, *Candidate) *move.Hold
	// Pacing rules say when a pod may move, and not whether.
	Pacing bool
	// NeedsProposal marks a rule that has nothing to judge unless a strategy wants the pod moved.
	NeedsProposal bool
}

// All are checked in this order, and the first hold is the one reported. Lasting
// reasons come before passing ones, and prediction comes late because it is expensive.
var All = []Rule{
	{ID: "protection", Text: "not protected", Check: protection},
	{ID: "steady", Text: "its workload is steady", Check: steady},
	{ID: "backoff", Text: "not on back-off", Check: backoff},
	{ID: "stable", Text: "the cluster is calm", Check: stable, Pacing: true},
	{ID: "window", Text: "within its window", Check: window},
	{ID: "strategy", Text: "the strategy is ready", Check: strategyReady, NeedsProposal: true},
	{ID: "surge", Text: "it can surge, if it asks to", Check: surgeable},
	{ID: "spare", Text: "its workload can spare it", Check: spare, Pacing: true},
	{ID: "eviction", Text: "the API would allow it", Check: evictable},
	{ID: "throttle", Text: "the throttle allows it", Check: throttle, Pacing: true},
	{ID: "landing", Text: "the move will help", Check: landing, NeedsProposal: true},
	{ID: "landing-free", Text: "its landing is free", Check: landingFree, Pacing: true, NeedsProposal: true},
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
