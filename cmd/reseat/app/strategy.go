package app

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/policy"
)

// Strategy says on which nodes a pod should not run. It is a pointer to a struct
// whose fields with a json tag are its arguments in the policy. If it also has a
// method SetDefaults(), that is called before they are read.
//
// reseat decides whether and when a pod may move, by the same rules as for any other move.
type Strategy interface {
	// Check returns what is wrong with the arguments, beyond what their types and tags say.
	Check() []Problem
	// Judge returns what is wrong with such a pod running on the node, or the zero
	// Violation. It is asked about the pod's own node and about each possible landing, so
	// it must be quick, and must depend on nothing but its parameters and the arguments.
	Judge(pod Pod, node Node) Violation
}

// WithStrategy lets policies enable the strategy T by that name, under plugins.deschedule.
// If the name is taken or a policy can't hold T's arguments, every command fails and says so.
func WithStrategy[T any, P interface {
	*T
	Strategy
}](name string) Option {
	return func(p *program) {
		var err error
		if p.catalog, err = p.catalog.With(policy.NewEntry[added[T, P]](name, policy.Deschedule)); err != nil {
			p.err = errors.Join(p.err, fmt.Errorf("the strategy %q can't be added: %w", name, err))
		}
	}
}

// Problem is a mistake in a strategy's arguments, for which the policy is refused.
type Problem struct {
	// Field is the argument's path, such as "limits.cpu", by which the line is found.
	Field string
	// Message says what is wrong, and Fix what to do about it.
	Message, Fix string
}

// Violation is a reason for a pod not to run on a node.
type Violation struct {
	// Why is shown wherever the move is, such as "its node is due for maintenance". It
	// is empty if nothing is wrong.
	Why string
	// Optional makes the move an improvement and not a repair, which more rules may hold.
	Optional bool
	// From is when the pod should leave, or zero for now. reseat avoids the node as a
	// landing even before then.
	From time.Time
}

// Pod is a read-only view of a pod. It has only what a replacement would have too.
type Pod struct{ class *cluster.PodClass }

// NewPod returns the view of a pod, for a strategy's tests.
func NewPod(pod *corev1.Pod) Pod { return Pod{cluster.ShrinkPod(pod.DeepCopy()).PodClass} }

// Namespace returns the pod's namespace.
func (p Pod) Namespace() string { return p.class.Namespace }

// Label returns a label's value, and whether the pod has it.
func (p Pod) Label(key string) (value string, ok bool) {
	value, ok = p.class.Labels[key]
	return value, ok
}

// Priority returns the pod's scheduling priority.
func (p Pod) Priority() int32 { return p.class.Priority }

// Images returns a copy of the images of the pod's containers, init containers first.
func (p Pod) Images() []string { return slices.Clone(p.class.Images) }

// Node is a read-only view of a node. A NodeFact reads anything else of it.
type Node struct{ node *cluster.Node }

// NewNode returns the view of a node, for a strategy's tests.
func NewNode(node *corev1.Node) Node { return Node{cluster.ShrinkNode(node.DeepCopy())} }

// Name returns the node's name.
func (n Node) Name() string { return n.node.Name }

// Label returns a label's value, and whether the node has it.
func (n Node) Label(key string) (value string, ok bool) {
	value, ok = n.node.Labels[key]
	return value, ok
}

// NodeFact is something that a strategy reads of a node, such as a condition or an annotation.
type NodeFact[T any] struct{ fact *cluster.NodeFact[T] }

// NewNodeFact has reseat keep what read returns for each node, and judge pods again
// when that changes. Call it for a package-level variable.
//
// read gets a copy of the node in which heartbeat times are blank, and may be called
// from several goroutines. A zero result takes no memory, so return one for the usual node.
func NewNodeFact[T any](read func(*corev1.Node) T) NodeFact[T] {
	return NodeFact[T]{cluster.NewNodeFact(func(node *corev1.Node) T { return read(node.DeepCopy()) })}
}

// Of returns the node's value. Every call returns the same one, so don't change what it points to.
func (f NodeFact[T]) Of(node Node) T { return f.fact.Of(node.node) }
