package rules

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/tracker"
	"reseat.dev/reseat/strategies"
)

// Requests are what a strategy has asked for, besides moves.
type Requests struct {
	// Again is when it wants another run, or zero.
	Again time.Time
	// Notes are for the operator.
	Notes []string
}

// LookAgainAt asks for another run at that time.
func (r *Requests) LookAgainAt(t time.Time) { r.Again = move.Earliest(r.Again, t) }

// Note tells the operator something, once.
func (r *Requests) Note(text string) {
	if !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

// Add takes over the other's requests.
func (r *Requests) Add(other *Requests) {
	r.LookAgainAt(other.Again)
	for _, note := range other.Notes {
		r.Note(note)
	}
}

// Observer is a strategies.Planner that answers a strategy's questions, and refuses all
// its proposals. Whoever wants to hear the proposals embeds it, and overrides Offer.
type Observer struct {
	*Context
	*Requests
}

// View returns what the strategy sees.
func (o Observer) View() *strategies.View { return o.ViewWith(o) }

// ViewWith is View for a type that embeds the Observer.
func (o Observer) ViewWith(planner strategies.Planner) *strategies.View {
	return &strategies.View{
		Cluster: o.Cluster, Planner: planner, Now: o.Now, DownGrace: o.Flags.DownGrace,
		Steering: o.Flags.Steer || o.pinsWork(), Pinning: o.pinsWork(), Tainting: o.Flags.Steer, Trials: o.Trials,
		RefilledUntil: o.refilledUntil, AsksForSurge: func(pod *cluster.Pod) bool { return wantsSurge(o.Context, pod) },
		SpreadByDefault: o.Predictor.ConfiguresSpread(), Downtime: o.Downtime,
		RunsOn: func(pod *cluster.Pod, node *cluster.NodeState) bool {
			return runsOn(o.Context, &Candidate{Proposal: strategies.Proposal{Pod: pod}, Node: o.Cluster.Node(pod.Node)}, node.Arch)
		},
	}
}

func (e *Environment) refilledUntil(node *cluster.NodeState) time.Time {
	if at := e.Moves.EmptiedAt(node.Name); !at.IsZero() && len(node.Pools) > 0 {
		return at.Add(tracker.EmptiedMemory)
	}
	return time.Time{}
}

// Offer implements strategies.Planner.
func (Observer) Offer(strategies.Proposal) strategies.Answer { return strategies.Refused }

// AllCould implements strategies.Planner.
func (Observer) AllCould([]*cluster.Pod, func(*cluster.Pod) strategies.Proposal) strategies.Answer {
	return strategies.Refused
}

// Eligible implements strategies.Planner.
func (o Observer) Eligible(pod *cluster.Pod) bool { return o.ModeFor(pod) != Off }

// DefaultSpread implements strategies.Planner.
func (o Observer) DefaultSpread(class *cluster.PodClass) []cluster.Spread {
	return o.Predictor.ConfiguredSpread(class)
}
