package planner

import (
	"iter"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/internal/tracker"
	"reseat.dev/reseat/strategies"
)

// takeBack is the strategy that moves a failed replacement off its node. It is here, and not among
// the others, because it goes by what the tracker knows and not by the cluster alone.
type takeBack struct {
	tracker *tracker.Tracker
	profile string
}

// Check implements policy.Args.
func (takeBack) Check(*policy.Report) {}

// Rank implements strategies.Strategy.
func (takeBack) Rank() move.Rank { return move.HardRule }

// Covers implements strategies.Strategy.
func (takeBack) Covers(string, map[string]string) bool { return true }

// Concerns implements strategies.Strategy. The end of a failed move queues its workload, so no change needs to.
func (takeBack) Concerns(*strategies.View, move.Change) []move.Scope { return nil }

// Suspects implements strategies.Screener.
func (s takeBack) Suspects(v *strategies.View) iter.Seq[*cluster.Workload] {
	return func(yield func(*cluster.Workload) bool) {
		seen := map[cluster.Key]bool{}
		for pod := range s.tracker.ToTakeBack(s.profile) {
			if !seen[pod.Workload()] && !yield(v.Workload(pod.Workload())) {
				return
			}
			seen[pod.Workload()] = true
		}
	}
}

// Propose implements strategies.WorkloadStrategy.
func (s takeBack) Propose(v *strategies.View, workload cluster.Key) {
	for pod, why := range s.tracker.ToTakeBack(s.profile) {
		if pod.Workload() == workload && v.Offer(strategies.Proposal{Pod: pod, Rank: move.HardRule, Why: why}) == strategies.Stop {
			return
		}
	}
}
