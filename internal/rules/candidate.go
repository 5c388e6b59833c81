package rules

import (
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/internal/search"
	"reseat.dev/reseat/strategies"
)

// Candidate is a proposal, with what the rules have worked out about it.
type Candidate struct {
	strategies.Proposal
	// Node is nil for a pod that is unscheduled, or whose node is gone.
	Node *cluster.NodeState
	// Replicas counts a pod as Serving only once it is available.
	Replicas cluster.Replicas
	// takesBack says that the pod is a failed replacement, so that moving it again costs nothing.
	takesBack bool
	// surges says that the replacement would start before the pod is evicted.
	surges bool

	// architectures remembers which of them the pod is known to run on.
	architectures map[string]bool

	// Next is the replacement's class. It and Prediction are set by the landing rule, if that had to predict.
	Next       *cluster.PodClass
	Prediction placement.Prediction
	// steer are the nodes that must gain a taint for the move to help.
	steer []string
	// Pinned says that the replacement is to be nominated to the prediction's one winner.
	Pinned      bool
	Reservation move.Reservation
	// triesElsewhere says that a clean-up is judged as a move to another node.
	triesElsewhere bool
	// followsOldPod says that the replacement will be Pending until the old pod is gone, which ends a nomination.
	followsOldPod bool
	// chancy says that the move helps in most of the scheduler's samples, and not in all.
	chancy bool
	// Tie says that the move helps only if the scheduler breaks a tie against the pod's own node.
	Tie bool

	// Finding is for the search budget.
	Finding search.Finding
	// Requests has the times at which the answer may change by itself, as when a strategy's objection runs out.
	Requests Requests
}

// NewCandidate returns a Candidate that no rule has seen yet.
func NewCandidate(ctx *Context, proposal strategies.Proposal) *Candidate {
	pod := proposal.Pod
	c := &Candidate{Proposal: proposal, Node: ctx.Cluster.Node(pod.Node), takesBack: ctx.Strategy.Name == move.TakeBack}
	c.Replicas, c.Requests.Again = ctx.Moves.Replicas(pod, ctx.Now)
	c.surges = !c.takesBack && wantsSurge(ctx, pod)
	return c
}

// Replaced reports whether the pod's owner will make another.
func (c *Candidate) Replaced() bool {
	return !c.Pod.Finished() && !c.Pod.Bare() && (c.Pod.Owner.Kind != cluster.KindDaemonSet || c.Rank == move.CleanUp)
}

// To returns the likeliest landing, or "".
func (c *Candidate) To() string {
	if c.Prediction.Likely == nil {
		return ""
	}
	return c.Prediction.Likely.Name
}

// ForSearch returns the proposal as the search budget knows it.
func (c *Candidate) ForSearch() search.Proposal {
	return search.Proposal{Pod: c.Pod, Rank: c.Rank, Leaves: c.Leaves}
}
