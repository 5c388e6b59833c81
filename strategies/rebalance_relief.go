package strategies

import (
	"math"

	"reseat.dev/reseat/internal/cluster"
)

// halfway is a node's load with half the pod added or taken away.
func (m *meter) halfway(node *cluster.NodeState, pod *cluster.Pod, times int64) float64 {
	return (m.load(node, pod, 0) + m.load(node, pod, times)) / 2
}

// relief is how far a move lowers the sum of squared loads, weighted by node size. It is zero unless the higher of
// the two loads falls too. Node size is measured in whichever resource is scarcer on the source, so without that
// test a series of moves could each lower the sum and end where it began.
func (m *meter) relief(pod *cluster.Pod, from, to *cluster.NodeState) float64 {
	fromBefore, fromAfter, toBefore, toAfter := m.load(from, pod, 0), m.load(from, pod, -1), m.load(to, pod, 0), m.load(to, pod, 1)
	if max(fromAfter, toAfter) > fromBefore-tolerance {
		return m.reliefOfBoth(pod, from, to)
	}
	size := ratio(to.Size.MilliCPU, from.Size.MilliCPU)
	if used := m.used(from, likely); ratio(used.Memory, from.Size.Memory) > ratio(used.MilliCPU, from.Size.MilliCPU) {
		size = ratio(to.Size.Memory, from.Size.Memory)
	}
	if relief := fromBefore*fromBefore - fromAfter*fromAfter - size*(toAfter*toAfter-toBefore*toBefore); relief > 0 {
		return relief
	}
	return m.reliefOfBoth(pod, from, to)
}

// reliefOfBoth serves a source whose CPU and memory are both above what the target would be at. A pod that is
// large in only one of them hardly lowers such a node's load, and yet it must go for the load to fall.
func (m *meter) reliefOfBoth(pod *cluster.Pod, from, to *cluster.NodeState) (relief float64) {
	ceiling := m.load(to, pod, 1) + tolerance
	if ceiling > m.load(from, pod, -1) {
		return 0
	}
	fromBefore, fromAfter, toBefore, toAfter := m.usedWith(from, pod, 0), m.usedWith(from, pod, -1), m.usedWith(to, pod, 0), m.usedWith(to, pod, 1)
	for _, of := range [...]func(cluster.Amount) int64{func(a cluster.Amount) int64 { return a.MilliCPU }, func(a cluster.Amount) int64 { return a.Memory }} {
		fromSize, toSize := of(from.Size), of(to.Size)
		if ceiling > ratio(of(fromBefore), fromSize) {
			return 0
		}
		fall := func(before, after cluster.Amount, size int64) float64 {
			return math.Pow(ratio(of(before), size), 2) - math.Pow(ratio(of(after), size), 2)
		}
		relief += (fall(fromBefore, fromAfter, fromSize) + ratio(toSize, fromSize)*fall(toBefore, toAfter, toSize)) / 2
	}
	return max(0, relief)
}

func (m *meter) usedWith(node *cluster.NodeState, pod *cluster.Pod, times int64) cluster.Amount {
	if m == nil {
		return amountOf(&node.Staying.NonZero).Plus(amountOf(&pod.NonZero), times)
	}
	return m.with(node, likely, pod, times)
}
