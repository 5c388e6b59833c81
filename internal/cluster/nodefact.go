package cluster

import (
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeFact is something that a strategy reads of a node, and that Node has no
// field for. The model keeps only the values that are not zero.
type NodeFact[T any] struct {
	read func(*corev1.Node) T
}

// NewNodeFact has the model keep what read returns for each node. Call it for a
// package-level variable, since a node that was shrunk earlier lacks the fact.
//
// read must not change the node. Heartbeat times and the resource version are blank
// in it, so a heartbeat changes no fact.
func NewNodeFact[T any](read func(*corev1.Node) T) *NodeFact[T] {
	fact := &NodeFact[T]{read}
	declared.Lock()
	defer declared.Unlock()
	declared.facts = append(declared.facts, fact)
	return fact
}

// Of returns the node's value, which is the model's own. A nil node's is zero.
func (f *NodeFact[T]) Of(node *Node) (value T) {
	if node == nil {
		return value
	}
	for _, kept := range node.facts {
		if own, ok := kept.(factValue[T]); ok && own.fact == f {
			return own.value
		}
	}
	return value
}

// Differs reports whether an update changed the fact. It is false for anything but a node.
func (f *NodeFact[T]) Differs(old, current Object) bool {
	was, _ := old.(*Node)
	is, _ := current.(*Node)
	return !reflect.DeepEqual(f.Of(was), f.Of(is))
}

// SameFacts reports whether every NodeFact has the same value for both nodes.
func (n *Node) SameFacts(other *Node) bool { return reflect.DeepEqual(n.facts, other.facts) }

// declared holds every NodeFact. Nodes are shrunk on the watches' goroutines.
var declared struct {
	sync.RWMutex
	facts []factReader
}

// factReader is a NodeFact of any type.
type factReader interface {
	// valueOn returns nil in place of a zero value.
	valueOn(*corev1.Node) keptFact
}

// keptFact is a factValue of any type.
type keptFact interface{ isFactValue() }

type factValue[T any] struct {
	fact  *NodeFact[T]
	value T
}

func (factValue[T]) isFactValue() {}

func (f *NodeFact[T]) valueOn(node *corev1.Node) keptFact {
	value := f.read(node)
	if reflect.ValueOf(&value).Elem().IsZero() {
		return nil
	}
	return factValue[T]{f, value}
}

func factsOf(node *corev1.Node) []keptFact {
	declared.RLock()
	defer declared.RUnlock()
	if len(declared.facts) == 0 {
		return nil
	}
	steady := *node
	steady.ResourceVersion, steady.ManagedFields = "", nil
	steady.Status.Conditions = slices.Clone(node.Status.Conditions)
	for i := range steady.Status.Conditions {
		steady.Status.Conditions[i].LastHeartbeatTime = metav1.Time{}
	}
	var kept []keptFact
	for _, fact := range declared.facts {
		if value := fact.valueOn(&steady); value != nil {
			kept = append(kept, value)
		}
	}
	return kept
}
