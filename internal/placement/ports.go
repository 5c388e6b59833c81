// This file mirrors kube-scheduler's NodePorts plugin.

package placement

import (
	"fmt"

	"reseat.dev/reseat/internal/cluster"
)

// portFilter refuses a node where one of the pod's host ports is taken.
type portFilter struct {
	*cycle
	wanted []cluster.HostPort
	words  phrases[cluster.HostPort]
}

func (*portFilter) plugin() plugin { return nodePorts }

func (f *portFilter) prepare(c *cycle) bool {
	f.cycle = c
	f.wanted = c.pod.Ports
	return len(f.wanted) > 0
}

func (f *portFilter) admits(id nodeID) bool { return takenPort(f.wanted, f.nodes[id]) == nil }

func (f *portFilter) complain(reasons []string, id nodeID) []string {
	port := takenPort(f.wanted, f.nodes[id])
	return append(reasons, f.words.of(*port, func() string {
		return fmt.Sprintf("node(s) didn't have free ports for the requested pod ports (host port %d/%s)", port.Port, port.Protocol)
	}))
}

func takenPort(wanted []cluster.HostPort, node *cluster.NodeState) *cluster.HostPort {
	if len(wanted) == 0 {
		return nil
	}
	for _, user := range node.PortUsers {
		if port := clash(wanted, user.Ports); port != nil {
			return port
		}
	}
	return nil
}

// clash returns a wanted port that is among those taken, or nil.
func clash(wanted, taken []cluster.HostPort) *cluster.HostPort {
	for i := range wanted {
		for j := range taken {
			if w, t := &wanted[i], &taken[j]; w.Port == t.Port && w.Protocol == t.Protocol && (w.IP == t.IP || w.IP == "" || t.IP == "") {
				return w
			}
		}
	}
	return nil
}
