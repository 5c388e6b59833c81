// Package cluster is reseat's compact model of a Kubernetes cluster: shrunk
// objects, the indexes and running totals that keep decisions cheap, and
// what-if changes that can be undone.
//
// Objects are immutable and may be shared between goroutines. A Cluster, and
// the NodeState, Group and Workload values that it hands out, belong to one.
package cluster

import (
	"cmp"
	"iter"
	"maps"
)

// Kind is the Kubernetes kind of an Object.
type Kind string

// The kinds that the model holds, apart from those of storage and usage.
const (
	KindPod                   Kind = "Pod"
	KindNode                  Kind = "Node"
	KindLease                 Kind = "Lease"
	KindNamespace             Kind = "Namespace"
	KindService               Kind = "Service"
	KindBudget                Kind = "PodDisruptionBudget"
	KindPriorityClass         Kind = "PriorityClass"
	KindDeployment            Kind = "Deployment"
	KindReplicaSet            Kind = "ReplicaSet"
	KindStatefulSet           Kind = "StatefulSet"
	KindReplicationController Kind = "ReplicationController"
)

// Owner kinds that are known from their pods alone.
const (
	KindDaemonSet Kind = "DaemonSet"
	KindJob       Kind = "Job"
)

// Key names an Object or a Workload.
type Key struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (k Key) String() string {
	if k.Namespace == "" {
		return string(k.Kind) + " " + k.Name
	}
	return string(k.Kind) + " " + k.Namespace + "/" + k.Name
}

// NodeKey names a node.
func NodeKey(name string) Key { return Key{Kind: KindNode, Name: name} }

// Compare orders keys by kind, namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Kind, other.Kind), cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// Object is a shrunk Kubernetes object.
type Object interface {
	Key() Key
}

type shelf struct {
	kind      Kind
	namespace string
}

// Cluster is the model. It is not safe for concurrent use.
type Cluster struct {
	objects    map[shelf]map[string]Object
	unreadable map[Kind]bool
	versions   map[Kind]uint64

	nodeIndex
	groupIndex
	workloads   map[string]map[Key]*Workload
	indexed     workloadIndexes
	unscheduled map[*Pod]struct{}
	estimates   map[estimatesKey]estimates
	unbound     map[unboundKey]*PodClass

	trials  int
	journal []undoStep
}

// New returns an empty model.
func New() *Cluster {
	return &Cluster{
		objects:     map[shelf]map[string]Object{},
		unreadable:  map[Kind]bool{},
		versions:    map[Kind]uint64{},
		nodeIndex:   newNodeIndex(),
		groupIndex:  newGroupIndex(),
		workloads:   map[string]map[Key]*Workload{},
		unscheduled: map[*Pod]struct{}{},
		estimates:   map[estimatesKey]estimates{},
	}
}

// Put adds or replaces an object, and returns the one it replaced, or nil.
func (c *Cluster) Put(object Object) Object { return c.set(object.Key(), object) }

// Delete removes an object and returns it, or nil if there was none.
func (c *Cluster) Delete(key Key) Object { return c.set(key, nil) }

func (c *Cluster) set(key Key, object Object) Object {
	at := shelf{key.Kind, key.Namespace}
	named := c.objects[at]
	old := named[key.Name]
	switch {
	case object != nil && named == nil:
		c.objects[at] = map[string]Object{key.Name: object}
	case object != nil:
		named[key.Name] = object
	case old == nil:
		return nil
	case len(named) == 1:
		delete(c.objects, at)
	default:
		delete(named, key.Name)
	}
	if c.trials > 0 {
		c.journal = append(c.journal, undoStep{key, old})
	}
	c.versions[key.Kind]++
	c.index(key, old, object)
	return old
}

func (c *Cluster) index(key Key, old, current Object) {
	switch key.Kind {
	case KindPod:
		before, _ := old.(*Pod)
		after, _ := current.(*Pod)
		c.indexPod(before, after)
	case KindNode:
		node, _ := current.(*Node)
		c.indexNode(key.Name, node)
	case KindLease:
		c.indexLease(key.Name, current != nil)
	case KindUsage:
		clear(c.estimates)
	default:
	}
}

func (c *Cluster) indexPod(old, current *Pod) {
	c.indexInWorkload(old, current)
	// Adding first keeps a lone pod's group alive across an update.
	if current != nil {
		if current.Node == "" {
			c.unscheduled[current] = struct{}{}
		} else {
			c.joinGroup(current, c.seat(current))
		}
	}
	if old != nil {
		if old.Node != "" {
			c.leaveGroup(old)
			c.unseat(old)
		} else if old != current {
			delete(c.unscheduled, old)
		}
	}
}

// Get returns the object with that key, or the zero T.
func Get[T Object](c *Cluster, key Key) T {
	object, _ := c.objects[shelf{key.Kind, key.Namespace}][key.Name].(T)
	return object
}

// List yields one namespace's objects of a kind, in no order. Cluster-scoped
// objects are in the namespace "".
func List[T Object](c *Cluster, kind Kind, namespace string) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, object := range c.objects[shelf{kind, namespace}] {
			if typed, ok := object.(T); ok && !yield(typed) {
				return
			}
		}
	}
}

// All yields the objects of a kind in every namespace, in no order.
func (c *Cluster) All(kind Kind) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		for at, named := range c.objects {
			if at.kind != kind {
				continue
			}
			for _, object := range named {
				if !yield(object) {
					return
				}
			}
		}
	}
}

// Count returns the number of objects of a kind.
func (c *Cluster) Count(kind Kind) int {
	count := 0
	for at, named := range c.objects {
		if at.kind == kind {
			count += len(named)
		}
	}
	return count
}

// Version grows with every change to an object of the kind, what-ifs included.
func (c *Cluster) Version(kind Kind) uint64 { return c.versions[kind] }

// Pod returns the named pod, or nil.
func (c *Cluster) Pod(namespace, name string) *Pod {
	return Get[*Pod](c, Key{KindPod, namespace, name})
}

// Current returns a pod as the model has it now. It returns nil for nil, and for a pod
// that is gone, even if another has taken its name.
func Current(c *Cluster, pod *Pod) *Pod {
	if pod == nil {
		return nil
	}
	if now := c.Pod(pod.Namespace, pod.Name); now != nil && now.UID == pod.UID {
		return now
	}
	return nil
}

// Unscheduled yields the pods that have no node, in no order.
func (c *Cluster) Unscheduled() iter.Seq[*Pod] { return maps.Keys(c.unscheduled) }

// SetReadable records whether reseat may read a kind. Every kind is readable
// until this says otherwise.
func (c *Cluster) SetReadable(kind Kind, readable bool) { c.unreadable[kind] = !readable }

// Readable tells "there is none" from "reseat may not look".
func (c *Cluster) Readable(kind Kind) bool { return !c.unreadable[kind] }

// without removes an item from a list whose order doesn't matter.
func without[T comparable](list []T, item T) []T {
	// From the end, because what-ifs are the newest entries and the first to go.
	for i := len(list) - 1; i >= 0; i-- {
		if list[i] == item {
			return cut(list, i)
		}
	}
	return list
}

func cut[T any](list []T, i int) []T {
	last := len(list) - 1
	list[i] = list[last]
	clear(list[last:])
	return list[:last]
}
