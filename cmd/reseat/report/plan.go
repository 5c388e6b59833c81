package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/internal/advice"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/strategies"
)

// optInTimeout bounds the time spent on the namespaces that have not opted in.
const optInTimeout = 10 * time.Second

// The ladder takes several more plans, so it is left out for a large cluster or a long plan.
const (
	mostPodsAdvised  = 10_000
	mostMovesAdvised = 500
)

// Plan is what reseat would do from now on, if nothing else changed.
type Plan struct {
	Header
	// Namespace, if set, limits Moves, Holds and OptIn. The rest is of the whole cluster.
	Namespace string `json:"namespace,omitempty"`
	// OptedIn counts the namespaces whose pods may move, or be reported.
	OptedIn int    `json:"optedIn"`
	Moves   []Move `json:"moves"`
	// EstimatedSeconds is the time until the last replacement is Ready.
	EstimatedSeconds int `json:"estimatedSeconds"`
	// DowntimeSeconds sums the moves' own.
	DowntimeSeconds int    `json:"downtimeSeconds"`
	Holds           []Hold `json:"holds"`
	// Causes counts the held pods.
	Causes []move.CauseCount `json:"causes,omitempty"`
	// Pending are the unschedulable pods that the plan makes room for, or would with more settings.
	Pending []advice.Placement `json:"pending,omitempty"`
	// Consolidation is nil unless the policy has Consolidate.
	Consolidation *consolidation `json:"consolidation,omitempty"`
	// Ladder is what settings that are off would unlock.
	Ladder []advice.Rung `json:"ladder,omitempty"`
	Nodes  []NodeChange  `json:"nodes"`
	OptIn  []Prospect    `json:"optIn"`
	Notes  []string      `json:"notes,omitempty"`
}

// Wish is a pod that a strategy would have leave its node.
type Wish struct {
	Namespace string      `json:"namespace"`
	Pod       string      `json:"pod"`
	Workload  cluster.Key `json:"workload"`
	// From is "" for a pod that has no node.
	From     string `json:"from,omitempty"`
	Profile  string `json:"profile"`
	Strategy string `json:"strategy"`
	Optional bool   `json:"optional"`
	Why      string `json:"why"`
}

// Move is a Wish that is granted.
type Move struct {
	Wish
	// To is the likeliest landing, or "" if none was predicted.
	To string `json:"to,omitempty"`
	// Alternatives are the first few other nodes that could win, since they tie with To or nearly.
	Alternatives []string    `json:"alternatives,omitempty"`
	Method       move.Method `json:"method"`
	// Steer are the nodes that would be tainted for the move.
	Steer []string `json:"steer,omitempty"`
	// Pinned says that the replacement would be nominated to To, and Reserved that its room would be held there first.
	Pinned   bool `json:"pinned,omitempty"`
	Reserved bool `json:"reserved,omitempty"`
	// DryRun says that the move would only be reported.
	DryRun            bool `json:"dryRun,omitempty"`
	StartAfterSeconds int  `json:"startAfterSeconds"`
	// DowntimeSeconds estimates for how long the workload would have no Ready pod.
	DowntimeSeconds int `json:"downtimeSeconds,omitempty"`
}

// mostAlternatives keeps a plan for thousands of equal nodes small.
const mostAlternatives = 10

// Hold is a Wish that is not granted.
type Hold struct {
	Wish
	move.Obstacle
	// Cause is one of those in Plan.Causes.
	Cause string `json:"cause"`
}

// NodeChange is a node's load before and after the moves.
type NodeChange struct {
	Name string `json:"name"`
	Zone string `json:"zone,omitempty"`
	// Status is Ready, NotReady, Cordoned or Booting.
	Status string `json:"status"`
	Before Load   `json:"before"`
	After  Load   `json:"after"`
}

// Load is what a node's pods ask of it, with a missing request counted as the
// scheduler counts it. Shares run from 0 to 1.
type Load struct {
	// Load is the larger of CPU and Memory.
	Load   float64 `json:"load"`
	CPU    float64 `json:"cpu"`
	Memory float64 `json:"memory"`
	Pods   int64   `json:"pods"`
	// Measured is the larger share that is in use, or after a move is expected to
	// be. It is nil unless the policy measures, and the node has a sample.
	Measured *float64 `json:"measured,omitempty"`
}

// Prospect is what opting in one more namespace would add to the plan.
type Prospect struct {
	Namespace string `json:"namespace"`
	// Skipped says that time ran out before it was tried.
	Skipped bool   `json:"skipped,omitempty"`
	Moves   []Move `json:"moves"`
	Holds   []Hold `json:"holds"`
}

// Plan plans to the end. With a namespace, it lists only that one's pods.
func (s *Situation) Plan(namespace string, progress func(format string, args ...any)) *Plan {
	doc := &Plan{Header: s.header("Plan"), Namespace: namespace, Nodes: []NodeChange{}, OptIn: []Prospect{}}
	for _, node := range s.Cluster.Nodes() {
		doc.Nodes = append(doc.Nodes, NodeChange{Name: node.Name, Zone: node.Zone(), Status: statusOf(node), Before: s.loadOf(node)})
	}
	progress("Planning for %d nodes and %d pods", s.Source.Nodes, s.Source.Pods)
	s.fillPlan(doc, progress)
	if s.Source.Pods <= mostPodsAdvised && len(doc.Moves) <= mostMovesAdvised && len(doc.Holds)+len(doc.OptIn) > 0 && namespace == "" {
		progress("Trying the settings that are off")
		doc.Ladder = advice.Ladder(s.setup())
	}
	return doc
}

func (s *Situation) setup() advice.Setup {
	return advice.Setup{Cluster: s.Cluster, Policy: s.Policy, Catalog: s.Catalog, Config: s.Config, Now: s.Time}
}

func (s *Situation) fillPlan(doc *Plan, progress func(format string, args ...any)) {
	namespace, pending := doc.Namespace, advice.Unschedulable(s.Cluster)
	p, plan := s.plan()
	defer plan.End()
	for i, node := range s.Cluster.Nodes() {
		doc.Nodes[i].After = s.loadOf(node)
	}
	wanted := func(wish *Wish) bool { return namespace == "" || wish.Namespace == namespace }
	doc.Moves = slices.DeleteFunc(movesOf(plan.Steps), func(m Move) bool { return !wanted(&m.Wish) })
	doc.Holds = slices.DeleteFunc(holdsOf(plan.Held), func(h Hold) bool { return !wanted(&h.Wish) })
	doc.Causes = move.CountByCause(slices.DeleteFunc(slices.Clone(plan.Held), func(h move.Held) bool { return namespace != "" && h.Pod.Namespace != namespace }))
	doc.Consolidation = consolidationOf(s.Cluster, plan.Outlook)
	doc.Pending = slices.DeleteFunc(advice.Placements(s.setup(), pending, plan), func(p advice.Placement) bool { return namespace != "" && p.Namespace != namespace })
	for i := range doc.Moves {
		doc.DowntimeSeconds += doc.Moves[i].DowntimeSeconds
	}
	doc.EstimatedSeconds, doc.Notes = seconds(plan.Duration), slices.Concat(plan.Notes, s.unsafeNodeNotes())
	doc.noteUnplaced(pending)
	for ns := range cluster.List[*cluster.Namespace](s.Cluster, cluster.KindNamespace, "") {
		if p.ModeOf(ns.Name) != planner.Off {
			doc.OptedIn++
		}
	}

	outsiders := slices.DeleteFunc(p.Outsiders(), func(name string) bool { return namespace != "" && name != namespace })
	deadline := time.Now().Add(optInTimeout)
	for i, name := range outsiders {
		progress("Trying the namespaces that have not opted in: %d of %d", i+1, len(outsiders))
		prospect := Prospect{Namespace: name, Skipped: time.Now().After(deadline), Moves: []Move{}, Holds: []Hold{}}
		if !prospect.Skipped {
			steps, held := plan.IfOptedIn(name)
			prospect.Moves, prospect.Holds = movesOf(steps), holdsOf(held)
		}
		doc.OptIn = append(doc.OptIn, prospect)
	}
}

func wishOf(pod *cluster.Pod, profile, strategy string, rank move.Rank, why string) Wish {
	return Wish{
		Namespace: pod.Namespace, Pod: pod.Name, Workload: pod.Workload(), From: pod.Node,
		Profile: profile, Strategy: strategy, Optional: rank.Optional(), Why: why,
	}
}

func movesOf(steps []planner.Step) []Move {
	moves := make([]Move, len(steps))
	for i, step := range steps {
		moves[i] = Move{
			Wish: wishOf(step.Pod, step.Profile, step.Strategy, step.Rank, step.Why),
			To:   step.To, Method: step.Method, Steer: step.Steer, DryRun: step.DryRun, StartAfterSeconds: seconds(step.After),
			Pinned: step.Pinned, Reserved: step.Reservation != move.NoReservation, DowntimeSeconds: seconds(step.Downtime),
		}
		for _, node := range step.Winners {
			if node != step.To && len(moves[i].Alternatives) < mostAlternatives {
				moves[i].Alternatives = append(moves[i].Alternatives, node)
			}
		}
	}
	return moves
}

func holdsOf(held []move.Held) []Hold {
	holds := make([]Hold, len(held))
	for i := range held {
		h := &held[i]
		holds[i] = Hold{wishOf(h.Pod, h.Profile, h.Strategy, h.Rank, h.Why), *h.Obstacle(), h.CauseText()}
	}
	slices.SortStableFunc(holds, func(a, b Hold) int {
		return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Pod, b.Pod))
	})
	// Two strategies that are held alike make one piece of news.
	return slices.CompactFunc(holds, func(a, b Hold) bool { return a.Reason == b.Reason && a.Namespace == b.Namespace && a.Pod == b.Pod })
}

func (s *Situation) loadOf(node *cluster.NodeState) Load {
	used := &node.Staying.NonZero
	load := Load{CPU: share(used.MilliCPU, node.Allocatable.MilliCPU), Memory: share(used.Memory, node.Allocatable.Memory), Pods: used.Pods}
	load.Load = max(load.CPU, load.Memory)
	for _, need := range strategies.UsageNeeds(s.Policy) {
		usage := s.Cluster.Usage(need.Source)
		if usage == nil || load.Measured != nil {
			continue
		}
		for _, estimate := range s.Cluster.Estimates(usage, node, false) {
			load.Measured = new(max(share(estimate.Likely.MilliCPU, node.Allocatable.MilliCPU), share(estimate.Likely.Memory, node.Allocatable.Memory)))
		}
	}
	return load
}

// share is rounded, because further digits would only be noise in a document.
func share(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return math.Round(1e4*float64(part)/float64(whole)) / 1e4
}

func statusOf(node *cluster.NodeState) string {
	switch {
	case !node.Up():
		return "NotReady"
	case node.Draining():
		return "Cordoned"
	case node.Booting():
		return "Booting"
	}
	return statusReady
}

const statusReady = "Ready"

func seconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }
