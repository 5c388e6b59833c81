package cluster

import (
	"slices"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// Node is a shrunk Node. Heartbeats leave no trace in it.
type Node struct {
	Name   string
	Labels map[string]string
	Marks  Marks
	Taints []corev1.Taint

	Cordoned bool
	Ready    bool
	// Since is when Ready last changed.
	Since time.Time
	// Problems are the other conditions that say that pods may not run there, each as Type=Status.
	Problems []string
	// Features are those that its kubelet declares.
	Features []string

	Capacity    Resources
	Allocatable Resources
	Images      []Image

	// facts are read with NodeFact.Of.
	facts []keptFact
}

// Image is one name of an image that a node has pulled.
type Image struct {
	Name unique.Handle[string]
	Size int64
}

// Key implements Object.
func (n *Node) Key() Key { return Key{Kind: KindNode, Name: n.Name} }

// ShrinkNode keeps what reseat needs of a node.
func ShrinkNode(node *corev1.Node) *Node {
	n := &Node{
		Name: intern(node.Name), Labels: internMap(node.Labels), Marks: marksOf(node.Annotations),
		Taints: node.Spec.Taints, Cordoned: node.Spec.Unschedulable,
		// The scheduler reads only taints, so a node with no condition takes pods.
		Ready: true, Since: node.CreationTimestamp.Time,
		Capacity: ResourcesOf(node.Status.Capacity), Allocatable: ResourcesOf(node.Status.Allocatable),
		Problems: problemsOf(node.Status.Conditions), facts: factsOf(node),
	}
	for _, feature := range node.Status.DeclaredFeatures {
		n.Features = append(n.Features, intern(feature))
	}
	for i := range node.Status.Conditions {
		if condition := &node.Status.Conditions[i]; condition.Type == corev1.NodeReady {
			n.Ready = condition.Status == corev1.ConditionTrue
			if !condition.LastTransitionTime.IsZero() {
				n.Since = condition.LastTransitionTime.Time
			}
		}
	}
	for _, image := range node.Status.Images {
		for _, name := range image.Names {
			n.Images = append(n.Images, Image{unique.Make(name), image.SizeBytes})
		}
	}
	return n
}

// HasTaint reports whether the node has a taint with that key, value and effect.
func (n *Node) HasTaint(taint *corev1.Taint) bool {
	return slices.ContainsFunc(n.Taints, func(own corev1.Taint) bool {
		return own.MatchTaint(taint) && own.Value == taint.Value
	})
}

// TaintsNotOn returns the taints that n has and other lacks.
func (n *Node) TaintsNotOn(other *Node) []corev1.Taint {
	var extra []corev1.Taint
	for i := range n.Taints {
		if !other.HasTaint(&n.Taints[i]) {
			extra = append(extra, n.Taints[i])
		}
	}
	return extra
}

// Outgrew reports whether n can give out more of anything than old could.
func (n *Node) Outgrew(old *Node) bool { return n.Allocatable.Exceeds(&old.Allocatable) }

// Zone returns the node's zone, or "" if it has none.
func (n *Node) Zone() string { return n.Labels[corev1.LabelTopologyZone] }

// Booting reports whether a taint says that the node, or one of its agents, is
// not up yet.
func (n *Node) Booting() bool {
	return slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return IsBootTaint(taint.Key) && !Lingers(&taint) })
}

// Draining reports whether someone has cordoned the node or is removing it.
func (n *Node) Draining() bool {
	return n.Cordoned || slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return isDrainTaint(taint.Key) })
}

// longestDrain is how long after its cordon a node is taken to be in a drain.
const longestDrain = time.Hour

// BeingDrained is Draining, less the nodes that were cordoned long ago and left so. Until is when that will be, or zero.
func (n *NodeState) BeingDrained(now time.Time) (drained bool, until time.Time) {
	i := slices.IndexFunc(n.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable })
	removed := slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool {
		return isDrainTaint(taint.Key) && taint.Key != corev1.TaintNodeUnschedulable
	})
	switch {
	case !n.Draining():
		return false, until
	// Kubernetes adds the taint, with its time, just after a cordon.
	case i < 0, removed, slices.ContainsFunc(n.Pods, func(pod *Pod) bool { return pod.Terminating }):
		return true, until
	case n.Taints[i].TimeAdded != nil:
		until = n.Taints[i].TimeAdded.Add(longestDrain)
	}
	return now.Before(until), until
}

// repelsLike reports whether the same pods tolerate both nodes.
func (n *Node) repelsLike(other *Node) bool {
	return n.Cordoned == other.Cordoned && len(n.Taints) == len(other.Taints) && len(n.TaintsNotOn(other)) == 0
}

// ExpiredLease stands for a node Lease that was found expired at start or after
// an outage. It is in the model until the kubelet renews the Lease.
type ExpiredLease struct {
	Node    string
	Renewed time.Time
	// Found is when reseat saw that it had expired.
	Found time.Time
}

// RenewalTime is how long a live kubelet may take to renew its Lease, which it does every ten seconds. A
// Lease bears the node's own clock, so only a wait of this length tells a slow clock from a dead node.
const RenewalTime = 12 * time.Second

// ExpiredLease returns the node's Lease if it has expired, or nil.
func (c *Cluster) ExpiredLease(node string) *ExpiredLease {
	return Get[*ExpiredLease](c, Key{Kind: KindLease, Name: node})
}

// SilentNodes returns the nodes that read Ready although their Lease has expired.
func (c *Cluster) SilentNodes() (nodes []*NodeState) {
	for _, node := range c.Nodes() {
		if node.Ready && node.Silent {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Key implements Object.
func (l *ExpiredLease) Key() Key { return Key{Kind: KindLease, Name: l.Node} }
