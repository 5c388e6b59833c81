// This file mirrors the Score of kube-scheduler's NodeResourcesFit plugin.

package placement

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
)

// allocationStrategy is how NodeResourcesFit scores.
type allocationStrategy uint8

const (
	leastAllocated allocationStrategy = iota
	mostAllocated
	requestedToCapacityRatio
)

// scoredResource is a resource that counts toward a score.
type scoredResource struct {
	Name   corev1.ResourceName `json:"name"`
	Weight int64               `json:"weight"`
}

// shapePoint gives a score from 0 to 10 to a utilisation in percent.
type shapePoint struct {
	Utilization int64 `json:"utilization"`
	Score       int64 `json:"score"`
}

const maxShapeScore = 10

// gauge reads one resource off nodes without comparing its name each time.
type gauge struct {
	scoredResource
	kind resourceKind
	// wanted is what the new pod adds.
	wanted int64
}

type resourceKind uint8

const (
	cpuResource resourceKind = iota
	memoryResource
	cpuWithStandIns
	memoryWithStandIns
	cpuWithoutSidecars
	memoryWithoutSidecars
	otherResource
)

// gaugesFor leaves out the extended resources that the pod doesn't ask for. With
// standIns, a missing CPU or memory request counts as the scheduler's default.
func gaugesFor(gauges []gauge, resources []scoredResource, pod *cluster.Demand, standIns bool) []gauge {
	basic, cpu, memory := &pod.Requests, cpuResource, memoryResource
	if standIns {
		basic, cpu, memory = &pod.NonZero, cpuWithStandIns, memoryWithStandIns
	}
	for _, resource := range resources {
		switch wanted := pod.Requests.Get(resource.Name); {
		case resource.Name == corev1.ResourceCPU:
			gauges = append(gauges, gauge{resource, cpu, basic.MilliCPU})
		case resource.Name == corev1.ResourceMemory:
			gauges = append(gauges, gauge{resource, memory, basic.Memory})
		case resource.Name == corev1.ResourceEphemeralStorage, wanted > 0 && resource.Name != corev1.ResourcePods:
			gauges = append(gauges, gauge{resource, otherResource, wanted})
		}
	}
	return gauges
}

// overlookSidecars leaves out what sidecars add to the main containers of the pods already on a node.
func (g *gauge) overlookSidecars() {
	switch g.kind {
	case cpuWithStandIns:
		g.kind = cpuWithoutSidecars
	case memoryWithStandIns:
		g.kind = memoryWithoutSidecars
	default:
	}
}

func (g *gauge) read(c *cycle, id nodeID) (used, allocatable int64) {
	switch summary := &c.summaries[id]; g.kind {
	case cpuResource:
		return summary.Requested.MilliCPU, summary.Allocatable.MilliCPU
	case memoryResource:
		return summary.Requested.Memory, summary.Allocatable.Memory
	case cpuWithStandIns:
		return summary.NonZero.MilliCPU, summary.Allocatable.MilliCPU
	case memoryWithStandIns:
		return summary.NonZero.Memory, summary.Allocatable.Memory
	case cpuWithoutSidecars:
		return summary.NonZero.MilliCPU - c.nodes[id].Sidecars.MilliCPU, summary.Allocatable.MilliCPU
	case memoryWithoutSidecars:
		return summary.NonZero.Memory - c.nodes[id].Sidecars.Memory, summary.Allocatable.Memory
	default:
		return c.nodes[id].Used.Requests.Get(g.Name), c.nodes[id].Allocatable.Get(g.Name)
	}
}

// allocationScorer scores nodes by how full the pod would leave them.
type allocationScorer struct {
	*cycle
	gauges []gauge
}

func (*allocationScorer) plugin() plugin { return nodeResourcesFit }

func (s *allocationScorer) prepare(c *cycle) bool {
	demand := &c.pod.Fresh
	if c.pod.ContainersOnly != nil {
		demand = c.pod.ContainersOnly // this score overlooks the new pod's pod-level requests
	}
	s.cycle, s.gauges = c, gaugesFor(s.gauges[:0], c.profile.allocated, demand, true)
	if c.minor < scoresSidecarsSince {
		for i := range s.gauges {
			s.gauges[i].overlookSidecars()
		}
	}
	return true
}

func (s *allocationScorer) score(nodes []nodeID, scores []int64) {
	for i, id := range nodes {
		scores[i] = s.scoreNode(id)
	}
}

func (s *allocationScorer) scoreNode(id nodeID) int64 {
	strategy := s.profile.strategy
	var sum, weights int64
	for i := range s.gauges {
		g := &s.gauges[i]
		used, allocatable := g.read(s.cycle, id)
		if allocatable == 0 {
			continue
		}
		share := min(used+g.wanted, allocatable)
		if strategy == leastAllocated {
			share = allocatable - share
		}
		score := share * maxScore / allocatable
		if strategy == requestedToCapacityRatio {
			if score = along(s.profile.shape, score); score == 0 {
				continue // the scheduler drops its weight too
			}
		}
		sum, weights = sum+score*g.Weight, weights+g.Weight
	}
	switch {
	case weights == 0:
		return 0
	case strategy == requestedToCapacityRatio:
		return int64(math.Round(float64(sum) / float64(weights)))
	default:
		return sum / weights
	}
}

// along reads a score off the straight lines between a shape's points.
func along(shape []shapePoint, utilization int64) int64 {
	const scale = maxScore / maxShapeScore
	for i, to := range shape {
		if utilization > to.Utilization {
			continue
		}
		if i == 0 {
			return scale * to.Score
		}
		from := shape[i-1]
		return scale*from.Score + scale*(to.Score-from.Score)*(utilization-from.Utilization)/(to.Utilization-from.Utilization)
	}
	return scale * shape[len(shape)-1].Score
}
