// Package packing looks for sets of moves that are worth making only together: those that empty a node, and
// those that make room for a Pending pod. It plays them on the model as a what-if, and asks its caller
// about everything but room.
package packing

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
)

// Problem says what a search may do.
type Problem struct {
	Cluster *cluster.Cluster
	Now     time.Time
	// Targets are the nodes that pods may move to.
	Targets []*cluster.NodeState
	// MaxLoad is the share of its CPU and memory that a target may be filled to. Zero lets it be filled with requests.
	MaxLoad float64
	// FirstLanding returns the first of the nodes that would do for the pod's replacement, or nil.
	FirstLanding func(pod *cluster.Pod, nodes iter.Seq[*cluster.NodeState]) *cluster.NodeState
	// Movable reports whether a pod may be moved out of another's way. If it is nil, only the search's own moves are redirected.
	Movable func(*cluster.Pod) bool
	// InScope goes with Movable. It is cheap, and rules pods out before their nodes are ranked.
	InScope func(*cluster.Pod) bool
	// Blockers are those of the Pending pod.
	Blockers []Blocker
	// Cost weighs what a pod's move interrupts.
	Cost func(*cluster.Pod) float64
}

// Move is a pod, and where it is to go.
type Move struct {
	Pod *cluster.Pod
	To  *cluster.NodeState
}

// Search is one attempt at a Problem. Until End, the model shows its moves as made.
type Search struct {
	Problem
	scale
	// Work counts the nodes and pods that it has weighed.
	Work int
	// End undoes the moves in the model.
	End func()

	// log has every landing so far. A pod that was redirected is in it more than once.
	log []Move
	// moved has the pod behind each stand-in.
	moved map[types.UID]*cluster.Pod
	// closed are the nodes that pods are being moved off.
	closed []*cluster.NodeState
	// limit is the Work at which chains are given up.
	limit int
	// tenants is the memory in which each node's pods are sized up.
	tenants []tenant
}

func newSearch(p Problem, first *cluster.Resources) *Search {
	s := &Search{Problem: p, scale: newScale(p.Cluster.Nodes(), p.MaxLoad, first), End: p.Cluster.Try(), moved: map[types.UID]*cluster.Pod{}}
	s.Work = len(p.Cluster.Nodes())
	cluster.AssumeStopped(p.Cluster)
	return s
}

// attempt keeps what try has done if that succeeds, and otherwise undoes it.
func (s *Search) attempt(try func() bool) bool {
	undo, logged := s.Cluster.Try(), len(s.log)
	if try() {
		return true
	}
	undo()
	s.log = s.log[:logged]
	return false
}

// Moves returns each pod's last landing, in the order in which the pods first landed.
func (s *Search) Moves() (moves []Move) {
	at := map[*cluster.Pod]int{}
	for _, m := range s.log {
		if i, again := at[m.Pod]; again {
			moves[i] = m
		} else {
			at[m.Pod], moves = len(moves), append(moves, m)
		}
	}
	return moves
}

// land moves the pod to the first of the nodes that would do.
func (s *Search) land(pod *cluster.Pod, nodes iter.Seq[*cluster.NodeState]) bool {
	const costOfAsking = 200
	s.Work += costOfAsking
	to := s.FirstLanding(pod, nodes)
	if to == nil {
		return false
	}
	standIn := pod.StandIn(s.Cluster.Replacement(pod), to.Name, true, s.Now)
	s.Cluster.Put(standIn)
	s.Cluster.Delete(pod.Key())
	s.moved[standIn.UID], s.log = pod, append(s.log, Move{pod, to})
	return true
}

func (s *Search) open(pod *cluster.Pod, matches *cluster.NodeMatches, node *cluster.NodeState) bool {
	return matches.Admits(node) && node.Name != pod.Node && !slices.Contains(s.closed, node)
}

type scored struct {
	node  *cluster.NodeState
	score float64
}

func byScore(a, b scored) int {
	return cmp.Or(cmp.Compare(a.score, b.score), a.node.Index-b.node.Index)
}

// withRoom returns the nodes that have room for the pod, in no order.
func (s *Search) withRoom(pod *cluster.Pod, nodes []*cluster.NodeState) (found []scored) {
	need, matches, siblings := s.demand(&pod.Fresh), s.Cluster.NodeMatches(pod.Rules), s.siblingsOf(pod)
	s.Work += len(nodes)
	for _, node := range nodes {
		if room := s.room(node); room.holds(&need) && s.open(pod, matches, node) {
			found = append(found, scored{node, s.waste(&room, &need) + siblings[node.Name]})
		}
	}
	return found
}

// siblingsOf counts a small workload's pods by node, so that its replicas share one only if they must.
func (s *Search) siblingsOf(pod *cluster.Pod) (counts map[string]float64) {
	const small = 20
	if w := s.Cluster.Workload(pod.Workload()); w != nil && len(w.Pods) > 1 && len(w.Pods) <= small {
		counts = map[string]float64{}
		for _, sibling := range w.Pods {
			counts[sibling.Node]++
		}
	}
	return counts
}

// waste is low for a tight fit. Where nodes are to be filled, it is lower still if the fit evens out the free CPU and
// memory, since one of them is of no use without the other.
func (s *Search) waste(room, need *size) float64 {
	left := s.bulk(room) - s.bulk(need)
	if s.Movable != nil {
		return left
	}
	skew := func(a *size) float64 { return s.weights[cpu]*float64(a[cpu]) - s.weights[memory]*float64(a[memory]) }
	const tightness = 0.02
	return math.Abs(skew(room)-skew(need)) - math.Abs(skew(room)) + tightness*left
}

// bestFirst sorts only if the best node won't do.
func bestFirst(nodes []scored) iter.Seq[*cluster.NodeState] {
	return func(yield func(*cluster.NodeState) bool) {
		if !yield(slices.MinFunc(nodes, byScore).node) {
			return
		}
		slices.SortFunc(nodes, byScore)
		for _, next := range nodes[1:] {
			if !yield(next.node) {
				return
			}
		}
	}
}

// lodge finds the pod a node among these. With depth left, it may move other pods out of the way.
func (s *Search) lodge(pod *cluster.Pod, nodes []*cluster.NodeState, depth int) bool {
	if found := s.withRoom(pod, nodes); len(found) > 0 && s.land(pod, bestFirst(found)) {
		return true
	}
	if depth == 0 || s.Work > s.limit {
		return false
	}
	// Each link of a chain tries only its likeliest nodes, or the search would grow as a power of their number.
	const tried = 6
	matches := s.Cluster.NodeMatches(pod.Rules)
	options := s.options(pod, nodes, func(node *cluster.NodeState) bool { return s.open(pod, matches, node) })
	for _, o := range options[:min(tried, len(options))] {
		arrive := func() bool { return s.land(pod, slices.Values([]*cluster.NodeState{o.node})) }
		if s.displace(pod, o.node, nodes, depth-1, arrive) {
			return true
		}
	}
	return false
}
