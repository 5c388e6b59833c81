// Package move holds the words that every other package shares: a Change in the
// cluster, the Key that it triggers, the Move or Hold that is decided, and the
// Outcome.
package move

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
)

// Rank orders the reasons for moving a pod. A move may worsen only what ranks
// below it, which is why every run ends and no two strategies fight.
type Rank uint8

// The ranks, most important first.
const (
	CleanUp Rank = iota + 1
	HardRule
	HardSpread
	// Placing is for the sake of a Pending pod.
	Placing
	SoftSpread
	Preference
	// Packing is for the sake of using fewer nodes.
	Packing
	Load
)

// Optional reports whether moves of this rank are improvements, not repairs.
func (r Rank) Optional() bool { return r > HardRule }

// FreesRoom reports whether moves of this rank free room on a node, for a Pending pod or to empty it.
func (r Rank) FreesRoom() bool { return r == Placing || r == Packing }

// Searches reports whether finding a move of this rank takes a search of the whole cluster.
func (r Rank) Searches() bool { return r.FreesRoom() || r == Load }

// Method is how a pod is made to leave.
type Method string

// The methods. Only Evict and Surge go through the Eviction API.
const (
	Evict Method = "Evict"
	// Delete bypasses disruption budgets, and needs evictionPolicy: Delete.
	Delete Method = "Delete"
	// SoftEvict only annotates the pod, for something else to remove.
	SoftEvict Method = "SoftEvict"
	// Surge starts the replacement first, and evicts once that is Ready.
	Surge Method = "Surge"
)

// Move is the decision to evict one pod.
type Move struct {
	Pod *cluster.Pod
	// WorkloadUID is "" if the model lacks the workload's own object.
	WorkloadUID types.UID
	Profile     string
	Strategy    string
	Rank        Rank
	// Why says in a few words what is wrong with the pod where it is.
	Why string
	// Goal is zero for a move that is worth making by itself.
	Goal Goal
	// GoalProfile is the profile whose strategy pursues the goal, if that is not Profile.
	GoalProfile string
	// Keep is nil unless what the goal frees is to be kept free.
	Keep *Keep

	// To is the likeliest landing. It is "" if none was predicted.
	To string
	// Landings are all the nodes that could win, To among them.
	Landings cluster.NodeSet
	// Winners names them, best first. Only a dry run's move has them, since they can be thousands and only plan shows them.
	Winners []string
	// Leaves is the topology key whose value must change for the move to have
	// helped. If it is "", another node is enough.
	Leaves string
	// Tie says that the pod's own node scored as well as To, so the scheduler may send it back.
	Tie bool
	// Replaced says that a replacement is expected.
	Replaced bool

	Method Method
	// Steer are the nodes that are tainted PreferNoSchedule until the replacement is bound.
	Steer []string
	// Pinned says that the replacement is nominated to To. Only a pinned move has a Reservation.
	Pinned      bool
	Reservation Reservation
	// Downtime estimates for how long the workload will have no Ready pod.
	Downtime time.Duration
	// AskedBy is who says that they asked for the move, or "".
	AskedBy string
	// NodeAskedFor says that they named To.
	NodeAskedFor bool
	// GracePeriod overrides the pod's own, in seconds.
	GracePeriod *int64
	// Siblings is set if only the cluster can remember that the pod's owner is short of it.
	Siblings *Siblings
	// Background says that the pod has been asked to leave, and something else is to remove it.
	Background bool

	Decided time.Time
	// Cause is the trigger behind the move, and Span the run that decided it.
	Cause Cause
	Span  SpanRef
}

// Siblings are the other live pods of an owner whose size reseat can't read.
type Siblings struct {
	Pods []*cluster.Pod
	// Replacing says that this process has other moves of theirs in flight, which explain a missing pod.
	Replacing bool
}

// Outcome is how a move ended.
type Outcome string

// The outcomes.
const (
	Helped       Outcome = "Helped"
	DidNotHelp   Outcome = "DidNotHelp"
	Pending      Outcome = "Pending"
	NeverCreated Outcome = "NeverCreated"
	NeverReady   Outcome = "NeverReady"
	// Crashed means that the replacement of a healthy pod turned Ready, and then restarted or lost Ready.
	Crashed Outcome = "Crashed"
	// Cancelled means that the workload was deleted, scaled down or rolled
	// meanwhile, so that there is no replacement to judge.
	Cancelled Outcome = "Cancelled"
)

// Outcomes lists every outcome.
func Outcomes() []Outcome {
	return []Outcome{Helped, DidNotHelp, Pending, NeverCreated, NeverReady, Crashed, Cancelled}
}

// Failed reports whether the workload was left without a Ready replacement.
func (o Outcome) Failed() bool {
	return o == Pending || o == NeverCreated || o == NeverReady || o == Crashed
}

// Result is the end of a Move.
type Result struct {
	Move    *Move
	Outcome Outcome
	Detail  string
	// Replacement and Landed are "" if there was none, or it was never bound.
	Replacement string
	Landed      string
	Evicted     time.Time
	Ended       time.Time
	// Downtime is how long the move left its workload with no available pod, until it ended.
	Downtime time.Duration
	// PutBack says that a surge was given up, and the pod stays. Evicted is then
	// when it was released.
	PutBack bool
	// Revises is the outcome that was reported for the move before its probation failed, or "".
	Revises Outcome
}
