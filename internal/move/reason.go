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

	DisruptionBudget Reason = "DisruptionBudget"
	EvictionRefused  Reason = "EvictionRefused"

	BackingOff  Reason = "BackingOff"
	NodeStalled Reason = "NodeStalled"
	BreakerOpen Reason = "BreakerOpen"
)

type reasonFacts struct {
	// passing holds end by themselves, soon: the move is only waiting its turn.
	passing  bool
	waitsFor string
}

var reasons = map[Reason]reasonFacts{
	NotOptedIn:        {waitsFor: "the namespace to opt in"},
	Protected:         {waitsFor: "the protection to be lifted"},
	RunningJob:        {waitsFor: "the Job's pod to finish"},
	NotReady:          {waitsFor: "the pod to turn Ready"},
	UnknownOwner:      {waitsFor: "a sign that its owner recreates pods"},
	LeanedOn:          {waitsFor: "the pod that needs it to find another"},
	Scaling:           {waitsFor: "the workload to reach its size"},
	Draining:          {waitsFor: "the drain to end"},
	RollingOut:        {waitsFor: "the rollout to end"},
	NoRoom:            {waitsFor: "a node with room"},
	RoomReserved:      {passing: true, waitsFor: "other pods to land"},
	WouldNotHelp:      {waitsFor: "the scheduler to favour a better node"},
	SchedulerSampling: {waitsFor: "the scheduler to see a better node more often"},
	Conflict:          {waitsFor: "a move that harms nothing as important"},
	Unpredictable:     {waitsFor: "what prediction needs to become readable"},
	VolumeBound:       {waitsFor: "its volume to be free to follow"},
	UnsafeNode:        {waitsFor: "the scheduler to favour a node that can run it"},
	OtherArchitecture: {waitsFor: "a Ready replica on that architecture"},
	NodeSettling:      {passing: true, waitsFor: "a node to settle"},
	NodeExpected:      {waitsFor: "a node to come back, or to stay down"},
	UsageUnknown:      {waitsFor: "a fresh usage sample"},
	CannotSurge:       {waitsFor: "the workload to allow a surge"},
	CannotSteer:       {waitsFor: "the next try to taint its node"},
	CannotPin:         {waitsFor: "the next try to pin its replacement"},
	WorkloadBusy:      {passing: true, waitsFor: "another replica to turn Ready"},
	Throttled:         {passing: true, waitsFor: "its turn"},
	TooManyMoves:      {passing: true, waitsFor: "a move in flight to end"},
	HourlyLimit:       {waitsFor: "an earlier move to be an hour old"},
	PolicyLimit:       {waitsFor: "the policy's limit to allow more"},
	OutsideWindow:     {waitsFor: "the next window"},
	Paused:            {waitsFor: "reseat resume"},
	StateForbidden:    {waitsFor: "the right to read reseat's state"},
	WatchesBroken:     {passing: true, waitsFor: "the API server"},
	ClusterUnsettled:  {passing: true, waitsFor: "the cluster to calm down"},
	DisruptionBudget:  {waitsFor: "the disruption budget to allow it"},
	EvictionRefused:   {waitsFor: "the next try"},
	BackingOff:        {waitsFor: "the back-off to end"},
	NodeStalled:       {waitsFor: "a node to start its pods"},
	BreakerOpen:       {waitsFor: "the failed replacements to recover, or reseat resume"},
}

// Reasons lists every reason, sorted.
func Reasons() []Reason { return slices.Sorted(maps.Keys(reasons)) }

// Passing reports whether the move is only waiting its turn.
func (r Reason) Passing() bool { return reasons[r].passing }

// WaitsFor completes the sentence "It is waiting for …".
func (r Reason) WaitsFor() string { return reasons[r].waitsFor }
