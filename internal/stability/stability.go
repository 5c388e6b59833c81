// Package stability knows whether it is safe to evict anything at all: reseat is not
// paused, its cache is current, and the cluster is not in the middle of an outage.
package stability

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Pause is what reseat knows of reseat pause.
type Pause uint8

// The states of the pause.
const (
	NotPaused Pause = iota
	Paused
	// PauseUnknown means that someone may have paused since the pause was last read.
	PauseUnknown
	// PauseForbidden means that too, and that reseat has lost the right to read it.
	PauseForbidden
)

// Monitor follows the cluster's stability. Only the deciding goroutine may use it.
type Monitor struct {
	Pause Pause
	// CacheStale says that a watch is broken, so the model may be out of date.
	CacheStale bool

	cluster *cluster.Cluster
	// calmTime is how long nothing moves after many nodes were disrupted together.
	calmTime time.Duration
	// disrupted are the nodes that went NotReady or gained a taint, and are still so.
	disrupted map[string]disruption
	// latest is when the last of them did.
	latest time.Time
}

type disruption struct {
	at     time.Time
	taints []corev1.Taint
}

// New returns a Monitor that finds the cluster stable.
func New(c *cluster.Cluster, calmTime time.Duration) *Monitor {
	return &Monitor{cluster: c, calmTime: calmTime, disrupted: map[string]disruption{}}
}

// AdoptDownNodes counts the nodes that went down shortly before reseat started.
func (m *Monitor) AdoptDownNodes(now time.Time) {
	for _, node := range m.cluster.Nodes() {
		if !node.Ready && now.Sub(node.Since) < m.calmTime {
			m.record(node.Name, disruption{at: move.Earliest(node.Since, now)})
		}
	}
}

func (m *Monitor) record(node string, d disruption) {
	m.disrupted[node] = d
	if d.at.After(m.latest) {
		m.latest = d.at
	}
}

// Observe takes a change that the model has just taken.
func (m *Monitor) Observe(change move.Change, now time.Time) {
	old, _ := change.Old.(*cluster.Node)
	node, _ := change.New.(*cluster.Node)
	if old == nil {
		return
	}
	if now.Sub(m.latest) >= m.calmTime {
		clear(m.disrupted)
	}
	d, disrupted := m.disrupted[old.Name]
	delete(m.disrupted, old.Name)
	if node == nil {
		return
	}
	d.taints = slices.DeleteFunc(slices.Concat(d.taints, node.TaintsNotOn(old)), func(taint corev1.Taint) bool {
		return !node.HasTaint(&taint) || cluster.IsSteerTaint(taint) || cluster.Lingers(&taint)
	})
	// A node that is down gains its taints one by one, and they must not each restart the wait.
	if old.Ready && !node.Ready || change.Is(move.NodeTainted) && node.Ready {
		d.at, disrupted = now, true
	}
	if disrupted && (!node.Ready || len(d.taints) > 0) {
		m.record(node.Name, d)
	}
}

// Hold returns why nothing may be evicted now, or nil.
func (m *Monitor) Hold(now time.Time) *move.Hold {
	switch {
	case m.Pause == Paused:
		return move.Holdf(move.Paused, move.OnCalm, "reseat is paused").Fixf("run: reseat resume")
	case m.Pause == PauseForbidden:
		return move.Holdf(move.StateForbidden, move.OnCalm, "reseat may no longer read its state, so it can't tell whether it is paused").
			Fixf("grant it get, list and watch on the ConfigMap reseat-state again")
	case m.CacheStale, m.Pause == PauseUnknown:
		return move.Holdf(move.WatchesBroken, move.OnCalm, "reseat's view of the cluster may be out of date")
	}
	return m.massDisruption(now)
}

// massDisruption takes many nodes disrupted together for an outage or a mistake,
// which evictions would only make worse.
func (m *Monitor) massDisruption(now time.Time) *move.Hold {
	nodes := len(m.cluster.Nodes())
	many := func(count int) bool { return count >= 3 && 3*count >= nodes }
	until := m.latest.Add(m.calmTime)
	if !many(len(m.disrupted)) || !now.Before(until) {
		return nil
	}
	together := 0
	for _, d := range m.disrupted {
		if m.latest.Sub(d.at) < m.calmTime {
			together++
		}
	}
	if !many(together) {
		return nil
	}
	return move.Holdf(move.ClusterUnsettled, move.OnNodes, "%d of %d nodes have just gone NotReady or gained a taint", together, nodes).Till(until)
}
