// Package strategies decides which pods should leave. Each strategy is one
// file, whose struct holds its arguments, and one line in Catalog.
package strategies

import "reseat.dev/reseat/internal/policy"

// Catalog lists every strategy under the name that policies give it.
var Catalog = policy.Catalog{
	policy.NewEntry[FailedPods]("RemoveFailedPods", policy.Deschedule),
	policy.NewEntry[Restarts]("RemovePodsHavingTooManyRestarts", policy.Deschedule),
	policy.NewEntry[Lifetime]("PodLifeTime", policy.Deschedule),
	policy.NewEntry[NodeTaints]("RemovePodsViolatingNodeTaints", policy.Deschedule),
	policy.NewEntry[NodeAffinity]("RemovePodsViolatingNodeAffinity", policy.Deschedule),
	policy.NewEntry[PodAntiAffinity]("RemovePodsViolatingInterPodAntiAffinity", policy.Deschedule),
	policy.NewEntry[PodAffinity]("RemovePodsViolatingInterPodAffinity", policy.Deschedule),
	policy.NewEntry[UnhealthyNodes]("RemovePodsOnUnhealthyNodes", policy.Deschedule),
	policy.NewEntry[CordonedNodes]("SurgeOffCordonedNodes", policy.Deschedule),
	policy.NewEntry[TopologySpread]("RemovePodsViolatingTopologySpreadConstraint", policy.Balance),
	policy.NewEntry[Duplicates]("RemoveDuplicates", policy.Balance),
	policy.NewEntry[Rebalance]("Rebalance", policy.Balance),
	policy.NewEntry[LowUtilization]("LowNodeUtilization", policy.Balance),
	policy.NewEntry[HighUtilization]("HighNodeUtilization", policy.Balance),
	policy.NewEntry[LowNodeLoad]("LowNodeLoad", policy.Balance),
	policy.NewEntry[MakeRoom]("MakeRoom", policy.Balance),
	policy.NewEntry[Consolidate]("Consolidate", policy.Balance),
	policy.NewEntry[CustomPriority]("CustomPriority", policy.Balance),
}
