package strategies

import (
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// takes reports whether an optional move could put such a pod on the node.
func (v *View) takes(matches *cluster.NodeMatches, node *cluster.NodeState) bool {
	return node.Open() && matches.Admits(node) && v.Sees(node)
}

// returning is the nodes that went down lately. Each keeps its share of the
// pods, so that a staggered boot moves no pod twice.
type returning struct {
	count int
	first *cluster.NodeState
	until time.Time
}

// expect adds the node to r if it is down and should soon take such pods again, and reports whether it did.
func (v *View) expect(r *returning, rules *cluster.NodeRules, node *cluster.NodeState) bool {
	if node.Open() {
		return false
	}
	since := node.Since
	if node.Silent && node.Ready {
		// The Lease may have expired long ago, when the power went. So the grace runs from when reseat found it
		// expired.
		since = cluster.Get[*cluster.ExpiredLease](v.Cluster, cluster.Key{Kind: cluster.KindLease, Name: node.Name}).Found
	}
	until := since.Add(v.DownGrace)
	if !v.Now.Before(until) || node.Draining() || !v.Sees(node) || !rules.AwaitsBoot(node.Node) {
		return false
	}
	v.LookAgainAt(until)
	if r.count++; r.first == nil || until.Before(r.until) {
		r.first, r.until = node, until
	}
	return true
}

func (r *returning) hold() *move.Hold {
	return move.Holdf(move.NodeExpected, move.OnNodes, "node %s is down, and keeps its share until %s", r.first.Name, r.until.UTC().Format(time.RFC3339)).
		Till(r.until).Fixf("cordon or delete the node if it is gone for good, or shorten --down-node-grace")
}
