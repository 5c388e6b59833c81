package triggers

import (
	"cmp"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

const (
	// settleStretch caps a node's wait at that many settle times, however many other nodes open after it.
	settleStretch = 10
	// daemonTimeout caps the wait for a node's DaemonSet pods.
	daemonTimeout = 5 * time.Minute
	// flapMemory is how long a node must stay open for its flaps to be forgotten.
	flapMemory = 2 * time.Minute
)

// Settling tracks the nodes that have just opened. Storage and network come up
// after a node does, and nodes tend to come in groups.
type Settling struct {
	settleTime time.Duration
	nodes      map[string]Opening
	lastOpened time.Time
	flaps      map[string]flapping
}

// Opening is a node's opening, kept until the node has settled.
type Opening struct {
	Change move.Change
	Cause  move.Cause
}

type flapping struct {
	count  int
	opened time.Time
	closed bool
}

// NewSettling lets a node settle once no other has opened for the settle time.
func NewSettling(settleTime time.Duration) *Settling {
	return &Settling{settleTime: settleTime, nodes: map[string]Opening{}, flaps: map[string]flapping{}}
}

// Adopt takes in the nodes that opened shortly before reseat could see them.
func (s *Settling) Adopt(c *cluster.Cluster, now time.Time) {
	for _, node := range c.Nodes() {
		if !node.Open() || now.Sub(node.Since) >= daemonTimeout || s.Has(node.Name) {
			continue
		}
		since := node.Since
		if since.After(now) {
			since = now // its clock is ahead of ours
		}
		if now.Sub(since) < s.settleTime || unreadyDaemon(c, node) != nil {
			change := move.Change{What: move.NodeOpened, New: node.Node}
			s.open(Opening{change, CauseOf(change, since)})
		}
	}
}

// Opened starts a node's settling, or starts it again.
func (s *Settling) Opened(change move.Change, cause move.Cause) {
	flap := s.flaps[cause.Node]
	switch {
	case cause.At.Sub(flap.opened) > flapMemory+s.penalty(flap):
		flap.count = 0
	case flap.closed:
		flap.count++
	}
	flap.opened, flap.closed = cause.At, false
	s.flaps[cause.Node] = flap
	// A node opens in steps: its Lease is renewed, it turns Ready, and its taints go. The first step after the
	// Lease names the cause.
	if first, ok := s.nodes[cause.Node]; ok && first.Cause.Detail != leaseRenewed {
		cause.Detail = first.Cause.Detail
	}
	s.open(Opening{change, cause})
}

func (s *Settling) open(opening Opening) {
	opening.Change.What = move.NodeOpened
	s.nodes[opening.Cause.Node] = opening
	if opening.Cause.At.After(s.lastOpened) {
		s.lastOpened = opening.Cause.At
	}
}

// Closed ends a node's settling, and makes its next opening a flap.
func (s *Settling) Closed(node string) {
	delete(s.nodes, node)
	if flap, ok := s.flaps[node]; ok {
		flap.closed = true
		s.flaps[node] = flap
	}
}

// Removed forgets a node.
func (s *Settling) Removed(node string) {
	delete(s.nodes, node)
	delete(s.flaps, node)
}

// Has reports whether the node is settling.
func (s *Settling) Has(node string) bool {
	_, ok := s.nodes[node]
	return ok
}

// Len returns the number of nodes that are settling.
func (s *Settling) Len() int { return len(s.nodes) }

// Awaits says what a settling node is waiting for, or "" if it isn't settling.
func (s *Settling) Awaits(c *cluster.Cluster, node *cluster.NodeState) string {
	if s.Len() == 0 || !s.Has(node.Name) {
		return ""
	}
	if pod := unreadyDaemon(c, node); pod != nil {
		return "its DaemonSet pod " + pod.String() + " is not Ready"
	}
	if s.penalty(s.flaps[node.Name]) > 0 {
		return "it has been flapping"
	}
	return "it has only just opened"
}

// Settle returns the openings of the nodes that have now settled, and the time
// at which to ask again, unless a DaemonSet's pod changes before then.
func (s *Settling) Settle(c *cluster.Cluster, now time.Time) (settled []Opening, next time.Time) {
	for name, opening := range s.nodes {
		opened := opening.Cause.At
		end := move.Earliest(s.lastOpened.Add(s.settleTime), opened.Add(settleStretch*s.settleTime))
		if stable := opened.Add(s.penalty(s.flaps[name])); stable.After(end) {
			end = stable
		}
		if node := c.Node(name); !now.Before(end) && node != nil && unreadyDaemon(c, node) != nil {
			end = opened.Add(daemonTimeout)
		}
		if now.Before(end) {
			next = move.Earliest(next, end)
			continue
		}
		delete(s.nodes, name)
		settled = append(settled, opening)
	}
	slices.SortFunc(settled, func(a, b Opening) int {
		return cmp.Or(a.Cause.At.Compare(b.Cause.At), cmp.Compare(a.Cause.Node, b.Cause.Node))
	})
	return settled, next
}

// penalty is a flapping node's extra wait. There is none for one reboot, and it doubles with each flap after that.
func (s *Settling) penalty(flap flapping) time.Duration {
	if flap.count < 2 {
		return 0
	}
	return min(s.settleTime<<min(flap.count-1, 5), daemonTimeout)
}

func unreadyDaemon(c *cluster.Cluster, node *cluster.NodeState) *cluster.Pod {
	unready := func(pod *cluster.Pod) bool {
		return pod.Owner.Kind == cluster.KindDaemonSet && pod.Live() && !pod.Ready
	}
	if i := slices.IndexFunc(node.Pods, unready); i >= 0 {
		return node.Pods[i]
	}
	for pod := range c.Unscheduled() {
		if pod.Nominated == node.Name && unready(pod) {
			return pod
		}
	}
	return nil
}
