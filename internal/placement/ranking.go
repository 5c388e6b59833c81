// This file mirrors no kube-scheduler plugin. It sums their scores and picks the winners, as the scheduler itself does.

package placement

import (
	"iter"
	"math"
	"slices"

	"reseat.dev/reseat/internal/cluster"
)

// margin is how far behind a node may be and still count as a winner. Scores are
// truncated, so the smallest change elsewhere can be worth a point.
const margin = 1

// ranking turns scores into winners.
type ranking struct {
	cycle    *cycle
	reserved *Reservations
	applied  []scorer

	// By nodeID: fixed sums the scores that don't depend on the other nodes.
	fixed     []int64
	standings []standing

	// By position among the nodes being scored.
	scores, totals []int64

	window, sure, winners []nodeID
	leading               []int64
}

// standing is how a node fared over all the contests of one prediction.
type standing struct {
	// chance sums its share of each first place.
	chance float32
	// behind is the least by which it trailed the first.
	behind int64
	// contest is the number, from 1, of the last that it could have won.
	contest int
}

func (r *ranking) begin(c *cycle, scorers []scorer, fitting []nodeID, reserved *Reservations) {
	r.cycle, r.reserved, r.applied = c, reserved, r.applied[:0]
	r.fixed, r.scores = zeroed(r.fixed, len(c.nodes)), zeroed(r.scores, len(fitting))
	if len(fitting) == 0 {
		return
	}
	for _, s := range scorers {
		weight := c.profile.weights[s.plugin()]
		if weight == 0 || !s.prepare(c) {
			continue
		}
		r.applied = append(r.applied, s)
		if !s.plugin().relative() {
			s.score(fitting, r.scores)
			for i, id := range fitting {
				r.fixed[id] += weight * r.scores[i]
			}
		}
	}
}

// total scores the nodes against each other. The result holds until the next call.
func (r *ranking) total(nodes []nodeID) []int64 {
	r.totals = r.totals[:0]
	for _, id := range nodes {
		r.totals = append(r.totals, r.fixed[id])
	}
	for _, s := range r.applied {
		if s.plugin().relative() {
			s.score(nodes, r.scores)
			weight := r.cycle.profile.weights[s.plugin()]
			for i := range r.totals {
				r.totals[i] += weight * r.scores[i]
			}
		}
	}
	return r.totals
}

// isSure reports whether a node that fits would do so with every reservation taken up.
func (r *ranking) isSure(id nodeID) bool { return r.reserved.leavesRoom(r.cycle, id) }

func (r *ranking) anySure(nodes []nodeID) bool { return slices.ContainsFunc(nodes, r.isSure) }

// choose fills in the winners among the nodes that fit, of which one must be sure.
func (r *ranking) choose(fitting []nodeID, prediction *Prediction) {
	r.standings = zeroed(r.standings, len(r.cycle.nodes))
	if size := r.cycle.profile.sampleSize(len(r.cycle.nodes)); size < len(fitting) && !prediction.FiltersOnly {
		prediction.Samples = r.sample(fitting, size)
	} else {
		r.contest(1, fitting)
	}

	r.winners = r.winners[:0]
	for id := range r.standings {
		if r.standings[id].contest > 0 {
			r.winners = append(r.winners, id)
		}
	}
	prediction.Winners, prediction.Landings = make([]*cluster.NodeState, 0, len(r.winners)), r.setOf(r.winners)
	var best float32 = -1
	for id := range r.bestFirst(r.winners) {
		prediction.Winners = append(prediction.Winners, r.cycle.nodes[id])
		if chance := r.standings[id].chance; chance > best && r.isSure(id) {
			prediction.Likely, best = r.cycle.nodes[id], chance
		}
	}
}

func (r *ranking) setOf(ids []nodeID) cluster.NodeSet {
	set := r.cycle.cluster.NewNodeSet()
	for _, id := range ids {
		set.Add(id)
	}
	return set
}

// contest returns those of the nodes that could win among them. The result holds
// until the next call.
func (r *ranking) contest(number int, nodes []nodeID) []nodeID {
	r.winners = r.winners[:0]
	if r.admitLeaders(number, nodes) {
		return r.winners
	}
	// With the leaders filled, the relative scores of the rest are scaled anew.
	r.sure = r.sure[:0]
	for _, id := range nodes {
		if r.isSure(id) {
			r.sure = append(r.sure, id)
		}
	}
	if len(r.sure) > 0 {
		r.admitLeaders(number, r.sure)
	}
	return r.winners
}

// admitLeaders makes a winner of every node that keeps up with the best sure one,
// and reports whether that is also the best of all.
func (r *ranking) admitLeaders(number int, nodes []nodeID) bool {
	totals := r.total(nodes)
	var first, firstSure, tied int64 = -1, -1, 0
	for i, total := range totals {
		if total > first {
			first, tied = total, 0
		}
		if total == first {
			tied++
		}
		if total > firstSure && r.isSure(nodes[i]) {
			firstSure = total
		}
	}
	for i, total := range totals {
		if total < firstSure-margin {
			continue
		}
		s := &r.standings[nodes[i]]
		if total == first {
			s.chance += 1 / float32(tied)
		}
		if s.contest == number {
			continue
		}
		if behind := first - total; s.contest == 0 || behind < s.behind {
			s.behind = behind
		}
		s.contest = number
		r.winners = append(r.winners, nodes[i])
	}
	return first == firstSure
}

// bestFirst keeps the order of nodes that did equally well.
func (r *ranking) bestFirst(ids []nodeID) iter.Seq[nodeID] {
	return func(yield func(nodeID) bool) {
		// There are few distinct gaps, so a pass for each beats sorting.
		for gap := int64(0); gap < math.MaxInt64; {
			next := int64(math.MaxInt64)
			for _, id := range ids {
				if behind := r.standings[id].behind; behind > gap {
					next = min(next, behind)
				} else if behind == gap && !yield(id) {
					return
				}
			}
			gap = next
		}
	}
}
