package move

import (
	"cmp"

	"reseat.dev/reseat/internal/cluster"
)

// Gate is a cap on the moves in flight that share a subject. A hold names the one
// that is shut, so that a move's end wakes one pod behind it and not every held pod.
type Gate struct {
	// Subject is a node, a namespace, a workload or the cluster.
	Subject cluster.Key
	// Landing counts the moves that could land on the node, and not those from it.
	Landing bool
	Max     int
	// Pool is set if the pod's landing was not predicted, and it merely fits the node. All such pods with these rules wait
	// in one line, behind the node that stopped the latest of them. Otherwise each would be tried again for every busy node.
	Pool *cluster.NodeRules
}

// Line is equal for the gates that share a line.
func (g Gate) Line() Gate {
	if g.Pool != nil {
		return Gate{Pool: g.Pool}
	}
	return g
}

// Compare puts gates in a fixed order, but for their pools.
func (g Gate) Compare(other Gate) int {
	if order := cmp.Or(g.Subject.Compare(other.Subject), cmp.Compare(g.Max, other.Max)); order != 0 || g.Landing == other.Landing {
		return order
	}
	if g.Landing {
		return 1
	}
	return -1
}
