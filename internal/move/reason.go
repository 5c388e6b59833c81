package move

import (
	"maps"
	"slices"
)

// Reason is why a pod is held. It is a closed set, the same in logs, metrics,
// traces, plan and explain. docs/holds.md describes each.
type Reason string

// The reasons, in the order of the rules that give them.
const (
	NotOptedIn Reason = "NotOptedIn"

	Protected    Reason = "Protected"
	RunningJob   Reason = "RunningJob"
	NotReady     Reason = "NotReady"
	UnknownOwner Reason = "UnknownOwner"
	LeanedOn     Reason = "LeanedOn"
	Scaling      Reason = "Scaling"
	Draining     Reason = "Draining"
	RollingOut   Reason = "RollingOut"

	NoRoom            Reason = "NoRoom"
	RoomReserved      Reason = "RoomReserved"
	WouldNotHelp      Reason = "WouldNotHelp"
	SchedulerSampling Reason = "SchedulerSampling"
	Conflict          Reason = "Conflict"
	Unpredictable     Reason = "Unpredictable"
	VolumeBound       Reason = "VolumeBound"
	UnsafeNode        Reason = "UnsafeNode"
	OtherArchitecture Reason = "OtherArchitecture"
	NodeSettling      Reason = "NodeSettling"
	NodeExpected      Reason = "NodeExpected"
	UsageUnknown      Reason = "UsageUnknown"
	CannotSurge       Reason = "CannotSurge"
	CannotSteer       Reason = "CannotSteer"
	CannotPin         Reason = "CannotPin"

	WorkloadBusy Reason = "WorkloadBusy"

	Throttled     Reason = "Throttled"
	TooManyMoves  Reason = "TooManyMoves"
	HourlyLimit   Reason = "HourlyLimit"
	PolicyLimit   Reason = "PolicyLimit"
	OutsideWindow Reason = "OutsideWindow"

	Paused           Reason = "Paused"
	StateForbidden   Reason = "StateForbidden"
	WatchesBroken    Reason = "WatchesBroken"
	ClusterUnsettled Reason = "ClusterUnsettled"
	WidespreadFault  Reason = "WidespreadFault"

	DisruptionBudget Reason = "DisruptionBudget"
	EvictionRefused  Reason = "EvictionRefused"

	BackingOff  Reason = "BackingOff"
	NodeStalled Reason = "NodeStalled"
	BreakerOpen Reason = "BreakerOpen"
)

type reasonFacts struct {
	// passing holds end by themselves, soon: the move is only waiting its turn.
	passing bool
	// cause completes "pods are held for", and waitsFor "it is waiting for".
	cause, waitsFor string
}

var reasons = map[Reason]reasonFacts{
	NotOptedIn:        {false, "their namespace, which has not opted in", "the namespace to opt in"},
	Protected:         {false, "a protection", "a change to the policy, or to the pod's annotations"},
	RunningJob:        {false, "work that would be lost", "the pod to finish its work"},
	NotReady:          {false, "not being Ready", "the pod to turn Ready"},
	UnknownOwner:      {false, "an owner that may not replace them", "a sign that its owner recreates pods"},
	LeanedOn:          {false, "another pod's required affinity", "the pod whose affinity needs it to have another match"},
	Scaling:           {false, "a change in their number of replicas", "the workload to reach its size"},
	Draining:          {false, "a drain", "the drain to end"},
	RollingOut:        {false, "a rollout", "the rollout to end"},
	NoRoom:            {false, "lack of room", "a node with room"},
	RoomReserved:      {true, "room that is not free yet", "other pods to land or to stop"},
	WouldNotHelp:      {false, "the scheduler's choice of node", "the scheduler to favour a better node"},
	SchedulerSampling: {false, "the scheduler's sampling of nodes", "the scheduler to see a better node more often"},
	Conflict:          {false, "what their move would worsen", "a node where the move would worsen nothing that ranks as high"},
	Unpredictable:     {false, "a landing that can't be predicted", "reseat to be able to tell where the pod would land"},
	VolumeBound:       {false, "data that would stay behind", "its volume to be free to follow"},
	UnsafeNode:        {false, "a node that may not run them", "the scheduler to favour a node that can run it"},
	OtherArchitecture: {false, "a node of another architecture", "a sign that its images run on that architecture"},
	NodeSettling:      {true, "a node that has just changed", "a node that has just changed to settle"},
	NodeExpected:      {false, "a node that may come back", "a node to come back, or to stay down"},
	UsageUnknown:      {false, "lack of usage samples", "a fresh usage sample"},
	CannotSurge:       {false, "a surge that can't be made", "the workload to allow a surge"},
	CannotSteer:       {false, "a taint that can't be set", "the next try to taint its node"},
	CannotPin:         {false, "a pin that can't be set", "the next try to pin its replacement"},
	WorkloadBusy:      {true, "a replica that is not Ready", "another replica to turn Ready"},
	Throttled:         {true, "the eviction rate", "its turn under --eviction-qps"},
	TooManyMoves:      {true, "other moves in flight", "a move in flight to end"},
	HourlyLimit:       {false, "their moves in the last hour", "an earlier move to be an hour old"},
	PolicyLimit:       {false, "a limit in the policy", "the policy's limit to allow more"},
	OutsideWindow:     {false, "the time of day", "the next window"},
	Paused:            {false, "a pause", "someone to run reseat resume"},
	StateForbidden:    {false, "a missing right", "the right to read reseat's state"},
	WatchesBroken:     {true, "a broken watch", "the API server to answer again"},
	ClusterUnsettled:  {true, "nodes that are going down", "nodes to stop going down"},
	WidespreadFault:   {false, "a fault that many nodes have", "fewer nodes to have that condition"},
	DisruptionBudget:  {false, "their disruption budget", "the disruption budget to allow it"},
	EvictionRefused:   {false, "a refused eviction", "the next try to evict it"},
	BackingOff:        {false, "an earlier move that went wrong", "the back-off to end"},
	NodeStalled:       {false, "a node on which a replacement failed", "that node to start its pods"},
	BreakerOpen:       {false, "replacements that keep failing", "the failed replacements to recover, or reseat resume"},
}

// Reasons lists every reason, sorted.
func Reasons() []Reason { return slices.Sorted(maps.Keys(reasons)) }

// Passing reports whether the move is only waiting its turn.
func (r Reason) Passing() bool { return reasons[r].passing }

// WaitsFor completes the sentence "It is waiting for …".
func (r Reason) WaitsFor() string { return reasons[r].waitsFor }
