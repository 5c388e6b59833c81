package move

import (
	"fmt"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
)

// Explanation says why one pod moves, moved or stays. It shares nothing with the
// model. Its JSON form is a stable format, in which the sentences are for people
// and may be reworded.
type Explanation struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// Node is "" for a pod that is unscheduled or gone.
	Node     string      `json:"node,omitempty"`
	Workload cluster.Key `json:"workload"`

	Verdict Verdict `json:"verdict"`
	// Summary is the answer in one sentence.
	Summary string `json:"summary"`
	// Strategy is the one whose proposal Rules and Placement are for, if any made one.
	Strategy string `json:"strategy,omitempty"`
	// To is the likeliest landing of a pod that is moving, free to move or unscheduled.
	To     string `json:"to,omitempty"`
	Method Method `json:"method,omitempty"`
	// Steer are the nodes that its move taints.
	Steer []string `json:"steer,omitempty"`
	// Pinned says that its replacement is nominated to To, and Reserved that its room is held there first.
	Pinned   bool `json:"pinned,omitempty"`
	Reserved bool `json:"reserved,omitempty"`
	// Obstacle is the first thing that keeps the pod from a move that a strategy wants.
	Obstacle *Obstacle `json:"obstacle,omitempty"`

	Strategies []StrategyOpinion `json:"strategies,omitempty"`
	Rules      []RuleResult      `json:"rules,omitempty"`
	Placement  *Placement        `json:"placement,omitempty"`
	// History has the recorded moves that took this pod or made it, newest first.
	History []Record `json:"history,omitempty"`
}

// Verdict sums up an Explanation.
type Verdict string

// The verdicts.
const (
	// PodStays: no strategy wants it moved.
	PodStays Verdict = "Stays"
	// PodHeld: a strategy wants it moved, and an Obstacle keeps it.
	PodHeld Verdict = "Held"
	// PodMovable: a strategy wants it moved, and every rule agrees. For an optional
	// move another pod may still go in its place.
	PodMovable Verdict = "Movable"
	// PodMoving: its move is in flight.
	PodMoving Verdict = "Moving"
	// PodUnscheduled: it has no node yet.
	PodUnscheduled Verdict = "Unscheduled"
	// PodTerminating: it is being deleted, and not by a move in flight.
	PodTerminating Verdict = "Terminating"
	// PodGone: only the record of its move is left.
	PodGone Verdict = "Gone"
)

// Obstacle is a Hold as it is shown.
type Obstacle struct {
	// Reason is "" if the policy's scope leaves the pod out, which is no hold.
	Reason   Reason    `json:"reason,omitempty"`
	Detail   string    `json:"detail"`
	WaitsFor string    `json:"waitsFor,omitempty"`
	Until    time.Time `json:"until,omitzero"`
	// Fix names the setting or annotation that would change the result, if one would.
	Fix string `json:"fix,omitempty"`
}

// Obstacle returns the hold as it is shown, or nil for nil.
func (h *Hold) Obstacle() *Obstacle {
	if h == nil {
		return nil
	}
	return &Obstacle{Reason: h.Reason, Detail: h.Detail, WaitsFor: h.Reason.WaitsFor(), Until: h.Until.UTC(), Fix: h.Fix}
}

// StrategyOpinion is what one strategy makes of a pod.
type StrategyOpinion struct {
	Profile  string `json:"profile"`
	Strategy string `json:"strategy"`
	// Wants says that it would have the pod leave, and Why says why.
	Wants    bool   `json:"wants"`
	Why      string `json:"why,omitempty"`
	Optional bool   `json:"optional,omitempty"`
	// Obstacle is the first thing that holds the pod, or puts it out of the strategy's scope.
	Obstacle *Obstacle `json:"obstacle,omitempty"`
}

// RuleResult is one rule's answer. If no strategy wants the pod moved, it is the
// answer that an optional move would get.
type RuleResult struct {
	// ID and Rule are stable. Question is for people, and may be reworded.
	ID       string `json:"id"`
	Rule     string `json:"rule"`
	Question string `json:"question"`
	// Obstacle is nil if the rule lets the pod go.
	Obstacle *Obstacle `json:"obstacle,omitempty"`
	// Skipped marks a rule that has nothing to judge unless a strategy wants a move.
	Skipped bool `json:"skipped,omitempty"`
}

// Placement is what the scheduler would make of a pod's replacement, or of a pod
// that is unscheduled.
type Placement struct {
	// Fitting of all the NodeCount nodes pass every filter.
	Fitting   int `json:"fitting"`
	NodeCount int `json:"nodeCount"`
	// Problem says why there is no winner, if there is none.
	Problem string `json:"problem,omitempty"`
	// Nodes are the best that fit, then some that don't. The pod's own is among them.
	Nodes []NodeResult `json:"nodes,omitempty"`
}

// NodeResult is what the scheduler would make of one node.
type NodeResult struct {
	Node string `json:"node"`
	// Current marks the node that the pod is on.
	Current bool `json:"current,omitempty"`
	// CouldWin marks the best node, and those that tie with it or nearly.
	CouldWin bool `json:"couldWin,omitempty"`
	// Filter is the scheduler's plugin that refuses the node, and Refusal its words.
	Filter  string `json:"filter,omitempty"`
	Refusal string `json:"refusal,omitempty"`
	// Total is the sum of each score times its weight.
	Total  int64       `json:"total"`
	Scores []NodeScore `json:"scores,omitempty"`
	// Drawback says why a landing here would not do, although the pod fits.
	Drawback string `json:"drawback,omitempty"`
}

// NodeScore is one scheduler plugin's score, from 0 to 100.
type NodeScore struct {
	Plugin string `json:"plugin"`
	Score  int64  `json:"score"`
	Weight int64  `json:"weight"`
}

// HistoryOf picks the records of the moves that took a pod or made it, newest first.
func HistoryOf(namespace, pod string, records []Record) []Record {
	var history []Record
	for i := range records {
		if r := &records[i]; r.Namespace == namespace && (r.Pod == pod || r.Replacement == pod) {
			history = append(history, *r)
		}
	}
	slices.SortStableFunc(history, func(a, b Record) int { return b.Started.Compare(a.Started) })
	return history
}

// ExplainGone explains a pod that no longer exists. It reports false if no record names it.
func ExplainGone(namespace, pod string, records []Record) (Explanation, bool) {
	history := HistoryOf(namespace, pod, records)
	if len(history) == 0 {
		return Explanation{}, false
	}
	last := &history[0]
	e := Explanation{Namespace: namespace, Pod: pod, Workload: last.Workload, Verdict: PodGone, History: history}
	if last.Pod != pod {
		e.Summary = fmt.Sprintf("It is gone, and no recorded move took it. It was the replacement for %s.", last.Pod)
		return e, true
	}
	e.Strategy, e.Method, e.To, e.Pinned, e.Reserved = last.Strategy, last.Method, last.Landed, last.Pinned, last.Reserved
	e.Summary = fmt.Sprintf("It is gone: %s moved it, because %s.", last.Strategy, last.Why)
	return e, true
}
