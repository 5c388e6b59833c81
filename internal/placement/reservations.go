package placement

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
)

// Reservations is room kept for pods on nodes where they might land, but aren't
// expected to. The zero value is empty and ready to use.
type Reservations struct {
	added []reservation
	// onNode is by nodeID, so no node may come or go while it is in use.
	onNode []reservedRoom
}

type reservation struct {
	pod   *cluster.Template
	nodes []*cluster.NodeState
}

type reservedRoom struct {
	requests cluster.Resources
	ports    []cluster.HostPort
}

// Add reserves a pod's requests, slot and host ports on each of the nodes.
// It keeps the slice.
func (r *Reservations) Add(t *cluster.Template, nodes []*cluster.NodeState) {
	size := len(r.onNode)
	for _, node := range nodes {
		size = max(size, node.Index+1)
	}
	r.onNode = append(r.onNode, make([]reservedRoom, size-len(r.onNode))...)
	r.added = append(r.added, reservation{t, nodes})
	for _, node := range nodes {
		room := &r.onNode[node.Index]
		room.requests.Add(&t.Fresh.Requests, 1)
		room.ports = append(room.ports, t.Ports...)
	}
}

// Len returns the number of calls to Add that are in force.
func (r *Reservations) Len() int { return len(r.added) }

// Truncate undoes every Add but the first n.
func (r *Reservations) Truncate(n int) {
	for len(r.added) > n {
		last := r.added[len(r.added)-1]
		r.added = slices.Delete(r.added, len(r.added)-1, len(r.added))
		for _, node := range last.nodes {
			room := &r.onNode[node.Index]
			room.requests.Add(&last.pod.Fresh.Requests, -1)
			room.ports = room.ports[:len(room.ports)-len(last.pod.Ports)]
		}
	}
}

// leavesRoom reports whether a pod that fits the node still would if every pod
// with a reservation there came first.
func (r *Reservations) leavesRoom(t *cluster.Template, profile *profile, node *cluster.NodeState) bool {
	if r == nil || node.Index >= len(r.onNode) {
		return true
	}
	room := &r.onNode[node.Index]
	return room.requests.Pods == 0 || profile.hasRoom(&t.Fresh.Requests, node, &room.requests) && clash(t.Ports, room.ports) == nil
}
