package packing

import (
	"cmp"
	"slices"

	"reseat.dev/reseat/internal/cluster"
)

const (
	// workPerRoom bounds each of the two passes of a search for room: that for direct moves, and that for chains.
	workPerRoom = 2_000_000
	// chainDepth is how many further pods may each have to make way for the last.
	chainDepth = 2
	// roomsCompared is how many equally short plans are weighed against each other.
	roomsCompared = 4
)

// Room is a set of moves after which a Pending pod fits on a node. They are to be made in this order.
type Room struct {
	Node  *cluster.NodeState
	Moves []Move
	cost  float64
}

// MakeRoom returns a few ways to get the pod onto one of the nodes, the cheapest first, and the work that this took.
// Fits reports whether the pod would pass every filter on a node, as the model then is.
func MakeRoom(p Problem, pod *cluster.Pod, nodes []*cluster.NodeState, fits func(*cluster.NodeState) bool) (rooms []Room, work int) {
	s := newSearch(p, &pod.Fresh.Requests)
	defer s.End()
	need := s.demand(&pod.Fresh)
	if i := slices.IndexFunc(nodes, func(node *cluster.NodeState) bool { room := s.room(node); return room.holds(&need) && fits(node) }); i >= 0 {
		return []Room{{Node: nodes[i]}}, s.Work
	}
	if spare := s.spareRoom(slices.Concat(p.Targets, nodes)); !spare.holds(&need) {
		return nil, s.Work
	}
	options := s.options(pod, nodes, func(*cluster.NodeState) bool { return true })
	for depth := 0; depth <= chainDepth && len(rooms) == 0; depth++ {
		s.limit = s.Work + workPerRoom/(1+depth)
		rooms = s.rooms(pod, options, depth, fits)
	}
	return rooms, s.Work
}

// spareRoom sums the room of the nodes, each once. No moves can free more than that.
func (s *Search) spareRoom(nodes []*cluster.NodeState) (sum size) {
	counted := s.Cluster.NewNodeSet()
	for _, node := range nodes {
		if !counted.Has(node.Index) {
			counted.Add(node.Index)
			for i, amount := range s.room(node) {
				sum[i] += max(0, amount)
			}
		}
	}
	return sum
}

func (s *Search) rooms(pod *cluster.Pod, options []option, depth int, fits func(*cluster.NodeState) bool) (rooms []Room) {
	for _, o := range options {
		if s.Work > s.limit {
			break
		}
		if len(rooms) > 0 {
			if fewest := len(rooms[0].Moves); o.leavers > fewest || o.leavers == fewest && len(rooms) >= roomsCompared {
				break
			}
		}
		s.attempt(func() bool {
			arrive := func() bool {
				defer s.Cluster.Put(pod.AssumedOn(o.node.Name))
				return fits(o.node)
			}
			if s.displace(pod, o.node, s.Targets, depth, arrive) {
				rooms = append(rooms, s.roomOn(o.node))
				slices.SortStableFunc(rooms, func(a, b Room) int { return cmp.Or(len(a.Moves)-len(b.Moves), cmp.Compare(a.cost, b.cost)) })
			}
			return false
		})
	}
	return rooms
}

// roomOn puts a pod's move after those off the node that it goes to.
func (s *Search) roomOn(node *cluster.NodeState) Room {
	room := Room{Node: node}
	for waiting := s.Moves(); len(waiting) > 0; {
		i := max(0, slices.IndexFunc(waiting, func(m Move) bool {
			return !slices.ContainsFunc(waiting, func(other Move) bool { return other.Pod.Node == m.To.Name })
		}))
		room.Moves, room.cost = append(room.Moves, waiting[i]), room.cost+s.Cost(waiting[i].Pod)
		waiting = slices.Delete(waiting, i, i+1)
	}
	return room
}
