// This file mirrors no kube-scheduler plugin. It follows the scheduler's percentageOfNodesToScore.

package placement

import (
	"cmp"
	"math"
	"slices"

	"reseat.dev/reseat/internal/cluster"
)

const (
	// smallestSample is how many fitting nodes the scheduler always looks for.
	smallestSample = 100
	// samples is how many starting points are tried. By default a sample spans at
	// least a twentieth of the nodes, so every node is in one.
	samples = 20
	// tolerableMiss is the chance that a random sample may have of holding no winner.
	tolerableMiss = 0.002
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
func (r *ranking) sample(fitting []nodeID, size int) []cluster.NodeSet {
	order := r.cycle.index.order
	count := max(samples, (len(order)+size-1)/size)
	winners := make([]cluster.NodeSet, count)
	number := 0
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
		winners[i] = r.setOf(r.contest(number, r.window))
	}
	r.admitOutsiders(number+1, fitting, size)
	return winners
}

// admitOutsiders makes winners of the best nodes overall, down to where a sample is
// all but sure to hold one. Nodes that joined after the scheduler started are in an
// order that only it knows, so its samples need not be the ones tried here.
func (r *ranking) admitOutsiders(number int, fitting []nodeID, size int) {
	count := int(math.Ceil(math.Log(tolerableMiss) / math.Log(1-float64(size)/float64(len(fitting)))))
	totals := r.total(fitting)
	r.leading = r.leading[:0]
	for _, total := range totals {
		if len(r.leading) < count || total > r.leading[count-1] {
			at, _ := slices.BinarySearchFunc(r.leading, total, func(a, b int64) int { return cmp.Compare(b, a) })
			r.leading = slices.Insert(r.leading, at, total)
			r.leading = r.leading[:min(count, len(r.leading))]
		}
	}
	first, last := r.leading[0], r.leading[len(r.leading)-1]
	for i, total := range totals {
		if s := &r.standings[fitting[i]]; total >= last && s.contest == 0 {
			s.contest, s.behind = number, first-total
		}
	}
}
