package strategies

import (
	"iter"
	"maps"

	"reseat.dev/reseat/internal/cluster"
)

// Screener is a WorkloadStrategy that need not look at every workload to find its faults.
type Screener interface {
	// Suspects yields, once each, every workload for which Propose could make an
	// offer or ask to look again. It may yield others too.
	Suspects(v *View) iter.Seq[*cluster.Workload]
}

// Suspects returns the workloads that a full pass must look at: a Screener's own list, or else all of them.
func (v *View) Suspects(strategy WorkloadStrategy) iter.Seq[*cluster.Workload] {
	if screener, ok := strategy.(Screener); ok {
		return screener.Suspects(v)
	}
	return v.Workloads("")
}

// workloadSet gathers suspects from more than one place.
type workloadSet map[*cluster.Workload]struct{}

// workloadsOn returns the workloads with a pod on any of the nodes that keep takes.
func (v *View) workloadsOn(keep func(*cluster.NodeState) bool) workloadSet {
	set := workloadSet{}
	for _, node := range v.Nodes() {
		if keep(node) {
			for _, pod := range node.Pods {
				set[v.Workload(pod.Workload())] = struct{}{}
			}
		}
	}
	return set
}

func (s workloadSet) and(more iter.Seq[*cluster.Workload]) workloadSet {
	for workload := range more {
		s[workload] = struct{}{}
	}
	return s
}

func (s workloadSet) all() iter.Seq[*cluster.Workload] { return maps.Keys(s) }
