package placement

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
)

// Reservations is room kept for pods on nodes where they might land, but aren't
// expected to. The zero value is empty and ready to use.
type Reservations struct {
	added  []reservation
	onNode map[*cluster.NodeState]*reservedRoom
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
func (r *Reservations) Add(t *cluster.Template, nodes []*cluster.NodeState) {
	if r.onNode == nil {
		r.onNode = map[*cluster.NodeState]*reservedRoom{}
	}
	r.added = append(r.added, reservation{t, slices.Clone(nodes)})
	for _, node := range nodes {
		room := r.onNode[node]
		if room == nil {
			room = &reservedRoom{}
			r.onNode[node] = room
		}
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
			room := r.onNode[node]
			room.requests.Add(&last.pod.Fresh.Requests, -1)
			if room.ports = room.ports[:len(room.ports)-len(last.pod.Ports)]; room.requests.Pods == 0 {
				delete(r.onNode, node)
			}
		}
	}
}

// leavesRoom reports whether a pod that fits the node still would if every pod
// with a reservation there came first.
func (r *Reservations) leavesRoom(t *cluster.Template, profile *profile, node *cluster.NodeState) bool {
	if r == nil {
		return true
	}
	room := r.onNode[node]
	return room == nil || profile.hasRoom(&t.Fresh.Requests, node, &room.requests) && clash(t.Ports, room.ports) == nil
}
