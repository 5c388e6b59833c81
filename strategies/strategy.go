package strategies

import (
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// Strategy names pods that should leave. It has no client, clock or logger, and
// whether a pod may in fact move is not its business.
//
// Each is also either a WorkloadStrategy or a ClusterStrategy.
type Strategy interface {
	policy.Args
	// Rank is the most important rank that any of its proposals can have.
	Rank() move.Rank
	// Covers reports whether its arguments let it move such a pod.
	Covers(namespace string, labels map[string]string) bool
	// Concerns returns the scopes where a change may have given it work.
	Concerns(v *View, change move.Change) []move.Scope
}

// WorkloadStrategy judges one workload at a time.
type WorkloadStrategy interface {
	Strategy
	Propose(v *View, workload cluster.Key)
}

// ClusterStrategy weighs all nodes against one another.
type ClusterStrategy interface {
	Strategy
	Balance(v *View)
}

// Guard is a strategy that objects to other strategies' moves when they would undo its own work.
type Guard interface {
	// Guard returns its test of the pod's landings, or nil if none could harm it.
	Guard(v *View, pod *cluster.Pod) Objection
}

// Idler is a strategy that can say why it has nothing to propose.
type Idler interface {
	// WhyIdle returns a sentence, or "".
	WhyIdle(v *View) string
}

// Objection says what a landing would worsen and how that ranks, or "".
type Objection func(to *cluster.NodeState) (harm string, rank move.Rank)

// Proposal is a pod that should leave its node.
type Proposal struct {
	Pod  *cluster.Pod
	Rank move.Rank
	Why  string
	// WhyTo, unless it is nil, replaces Why once the landing is known.
	WhyTo func(*cluster.NodeState) string
	// Severity orders one strategy's proposals, highest first.
	Severity float64
	// Toward is the node that the strategy has in mind for the pod, if any.
	Toward *cluster.NodeState

	// Helps reports whether landing on a node would mend or lessen the fault. If it is nil, any other node would,
	// and for a clean-up so would the pod's own.
	Helps func(to *cluster.NodeState) bool
	// Only names the one node that someone has asked for, or is "". That goes before the pod's own preferences.
	Only string
	// AskedBy is who says that they asked for the move, or "".
	AskedBy string
	// Leaves is the topology key of the domain that the pod should leave, if that
	// is more than its node.
	Leaves string
	// Relapse says that if this strategy's own move made the pod, that move counts as a failure.
	Relapse bool
	// Consolidates says that the pod's node is being emptied for the sake of using fewer.
	Consolidates bool
	// SurgeOnly says that the pod is to be left alone unless it can surge.
	SurgeOnly bool
	// Vacating are the nodes that steering may taint, besides the pod's own.
	Vacating []string
	// Wait, if set, is the strategy's own reason to hold the pod for now.
	Wait *move.Hold
}

// Answer is the planner's reply to a Proposal.
type Answer uint8

// The answers.
const (
	// Accepted: the move is made, and the model already shows it.
	Accepted Answer = iota
	// Later: the pod is waiting its turn.
	Later
	// Refused: the pod is held until something changes.
	Refused
	// Stop: no other pod would fare better now.
	Stop
)

// Planner is what a strategy may ask of the one that runs it.
type Planner interface {
	// Offer decides a proposal.
	Offer(Proposal) Answer
	// AllCould reports whether every pod could move, one after the other. It makes
	// no move. If one could not, its hold is reported.
	//
	// Deprecated: Use View.Goals.
	AllCould(pods []*cluster.Pod, propose func(*cluster.Pod) Proposal) Answer
	// Eligible reports whether a pod is opted in and within every scope. It
	// saves weighing a pod that Offer would pass over.
	Eligible(*cluster.Pod) bool
	// Sees reports whether the policy's node selectors take the node.
	Sees(*cluster.NodeState) bool
	// Moved reports whether the pod is the replacement from a recent move.
	Moved(*cluster.Pod) bool
	// DefaultSpread returns the constraints that the scheduler's configuration
	// gives a pod with none of its own.
	DefaultSpread(*cluster.PodClass) []cluster.Spread
	// LookAgainAt asks for another run at that time.
	LookAgainAt(time.Time)
	// Note tells the operator something, once.
	Note(text string)
}

// View is all that a strategy sees.
type View struct {
	*cluster.Cluster
	Planner
	Now time.Time
	// DownGrace is how long a node that went down keeps its share of the pods.
	DownGrace time.Duration
	// Steering says that the planner can keep replacements off the nodes that pods are to leave, by a pin or a taint.
	Steering bool
	// Pinning and Tainting say which of the two it has.
	Pinning, Tainting bool
	// RefilledUntil is zero unless a node was emptied lately and has pods again. It is when that will be forgotten.
	RefilledUntil func(*cluster.NodeState) time.Time
	// AsksForSurge reports whether a Ready pod, or its namespace, is annotated for one.
	AsksForSurge func(*cluster.Pod) bool
	// Trials must be called before the strategy begins a what-if.
	Trials func() Trials
	// SpreadByDefault says that DefaultSpread may have constraints for some pod.
	SpreadByDefault bool
	// Downtime estimates for how long a pod's move would leave its workload with no Ready pod, and RunsOn reports
	// whether a pod's images are known to run on a node's architecture. Either may be nil.
	Downtime func(*cluster.Pod) time.Duration
	RunsOn   func(*cluster.Pod, *cluster.NodeState) bool
	// Effort and Goals are set for Balance. The planner ends both after a run in
	// which no pod moved or waited to.
	Effort *Effort
	Goals  Goals
	// GivenUp, unless it is nil, reports that the search budget takes no more pods with these rules.
	GivenUp func(*cluster.NodeRules) bool
	// AwaitsCanary, unless it is nil, reports that the next pod to land on a node is the first since it opened.
	AwaitsCanary func(*cluster.NodeState) bool

	spare spare
}

// spare is memory that one workload's turn has finished with, and the next can use. A full pass finds nothing
// wrong with thousands of workloads, and would otherwise keep the garbage collector running.
type spare struct {
	residents []cluster.Resident
	matches   []match
	layouts   []*layout
}

// Effort is a rebalance under way. A load strategy starts at one threshold and stops at another,
// and the throttle spreads its moves over many runs, so it must remember which nodes it began on.
type Effort struct {
	Sources, Targets map[string]bool

	// tried is true for a node that can't be emptied, and false for one whose plan has failed once. triedClass is likewise for Pending pods.
	tried      map[cluster.Key]bool
	triedClass map[*cluster.PodClass]bool
	// movedSinceTried says that pods have moved since some of those nodes were tried.
	movedSinceTried bool
	// emptying are the nodes that the last search chose, and landings where their pods are to go. Each move is checked before it is made.
	emptying []string
	landings []plannedLanding
}

// NewEffort returns an effort that has not begun.
func NewEffort() *Effort {
	return &Effort{Sources: map[string]bool{}, Targets: map[string]bool{}, tried: map[cluster.Key]bool{}, triedClass: map[*cluster.PodClass]bool{}}
}
