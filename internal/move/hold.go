package move

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
)

// Hold says why a pod stays for now, and what would make it worth asking again.
// Rules return a nil *Hold to let a move pass.
type Hold struct {
	Reason Reason
	// Detail is for people, and never a metric label.
	Detail string
	// Cause tells apart the holds of one Reason, and completes "pods are held for". It may be "".
	Cause string
	// Fix names the setting or annotation that would change the result, if one would.
	Fix string

	// Until is when the hold ends by itself, or zero.
	Until time.Time
	// On is what may lift it. A change to the pod, its workload or its namespace
	// always may, and so may a new policy.
	On Wake
	// Gate, unless it is zero, is all that OnMoves stands for.
	Gate Gate
}

// ForClaims is the Cause of a hold for a pod's volume claim.
const ForClaims = "their claims"

// Wake is a set of events that may lift a hold.
type Wake uint16

// The events.
const (
	// OnNodes: a node opened, closed, or changed its labels or taints.
	OnNodes Wake = 1 << iota
	// OnPods: a pod came to or left any node.
	OnPods
	// OnScheduling: a volume, a Service or the like changed.
	OnScheduling
	// OnBudget: a disruption budget changed in the pod's namespace.
	OnBudget
	// OnTurn: the throttle has a token, and a move has made way.
	OnTurn
	// OnMoves: a move in flight made progress or ended.
	OnMoves
	// OnCalm: reseat was resumed, its watches are back, or the breaker closed.
	OnCalm
	// OnSettled: nodes finished settling.
	OnSettled
	// OnUsage: a usage sample arrived.
	OnUsage

	// OnRoom is everything that can change where a pod would land.
	OnRoom = OnNodes | OnPods | OnScheduling
)

// Holdf makes a Hold.
func Holdf(reason Reason, on Wake, format string, args ...any) *Hold {
	return &Hold{Reason: reason, On: on, Detail: fmt.Sprintf(format, args...)}
}

// Till sets Until.
func (h *Hold) Till(t time.Time) *Hold {
	h.Until = t
	return h
}

// Behind sets Gate.
func (h *Hold) Behind(gate Gate) *Hold {
	h.Gate = gate
	return h
}

// Fixf sets Fix.
func (h *Hold) Fixf(format string, args ...any) *Hold {
	h.Fix = fmt.Sprintf(format, args...)
	return h
}

// Earliest returns the earlier of two deadlines, where zero stands for never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Held is a pod that a strategy would move, and the Hold that keeps it.
type Held struct {
	Hold
	Pod *cluster.Pod
	// WorkloadUID is "" if the model lacks the workload's own object.
	WorkloadUID types.UID
	Profile     string
	Strategy    string
	Rank        Rank
	Why         string
	Since       time.Time
}

// CompareHeld orders holds by rank, then by pod and strategy.
func CompareHeld(a, b *Held) int {
	return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Pod.Namespace, b.Pod.Namespace), cmp.Compare(a.Pod.Name, b.Pod.Name),
		cmp.Compare(a.Strategy, b.Strategy))
}
