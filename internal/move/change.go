package move

import "reseat.dev/reseat/internal/cluster"

// What is a set of things that an update changed.
type What uint32

// What can change. The values are never saved, so a new one may go anywhere.
const (
	// NodeOpened: added, Ready again, uncordoned, a taint lifted or allocatable grown.
	NodeOpened What = 1 << iota
	// NodeEased: a node that was open already lost a lingering taint or a problem, or declares a new feature.
	NodeEased
	// NodeClosed: down, cordoned, or allocatable shrunk.
	NodeClosed
	NodeTainted
	NodeRelabelled
	NodeMarked
	// NodeFactChanged: the value of some cluster.NodeFact.
	NodeFactChanged
	// NodeAdded matters by itself only if pods were bound to the node before it appeared.
	NodeAdded
	NodeRemoved

	PodCreated
	// PodArrived: bound to a node.
	PodArrived
	// PodLeft: terminating, finished or deleted, each as it happens.
	PodLeft
	// PodEdited: its labels, annotations, owner or requests.
	PodEdited
	PodReadiness
	PodRestarted
	// PodState: its phase, conditions or container states.
	PodState

	NamespaceEdited
	OwnerEdited
	BudgetEdited
	// SchedulingEdited: a volume, a Service or anything else that only prediction reads.
	SchedulingEdited
	UsageMeasured
)

// NodeLayout is every change to a node that can alter where pods belong.
const NodeLayout = NodeOpened | NodeEased | NodeClosed | NodeTainted | NodeRelabelled | NodeRemoved

// PodLayout is every change to a pod that can alter where other pods belong.
const PodLayout = PodArrived | PodLeft | PodEdited

// Change is an update that matters. Noise never becomes one.
type Change struct {
	What What
	// Old is nil for an object that was added, and New for one that was removed.
	Old, New cluster.Object
}

// Is reports whether any of these things changed.
func (c Change) Is(what What) bool { return c.What&what != 0 }

// Object returns the object as it is now, or as it last was.
func (c Change) Object() cluster.Object {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

// Pod returns Object if that is a pod, and otherwise nil.
func (c Change) Pod() *cluster.Pod {
	pod, _ := c.Object().(*cluster.Pod)
	return pod
}

// Node returns the name of the node that changed, or of the changed pod's node.
func (c Change) Node() string {
	if pod := c.Pod(); pod != nil {
		return pod.Node
	}
	if key := c.Object().Key(); key.Kind == cluster.KindNode || key.Kind == cluster.KindLease {
		return key.Name
	}
	return ""
}
