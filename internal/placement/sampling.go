package placement

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
)

const (
	// smallestSample is how many fitting nodes the scheduler always looks for.
	smallestSample = 100
	// samples is how many starting points are tried. By default a sample spans at
	// least a twentieth of the nodes, so every node is in one.
	samples = 20
)

// sampleSize returns how many fitting nodes the scheduler finds before it stops looking.
func (p *profile) sampleSize(nodes int) int {
	percent := p.percentToScore
	if percent == 0 {
		percent = max(5, 50-nodes/125)
	}
	return max(smallestSample, nodes*percent/100)
}

// sample holds a contest among the size nodes that follow each of several
// starting points. The scheduler starts where it stopped for the pod before.
func (r *ranking) sample(fitting []nodeID, size int) [][]*cluster.NodeState {
	order := r.cycle.index.order
	count := max(samples, (len(order)+size-1)/size)
	winners := make([][]*cluster.NodeState, count)
	var number int32
	position, start := 0, 0
	for i := range winners {
		for ; position < i*len(order)/count; position++ {
			if start < len(fitting) && fitting[start] == order[position] {
				start++
			}
		}
		r.window = append(r.window[:0], fitting[start:min(start+size, len(fitting))]...)
		r.window = append(r.window, fitting[:size-len(r.window)]...)
		if !slices.ContainsFunc(r.window, r.isSure) {
			// Were all of these filled, the scheduler would look further.
			r.window = append(r.window[:0], fitting...)
		}
		number++
		winners[i] = r.bestFirst(r.contest(number, r.window))
	}
	return winners
}
