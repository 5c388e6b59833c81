package move

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
)

// Record is a move as it is stored and shown. Its JSON form is a stable format.
type Record struct {
	Namespace    string      `json:"namespace"`
	Pod          string      `json:"pod"`
	UID          types.UID   `json:"uid"`
	Workload     cluster.Key `json:"workload"`
	Profile      string      `json:"profile,omitempty"`
	Strategy     string      `json:"strategy"`
	Optional     bool        `json:"optional,omitempty"`
	CleanUp      bool        `json:"cleanUp,omitempty"`
	WasReady     bool        `json:"wasReady,omitempty"`
	Restarts     int32       `json:"restarts,omitempty"`
	Why          string      `json:"why"`
	Method       Method      `json:"method"`
	Goal         Goal        `json:"goal,omitzero"`
	GoalProfile  string      `json:"goalProfile,omitempty"`
	From         string      `json:"from,omitempty"`
	Predicted    string      `json:"predicted,omitempty"`
	Leaves       string      `json:"leaves,omitempty"`
	Steer        []string    `json:"steer,omitempty"`
	Pinned       bool        `json:"pinned,omitempty"`
	Reserved     bool        `json:"reserved,omitempty"`
	AskedBy      string      `json:"askedBy,omitempty"`
	NodeAskedFor bool        `json:"nodeAskedFor,omitempty"`
	Background   bool        `json:"background,omitempty"`

	Trigger   string    `json:"trigger,omitempty"`
	Triggered time.Time `json:"triggered,omitzero"`
	TraceID   string    `json:"traceID,omitempty"`
	Started   time.Time `json:"started"`

	// Outcome is "" while the move is in flight.
	Outcome         Outcome   `json:"outcome,omitempty"`
	Detail          string    `json:"detail,omitempty"`
	Replacement     string    `json:"replacement,omitempty"`
	Landed          string    `json:"landed,omitempty"`
	PutBack         bool      `json:"putBack,omitempty"`
	Ended           time.Time `json:"ended,omitzero"`
	DowntimeSeconds float64   `json:"downtimeSeconds,omitempty"`
}

// Serves returns the move's goal, or zero. Records from before goals were stored
// name none, and every move of HighNodeUtilization in them emptied its node.
func (r *Record) Serves() Goal {
	if r.Goal == (Goal{}) && r.Strategy == "HighNodeUtilization" {
		return Emptying(r.From)
	}
	return r.Goal
}

// Record describes a move in flight.
func (m *Move) Record() Record {
	return Record{
		Namespace: m.Pod.Namespace, Pod: m.Pod.Name, UID: m.Pod.UID, Workload: m.Pod.Workload(),
		Profile: m.Profile, Strategy: m.Strategy, Optional: m.Rank.Optional(), CleanUp: m.Rank == CleanUp, Why: m.Why, Method: m.Method,
		WasReady: m.Pod.Ready, Restarts: m.Pod.AllRestarts(), From: m.Pod.Node, Predicted: m.To, Leaves: m.Leaves,
		Goal: m.Goal, GoalProfile: m.GoalProfile, Steer: m.Steer, Background: m.Background, Pinned: m.Pinned, Reserved: m.Reservation != NoReservation, AskedBy: m.AskedBy,
		NodeAskedFor: m.NodeAskedFor, Trigger: m.Cause.String(), Triggered: m.Cause.At, TraceID: m.Span.Trace(), Started: m.Decided,
	}
}

// Record describes a move that has ended.
func (r *Result) Record() Record {
	record := r.Move.Record()
	record.Outcome, record.Detail, record.Ended = r.Outcome, r.Detail, r.Ended
	record.Replacement, record.Landed, record.PutBack = r.Replacement, r.Landed, r.PutBack
	record.DowntimeSeconds = Seconds(r.Downtime)
	return record
}

// Seconds rounds to a tenth.
func Seconds(d time.Duration) float64 { return d.Round(100 * time.Millisecond).Seconds() }

// MaxRecent is how many ended moves are remembered.
const MaxRecent = 200

// AppendRecent keeps the last MaxRecent records. It never overwrites one, so the slice can be shared.
func AppendRecent(records []Record, record Record) []Record {
	return append(records[max(0, len(records)-MaxRecent+1):], record)
}

// Backoff is how long something that went wrong is left alone. Its JSON form is
// a stable format.
type Backoff struct {
	// Subject is a workload, or a node whose pods keep coming back.
	Subject  cluster.Key `json:"subject"`
	Failures int         `json:"failures"`
	Until    time.Time   `json:"until"`
	Why      string      `json:"why"`
}
