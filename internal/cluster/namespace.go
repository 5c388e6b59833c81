package cluster

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
)

// Namespace is a shrunk Namespace.
type Namespace struct {
	Name        string
	Labels      map[string]string
	Marks       Marks
	Terminating bool
}

// Key implements Object.
func (n *Namespace) Key() Key { return Key{Kind: KindNamespace, Name: n.Name} }

// ShrinkNamespace keeps what reseat needs of a namespace.
func ShrinkNamespace(ns *corev1.Namespace) *Namespace {
	return &Namespace{intern(ns.Name), ns.Labels, marksOf(ns.Annotations), ns.DeletionTimestamp != nil}
}

// unseenNamespace has no name, labels or marks.
var unseenNamespace = &Namespace{}

// Namespace returns the named namespace. One not seen yet has an empty Name.
func (c *Cluster) Namespace(name string) *Namespace {
	if ns := Get[*Namespace](c, Key{Kind: KindNamespace, Name: name}); ns != nil {
		return ns
	}
	return unseenNamespace
}

// Marked returns the namespace as it would be with one more annotation.
func (n *Namespace) Marked(key, value string) *Namespace {
	marked := *n
	marked.Marks = Marks{}
	maps.Copy(marked.Marks, n.Marks)
	marked.Marks[key] = value
	return &marked
}
