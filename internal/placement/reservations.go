// This file mirrors no kube-scheduler plugin. It keeps room for pods that may land on a node.

package placement

import "reseat.dev/reseat/internal/cluster"

// Reservations is room kept for pods on nodes where they might land, but aren't
// expected to. The zero value is empty and ready to use. It goes by the nodes'
// indexes, so no node may come or go while it is in use.
type Reservations struct {
	onNode map[nodeID]*reservedRoom
	// wide ones are summed only for the few nodes that a prediction asks about.
	wide []wideReservation
	// all is the most that any one node could have reserved.
	all cluster.Resources
}

type wideReservation struct {
	pod   *cluster.PodClass
	nodes cluster.NodeSet
}

type reservedRoom struct {
	requests cluster.Resources
	ports    []cluster.HostPort
}

func (r *reservedRoom) add(requests *cluster.Resources, ports []cluster.HostPort) {
	r.requests.Add(requests, 1)
	r.ports = append(r.ports, ports...)
}

// Add reserves a pod's requests, slot and host ports on each of the nodes.
func (r *Reservations) Add(t *cluster.PodClass, nodes []*cluster.NodeState) {
	if r.onNode == nil {
		r.onNode = map[nodeID]*reservedRoom{}
	}
	for _, node := range nodes {
		if r.onNode[node.Index] == nil {
			r.onNode[node.Index] = &reservedRoom{}
		}
		r.onNode[node.Index].add(&t.Fresh.Requests, t.Ports)
	}
	r.all.Add(&t.Fresh.Requests, 1)
}

// AddWide is Add for a few pods that may each have thousands of nodes. It keeps the set.
func (r *Reservations) AddWide(t *cluster.PodClass, nodes cluster.NodeSet) {
	r.wide = append(r.wide, wideReservation{t, nodes})
	r.all.Add(&t.Fresh.Requests, 1)
}

// leavesRoom reports whether the cycle's pod, which fits the node, still would if
// every pod with a reservation there came first.
func (r *Reservations) leavesRoom(c *cycle, id nodeID) bool {
	if r == nil || r.all.Pods == 0 {
		return true
	}
	wanted, node, summary := &c.pod.Fresh.Requests, c.nodes[id], &c.summaries[id]
	if len(c.pod.Ports) == 0 && c.profile.hasRoom(wanted, node, summary, &r.all) {
		return true
	}
	var room reservedRoom
	if narrow := r.onNode[id]; narrow != nil {
		room.add(&narrow.requests, narrow.ports)
	}
	for _, wide := range r.wide {
		if wide.nodes.Has(id) {
			room.add(&wide.pod.Fresh.Requests, wide.pod.Ports)
		}
	}
	return room.requests.Pods == 0 || c.profile.hasRoom(wanted, node, summary, &room.requests) && clash(c.pod.Ports, room.ports) == nil
}
