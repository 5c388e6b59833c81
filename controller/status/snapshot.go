package status

import (
	"math"
	"time"

	"reseat.dev/reseat/internal/move"
)

// Snapshot is all that the page shows at first sight. It shares no memory that
// the loop may change. Its JSON form is the page's own, and no stable format.
type Snapshot struct {
	// Banners are in order of importance.
	Banners []Banner `json:"banners,omitempty"`
	// Synced says that the cluster has been read. Until then only Banners is set.
	Synced bool `json:"synced"`
	// Leading says that this process makes the moves, and so has the holds and the timeline.
	Leading    bool `json:"leading"`
	Pods       int  `json:"pods"`
	Namespaces int  `json:"namespaces"`
	// Gap is the difference in load between the fullest and the emptiest of the nodes that could share pods.
	Gap      Percent   `json:"gap"`
	Throttle Throttle  `json:"throttle"`
	Nodes    []Node    `json:"nodes,omitempty"`
	Timeline []Trigger `json:"timeline,omitempty"`
	Holds    []Holds   `json:"holds,omitempty"`
}

// Percent is a share from 0 to 100.
type Percent float64

// PercentOf rounds a share from 0 to 1 as reseat's messages do, so that the two agree.
func PercentOf(share float64) Percent { return Percent(math.RoundToEven(100 * share)) }

// BannerKind is a state of the whole controller that its operator should know of.
type BannerKind string

// The kinds of banner. The page has a title and a tone for each.
const (
	Connecting      BannerKind = "connecting"
	WatchesBroken   BannerKind = "watchesBroken"
	StateUnreadable BannerKind = "stateUnreadable"
	Tripped         BannerKind = "tripped"
	PolicyRejected  BannerKind = "policyRejected"
	Paused          BannerKind = "paused"
	PinsFailing     BannerKind = "pinsFailing"
	OutOfBalance    BannerKind = "outOfBalance"
	Standby         BannerKind = "standby"
	Starting        BannerKind = "starting"
	PartDryRun      BannerKind = "partDryRun"
	NoNamespace     BannerKind = "noNamespace"
	DryRun          BannerKind = "dryRun"
	OutsideWindow   BannerKind = "outsideWindow"
)

// Banner tells of such a state.
type Banner struct {
	Kind   BannerKind `json:"kind"`
	Detail string     `json:"detail"`
	// Command ends the state, if one does.
	Command string    `json:"command,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
}

// Throttle is the cluster's token bucket, and its cap on moves in flight.
type Throttle struct {
	Tokens      float64 `json:"tokens"`
	Burst       int     `json:"burst"`
	QPS         float64 `json:"qps"`
	InFlight    int     `json:"inFlight"`
	MaxInFlight int     `json:"maxInFlight"`
	// Queued counts the runs that wait for their turn.
	Queued int `json:"queued"`
}

// NodeState is why a node is not simply open. It is "" for one that is.
type NodeState string

// The states of a node.
const (
	Down     NodeState = "down"
	Cordoned NodeState = "cordoned"
	Draining NodeState = "draining"
	Booting  NodeState = "booting"
	Sick     NodeState = "sick"
	Tainted  NodeState = "tainted"
	Settling NodeState = "settling"
)

// Node is one load bar.
type Node struct {
	Name    string    `json:"name"`
	Zone    string    `json:"zone,omitempty"`
	State   NodeState `json:"state,omitempty"`
	Load    Percent   `json:"load"`
	Pods    int       `json:"pods"`
	Steered bool      `json:"steered,omitempty"`
}

// NodeDetail is what a click on a node shows.
type NodeDetail struct {
	Node Node `json:"node"`
	// Awaits is what a settling node is waiting for.
	Awaits string   `json:"awaits,omitempty"`
	Taints []string `json:"taints,omitempty"`
	// Problems are the conditions that make it sick.
	Problems []string `json:"problems,omitempty"`
	// MilliCPU and Memory, in bytes, are counted as they are for the load.
	MilliCPU Share `json:"milliCPU"`
	Memory   Share `json:"memory"`
	Pods     []Pod `json:"pods,omitempty"`
}

// Share is how much of a resource a node's pods request.
type Share struct {
	Requested   int64 `json:"requested"`
	Allocatable int64 `json:"allocatable"`
}

// Pod is a line in a node's list.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// State is "" for a pod that is Ready.
	State    string      `json:"state,omitempty"`
	Held     move.Reason `json:"held,omitempty"`
	MilliCPU int64       `json:"milliCPU"`
	Memory   int64       `json:"memory"`
}
