package packing

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
)

// The places in a size. The extended resources follow these.
const (
	cpu = iota
	memory
	ephemeral
	slots
	basics
)

// mostExtended is how many extended resources a search weighs. Any other is still checked before a pod lands.
const mostExtended = 4

// size is an amount of each resource.
type size [basics + mostExtended]int64

// holds reports whether this much room is enough. A pod that asks for none of a resource fits where that is overdrawn.
func (room *size) holds(need *size) bool {
	for i, amount := range need {
		if amount > room[i] && amount > 0 {
			return false
		}
	}
	return true
}

// lacks returns what is missing from this room, or zero.
func (room *size) lacks(need *size) (short size) {
	for i, amount := range need {
		if amount > 0 {
			short[i] = max(0, amount-room[i])
		}
	}
	return short
}

// scale measures pods and nodes.
type scale struct {
	maxLoad  float64
	extended []corev1.ResourceName
	// weights turn each resource into shares of an average node that has it.
	weights [len(size{})]float64
}

func newScale(nodes []*cluster.NodeState, maxLoad float64, first *cluster.Resources) scale {
	s := scale{maxLoad: maxLoad, extended: slices.Sorted(maps.Keys(first.Scalars))}
	inUse := map[corev1.ResourceName]bool{}
	for _, node := range nodes {
		for name := range node.Used.Requests.Scalars {
			inUse[name] = first.Scalars[name] == 0
		}
	}
	maps.DeleteFunc(inUse, func(_ corev1.ResourceName, further bool) bool { return !further })
	s.extended = append(s.extended, slices.Sorted(maps.Keys(inUse))...)
	s.extended = s.extended[:min(len(s.extended), mostExtended)]

	var sums, counts [len(size{})]float64
	for _, node := range nodes {
		for i, amount := range s.of(&node.Allocatable) {
			if amount > 0 {
				sums[i], counts[i] = sums[i]+float64(amount), counts[i]+1
			}
		}
	}
	for i := range s.weights {
		if i != slots && i != ephemeral { // these seldom run out, and would only blur the picture
			s.weights[i] = counts[i] / max(1, sums[i])
		}
	}
	return s
}

func (s *scale) of(r *cluster.Resources) size {
	amounts := size{cpu: r.MilliCPU, memory: r.Memory, ephemeral: r.Ephemeral, slots: r.Pods}
	if len(r.Scalars) > 0 {
		for i, name := range s.extended {
			amounts[basics+i] = r.Scalars[name]
		}
	}
	return amounts
}

// demand counts a missing request as the load does, wherever there is a limit on load.
func (s *scale) demand(d *cluster.Demand) size {
	amounts := s.of(&d.Requests)
	if s.maxLoad > 0 {
		amounts[cpu], amounts[memory] = d.NonZero.MilliCPU, d.NonZero.Memory
	}
	return amounts
}

// capacity is what the node may be filled to.
func (s *scale) capacity(node *cluster.NodeState) size {
	all := s.of(&node.Allocatable)
	if s.maxLoad > 0 {
		all[cpu], all[memory] = int64(s.maxLoad*float64(all[cpu])+0.001), int64(s.maxLoad*float64(all[memory])+0.001)
	}
	return all
}

func (s *scale) room(node *cluster.NodeState) size {
	room := s.capacity(node)
	for i, used := range s.demand(&node.Staying) {
		room[i] -= used
	}
	return room
}

// bulk sums an amount's shares of an average node.
func (s *scale) bulk(amounts *size) (sum float64) {
	for i, amount := range amounts {
		sum += s.weights[i] * float64(amount)
	}
	return sum
}
