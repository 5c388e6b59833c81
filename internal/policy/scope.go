package policy

import "slices"

// Filter picks names by listing either the ones to take or the ones to leave.
type Filter struct {
	// Include lists the only names to take.
	Include []string `json:"include" bare:"true"`
	// Exclude lists the names to leave.
	Exclude []string `json:"exclude"`
}

// Allows reports whether the filter takes the name.
func (f Filter) Allows(name string) bool {
	return (len(f.Include) == 0 || slices.Contains(f.Include, name)) && !slices.Contains(f.Exclude, name)
}

// Namespaces is a Filter of namespace names.
type Namespaces Filter

// Allows reports whether pods of the namespace are in scope.
func (n Namespaces) Allows(namespace string) bool { return Filter(n).Allows(namespace) }

// Scope is the pair of arguments that limits a strategy to some pods. Embed it.
type Scope struct {
	// Namespaces limits the namespaces whose pods may move.
	Namespaces Namespaces `json:"namespaces" alias:"evictableNamespaces"`
	// LabelSelector limits the pods that may move.
	LabelSelector Selector `json:"labelSelector"`
}

// Covers reports whether a pod with this namespace and these labels is in scope.
func (s *Scope) Covers(namespace string, labels map[string]string) bool {
	return s.Namespaces.Allows(namespace) && s.LabelSelector.Matches(labels)
}

// EvictableScope is Scope under the key that the load strategies use for it.
type EvictableScope struct {
	// Namespaces limits the namespaces whose pods may move. All pods count as load.
	Namespaces Namespaces `json:"evictableNamespaces" alias:"namespaces"`
	// LabelSelector limits the pods that may move.
	LabelSelector Selector `json:"labelSelector"`
}

// Covers reports whether a pod with this namespace and these labels is in scope.
func (s *EvictableScope) Covers(namespace string, labels map[string]string) bool {
	return (*Scope)(s).Covers(namespace, labels)
}
