package planner

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// calm knows whether the cluster is in a state to be judged.
type calm struct {
	paused, blind bool
	// upset are the nodes that went NotReady or gained a taint, and are still so.
	upset map[string]upset
	// latest is when the last of them did.
	latest time.Time
}

type upset struct {
	at     time.Time
	taints []corev1.Taint
}

// SetPaused stops or allows every eviction.
func (p *Planner) SetPaused(paused bool) { p.calm.paused = paused }

// Paused reports whether reseat is paused.
func (p *Planner) Paused() bool { return p.calm.paused }

// SetWatching says whether the model is in step with the cluster.
func (p *Planner) SetWatching(healthy bool) { p.calm.blind = !healthy }

// AdoptDownNodes counts the nodes that went down shortly before reseat started.
func (p *Planner) AdoptDownNodes(now time.Time) {
	for _, node := range p.cluster.Nodes() {
		if !node.Ready && now.Sub(node.Since) < p.config.CalmTime {
			p.calm.note(node.Name, upset{at: move.Earliest(node.Since, now)})
		}
	}
}

func (c *calm) note(node string, u upset) {
	c.upset[node] = u
	if u.at.After(c.latest) {
		c.latest = u.at
	}
}

func (c *calm) observe(change move.Change, period time.Duration, now time.Time) {
	old, _ := change.Old.(*cluster.Node)
	node, _ := change.New.(*cluster.Node)
	if old == nil {
		return
	}
	if now.Sub(c.latest) >= period {
		clear(c.upset)
	}
	u, was := c.upset[old.Name]
	delete(c.upset, old.Name)
	if node == nil {
		return
	}
	u.taints = slices.DeleteFunc(slices.Concat(u.taints, node.TaintsNotOn(old)), func(taint corev1.Taint) bool {
		return !node.HasTaint(&taint) || cluster.IsSteerTaint(taint) || cluster.Lingers(&taint)
	})
	// A node that is down gains its taints one by one, and is upset only once.
	if old.Ready && !node.Ready || change.Is(move.NodeTainted) && node.Ready {
		u.at, was = now, true
	}
	if was && (!node.Ready || len(u.taints) > 0) {
		c.note(node.Name, u)
	}
}

func (r *run) calmCluster(*candidate) *move.Hold {
	switch c := &r.calm; {
	case c.paused:
		return move.Holdf(move.Paused, move.OnCalm, "reseat is paused").Fixf("run: reseat resume")
	case c.blind:
		return move.Holdf(move.WatchesBroken, move.OnCalm, "reseat's view of the cluster may be out of date")
	}
	return r.calm.hold(len(r.cluster.Nodes()), r.config.CalmTime, r.now)
}

// hold takes many nodes upset together for an outage or a mistake, which
// evictions would only make worse.
func (c *calm) hold(nodes int, period time.Duration, now time.Time) *move.Hold {
	many := func(count int) bool { return count >= 3 && 3*count >= nodes }
	until := c.latest.Add(period)
	if !many(len(c.upset)) || !now.Before(until) {
		return nil
	}
	together := 0
	for _, u := range c.upset {
		if c.latest.Sub(u.at) < period {
			together++
		}
	}
	if !many(together) {
		return nil
	}
	return move.Holdf(move.ClusterUnsettled, move.OnNodes, "%d of %d nodes have just gone NotReady or gained a taint", together, nodes).Till(until)
}
