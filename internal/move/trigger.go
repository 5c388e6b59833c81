package move

import (
	"cmp"
	"encoding/hex"
	"strings"
	"time"

	"reseat.dev/reseat/internal/cluster"
)

// Scope is the part of the cluster that a run looks at. At most one field is
// set, and the zero Scope is everything.
type Scope struct {
	Node      string
	Namespace string
	Workload  cluster.Key
}

// Everything is the scope of a full pass.
var Everything = Scope{}

// Narrow reports whether the scope is one workload.
func (s Scope) Narrow() bool { return s.Workload != cluster.Key{} }

func (s Scope) String() string {
	switch {
	case s.Node != "":
		return "Node " + s.Node
	case s.Namespace != "":
		return "Namespace " + s.Namespace
	case s.Narrow():
		return s.Workload.String()
	}
	return "cluster"
}

// Key means "let this strategy look at this scope again". It carries no plan,
// so the queue can merge equal keys.
type Key struct {
	Profile  string
	Strategy string
	// Rank is the strategy's best. It orders the queue.
	Rank  Rank
	Scope Scope
}

// Compare puts keys in a fixed order, so that a map's order never reaches the queue.
func (k Key) Compare(other Key) int {
	return cmp.Or(
		cmp.Compare(k.Rank, other.Rank), k.Scope.Workload.Compare(other.Scope.Workload),
		cmp.Compare(k.Scope.Node, other.Scope.Node), cmp.Compare(k.Scope.Namespace, other.Scope.Namespace),
		cmp.Compare(k.Strategy, other.Strategy), cmp.Compare(k.Profile, other.Profile),
	)
}

// CauseKind is a closed set, which keeps it safe as a metric label.
type CauseKind string

// The kinds of trigger.
const (
	Started          CauseKind = "Started"
	Interval         CauseKind = "Interval"
	PolicyReloaded   CauseKind = "PolicyReloaded"
	Resumed          CauseKind = "Resumed"
	WatchesBack      CauseKind = "WatchesBack"
	PinsBack         CauseKind = "PinsBack"
	Timer            CauseKind = "Timer"
	MoveEnded        CauseKind = "MoveEnded"
	NodeOpen         CauseKind = "NodeOpened"
	NodeTaint        CauseKind = "NodeTainted"
	NodeLabel        CauseKind = "NodeRelabelled"
	NodeChanged      CauseKind = "NodeChanged"
	PodRestart       CauseKind = "PodRestarted"
	PodChanged       CauseKind = "PodChanged"
	NamespaceChanged CauseKind = "NamespaceChanged"
	UsageSampled     CauseKind = "UsageSampled"
	ObjectChanged    CauseKind = "ObjectChanged"
)

// Cause is what made a Key run.
type Cause struct {
	Kind CauseKind
	// Subject is the object that changed, if one did.
	Subject cluster.Key
	// Node is the subject's node, or the subject itself.
	Node string
	// Detail says what changed, for people.
	Detail string
	At     time.Time
	Span   SpanRef
}

func (c Cause) String() string {
	return strings.Join(strings.Fields(string(c.Kind)+" "+c.Subject.Name+" "+c.Detail), " ")
}

// ParseCause reads what Cause.String wrote, into a Cause that prints the same.
func ParseCause(text string, at time.Time) Cause {
	kind, detail, _ := strings.Cut(text, " ")
	return Cause{Kind: CauseKind(cmp.Or(kind, string(Started))), Detail: detail, At: at}
}

// SpanRef points at a span without holding it. It is zero when tracing is off.
type SpanRef struct {
	TraceID [16]byte
	SpanID  [8]byte
	Sampled bool
}

// Trace returns the trace id in hex, or "".
func (s SpanRef) Trace() string {
	if s.TraceID == [16]byte{} {
		return ""
	}
	return hex.EncodeToString(s.TraceID[:])
}

// Run is one turn of a Key.
type Run struct {
	Key Key
	// Causes are the triggers that were merged into this run, oldest first.
	// There is at least one.
	Causes []Cause
	// Origin is the first trigger of a run that had to wait for a hold to lift.
	// Its Kind is "" otherwise.
	Origin                 Cause
	Queued, Started, Ended time.Time
	Moves, Holds           int
	// Reasons are those of the holds, sorted, and each once.
	Reasons []string
}
