package packing

import (
	"cmp"
	"slices"

	"reseat.dev/reseat/internal/cluster"
)

const (
	// workPerNode bounds the redirecting of earlier moves for the sake of one more empty node.
	workPerNode = 400_000
	// swapDepth is how many times in a row a move may be redirected to make way for another.
	swapDepth = 3
)

// NewEmptying begins a search in which nodes are emptied one after another.
func NewEmptying(p Problem) *Search { return newSearch(p, &cluster.Resources{}) }

// Empty finds each of the pods a place on the Targets, or failing that on the other nodes. If one has
// none, it changes nothing and returns that pod.
func (s *Search) Empty(pods []*cluster.Pod, others []*cluster.NodeState) (stuck *cluster.Pod) {
	bulk := func(pod *cluster.Pod) float64 { need := s.demand(&pod.Fresh); return s.bulk(&need) }
	pods = slices.Clone(pods)
	slices.SortFunc(pods, func(a, b *cluster.Pod) int { return cmp.Or(cmp.Compare(bulk(b), bulk(a)), cmp.Compare(a.UID, b.UID)) })
	s.limit = s.Work + workPerNode
	targets := slices.Clip(s.Targets)
	if s.attempt(func() bool {
		for _, stuck = range pods {
			if s.lodge(stuck, targets, swapDepth) {
				continue
			}
			if !s.lodge(stuck, slices.DeleteFunc(slices.Clone(others), func(node *cluster.NodeState) bool { return slices.Contains(targets, node) }), 0) {
				return false
			}
			targets = append(targets, s.log[len(s.log)-1].To)
		}
		return true
	}) {
		s.Targets = targets
		return nil
	}
	return stuck
}

// Filled returns the nodes to which the search has sent a pod.
func (s *Search) Filled() (nodes []*cluster.NodeState) {
	for _, m := range s.log {
		if slices.ContainsFunc(m.To.Pods, func(pod *cluster.Pod) bool { return pod.Assumed && s.moved[pod.UID] != nil }) {
			nodes = append(nodes, m.To)
		}
	}
	return nodes
}
