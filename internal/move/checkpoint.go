package move

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
)

// The JSON forms of the types in this file are stored, so a field may be added and none removed.

// Tracking is what the next process needs, besides its Record, to carry on with a move.
type Tracking struct {
	Phase Phase `json:"phase"`
	// Evicted is when the API server answered the eviction, and Left when the pod was first seen to leave.
	Evicted time.Time `json:"evicted,omitzero"`
	Left    time.Time `json:"left,omitzero"`
	// OldPodGone is when the old pod stopped being in its replacement's way.
	OldPodGone time.Time `json:"oldPodGone,omitzero"`
	// Outlook is the outcome that the move would have if it ended now.
	Outlook      Outcome   `json:"outlook,omitempty"`
	OutlookSince time.Time `json:"outlookSince,omitzero"`
	Lateness     Lateness  `json:"lateness,omitempty"`
	// InBreaker says that the move is one of the failures that the breaker counts.
	InBreaker bool `json:"inBreaker,omitempty"`

	// Desired and Serving are the workload's replica counts before the move.
	Desired   int       `json:"desired,omitempty"`
	Serving   int       `json:"serving,omitempty"`
	Allowance Allowance `json:"allowance,omitzero"`
	// LimitWindow is how long the policy's quotas count the move.
	LimitWindow time.Duration `json:"limitWindow,omitempty"`
	// Healthy says that the old pod was Ready, and had not crashed lately.
	Healthy bool `json:"healthy,omitempty"`
	// Pin is nil once the move needs it no longer.
	Pin *Pin `json:"pin,omitempty"`
	// Misplaced says that the replacement landed where the move doesn't help.
	Misplaced bool `json:"misplaced,omitempty"`
	// ReadyRestarts is the replacement's restart count when it was first seen Ready, or nil.
	ReadyRestarts *int32    `json:"readyRestarts,omitempty"`
	ProbationEnds time.Time `json:"probationEnds,omitzero"`
}

// Lateness says whether a move stalls its replacement's node.
type Lateness string

// The kinds of lateness.
const (
	OnTime  Lateness = ""
	Overdue Lateness = "Overdue"
	// Excused is an overdue move that no longer counts, because someone ran reseat resume.
	Excused Lateness = "Excused"
)

// Allowance is the time that a workload needs beyond --move-timeout and its shares.
type Allowance struct {
	// Stop is the old pod's grace period.
	Stop time.Duration `json:"stop,omitempty"`
	// Mount is for volumes, images and init containers, and Start for probes.
	Mount    time.Duration `json:"mount,omitempty"`
	Start    time.Duration `json:"start,omitempty"`
	MinReady time.Duration `json:"minReady,omitempty"`
}

// Checkpoint is all that decides later moves, other than back-offs and the records of moves.
type Checkpoint struct {
	// At is when it was taken.
	At time.Time `json:"at"`
	// ResumedAt is the last resume that it takes into account.
	ResumedAt   time.Time `json:"resumedAt,omitzero"`
	BreakerOpen bool      `json:"breakerOpen,omitempty"`
	// Moves are by the UID of the old pod. Their records are among those in flight, the recent ones or Failed.
	Moves map[types.UID]Tracking `json:"moves,omitempty"`
	// Failed are the moves that cost their workload a Ready pod, until it recovers.
	Failed []Record `json:"failed,omitempty"`
	// Misses counts, by source node, the optional moves in a row that didn't help.
	Misses map[string]int       `json:"misses,omitempty"`
	Nodes  map[string]NodeTrial `json:"nodes,omitempty"`
	Sizes  []RecentSize         `json:"sizes,omitempty"`
	// PinMisses are the pinned moves in a row that landed elsewhere.
	PinMisses PinMisses `json:"pinMisses,omitzero"`
	// Emptied are the nodes that were consolidated within the last day, and Rooms the rooms that are being made.
	Emptied map[string]Emptied `json:"emptied,omitempty"`
	Rooms   []KeptRoom         `json:"rooms,omitempty"`
	Limits  Spending           `json:"limits,omitzero"`
}

// Emptied is a node that is being emptied, or has been.
type Emptied struct {
	// At is when it was first seen empty, or zero.
	At time.Time `json:"at,omitzero"`
	// KeptUntil is when its taint is to go, or zero if it gets none.
	KeptUntil time.Time `json:"keptUntil,omitzero"`
}

// KeptRoom is the room on a node that is being made for a Pending pod.
type KeptRoom struct {
	Profile  string    `json:"profile"`
	Strategy string    `json:"strategy"`
	Pin      Pin       `json:"pin"`
	Phase    RoomPhase `json:"phase"`
}

// RoomPhase is how far the making of a room has come.
type RoomPhase string

// The phases of a room.
const (
	// RoomClearing lasts until the pods that make way are gone.
	RoomClearing RoomPhase = "Clearing"
	// RoomCleared lasts until the scheduler has had the retries that their leaving set off.
	RoomCleared RoomPhase = "Cleared"
	// RoomHandedOver lasts until the pod runs.
	RoomHandedOver RoomPhase = "HandedOver"
)

// PinMisses counts pins that the scheduler has not honoured.
type PinMisses struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

// NodeTrial is a node that has yet to show that it can run pods.
type NodeTrial struct {
	// Since is when it opened, or when a replacement last failed on it.
	Since time.Time `json:"since"`
	// FailedPod is that replacement, as namespace/name, or "".
	FailedPod string `json:"failedPod,omitempty"`
}

// RecentSize is how many pods an owner that reseat can't read had before it lost one.
type RecentSize struct {
	Owner cluster.Key `json:"owner"`
	Pods  int         `json:"pods"`
	Until time.Time   `json:"until"`
}

// Spending is what the rate limits have given out.
type Spending struct {
	// LastCall is when the cluster's token bucket was last charged.
	LastCall time.Time `json:"lastCall,omitzero"`
	Buckets  []Bucket  `json:"buckets,omitempty"`
	// Evictions are those that a sliding limit may still count, oldest first.
	Evictions []Eviction `json:"evictions,omitempty"`
}

// Bucket is one of a policy's token buckets that is not full.
type Bucket struct {
	Subject cluster.Key   `json:"subject"`
	Setting string        `json:"setting"`
	Every   time.Duration `json:"every"`
	Burst   int           `json:"burst"`
	FullAt  time.Time     `json:"fullAt"`
}

// Eviction is a move as the sliding limits count it.
type Eviction struct {
	Workload cluster.Key `json:"workload"`
	Node     string      `json:"node,omitempty"`
	Profile  string      `json:"profile,omitempty"`
	Strategy string      `json:"strategy,omitempty"`
	Optional bool        `json:"optional,omitempty"`
	At       time.Time   `json:"at"`
	Expires  time.Time   `json:"expires"`
}
