package cluster

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Group is the bound, unfinished pods that share a PodClass. Selectors are
// matched against groups, so their cost doesn't grow with the replica count.
type Group struct {
	*PodClass
	// Residents include terminating pods, and are in no order.
	Residents []Resident
}

// Resident is a pod on a node. Node.Node is nil if the node's object is gone.
type Resident struct {
	Pod  *Pod
	Node *NodeState
}

// tag is a label or a claim in a namespace. An empty field stands for any.
type tag struct{ namespace, key, value string }

// claimTag can't be a label's key.
const claimTag = " claim"

type groupIndex struct {
	groups map[*PodClass]*Group
	// having finds groups by what their pods have, seeking by what their terms select.
	having, seeking map[tag][]*Group
}

func newGroupIndex() groupIndex {
	return groupIndex{groups: map[*PodClass]*Group{}, having: map[tag][]*Group{}, seeking: map[tag][]*Group{}}
}

// Select yields the groups of a namespace whose labels match.
func (c *Cluster) Select(namespace string, selector labels.Selector) iter.Seq[*Group] {
	return func(yield func(*Group) bool) {
		for _, t := range c.narrowest(make([]tag, 0, 4), namespace, selector) {
			for _, group := range c.having[t] {
				if selector.Matches(labels.Set(group.Labels)) && !yield(group) {
					return
				}
			}
		}
	}
}

// SelectTerm yields the groups that an affinity term matches, in all the
// namespaces that it covers.
func (c *Cluster) SelectTerm(term *Term) iter.Seq[*Group] {
	return func(yield func(*Group) bool) {
		namespaces := term.Namespaces
		if term.NamespaceSelector != nil || len(namespaces) > 1 {
			namespaces = nil
			for namespace := range c.workloads {
				if c.covers(term, namespace) {
					namespaces = append(namespaces, namespace)
				}
			}
		}
		for _, namespace := range namespaces {
			for group := range c.Select(namespace, term.Selector) {
				if !yield(group) {
					return
				}
			}
		}
	}
}

// Seeking returns, once each, every group with an affinity term or spread
// constraint that selects pods with this class, and perhaps a few more.
func (c *Cluster) Seeking(t *PodClass) []*Group {
	if len(c.seeking) == 0 {
		return nil
	}
	var found []*Group
	seen := map[*Group]bool{}
	collect := func(key, value string) {
		for _, namespace := range [...]string{t.Namespace, ""} {
			for _, group := range c.seeking[tag{namespace, key, value}] {
				if !seen[group] {
					seen[group] = true
					found = append(found, group)
				}
			}
		}
	}
	collect("", "")
	for key, value := range t.Labels {
		collect(key, value)
	}
	return found
}

// UsingClaim returns the groups whose pods mount the claim.
func (c *Cluster) UsingClaim(namespace, claim string) []*Group {
	return c.having[tag{namespace, claimTag, claim}]
}

// narrowest appends the fewest-membered tags of which every match has exactly one.
func (c *Cluster) narrowest(tags []tag, namespace string, selector labels.Selector) []tag {
	requirements, selects := selector.Requirements()
	if !selects {
		return tags
	}
	var best *labels.Requirement
	fewest := len(c.having[tag{namespace: namespace}]) + 1
	for i := range requirements {
		needed, size := appendNeeded(tags, namespace, selector, &requirements[i])[len(tags):], 0
		for _, t := range needed {
			size += len(c.having[t])
		}
		if len(needed) > 0 && size < fewest {
			best, fewest = &requirements[i], size
		}
	}
	if best == nil {
		return append(tags, tag{namespace: namespace})
	}
	return appendNeeded(tags, namespace, selector, best)
}

// appendNeeded appends the tags of which a match needs one to meet one of the selector's requirements, if there are any.
func appendNeeded(tags []tag, namespace string, selector labels.Selector, requirement *labels.Requirement) []tag {
	if op := requirement.Operator(); op != selection.Equals && op != selection.DoubleEquals && op != selection.In {
		return tags
	}
	if value, exact := selector.RequiresExactMatch(requirement.Key()); exact { // this spares a copy of the values
		return append(tags, tag{namespace, requirement.Key(), value})
	}
	for _, value := range requirement.Values().List() {
		tags = append(tags, tag{namespace, requirement.Key(), value})
	}
	return tags
}

func (t *PodClass) havingTags() []tag {
	tags := []tag{{namespace: t.Namespace}}
	for key, value := range t.Labels {
		tags = append(tags, tag{t.Namespace, key, value})
	}
	for _, claim := range t.Volumes.Claims {
		if used := (tag{t.Namespace, claimTag, claim}); !slices.Contains(tags, used) {
			tags = append(tags, used)
		}
	}
	return tags
}

func (t *PodClass) seekingTags() []tag {
	var tags []tag
	add := func(namespace string, selector labels.Selector) {
		requirements, _ := selector.Requirements()
		// The last key in order tends to be the most telling: "name", not "component".
		for i := len(requirements) - 1; i >= 0; i-- {
			if needed := appendNeeded(nil, namespace, selector, &requirements[i]); needed != nil {
				tags = append(tags, needed...)
				return
			}
		}
		tags = append(tags, tag{namespace: namespace})
	}
	for _, term := range slices.Concat(t.Affinity, t.AntiAffinity, t.Preferred) {
		if term.NamespaceSelector != nil {
			add("", term.Selector)
		}
		for _, namespace := range term.Namespaces {
			add(namespace, term.Selector)
		}
	}
	for i := range t.Spread {
		add(t.Namespace, t.Spread[i].Selector)
	}
	return tags
}

func (c *Cluster) joinGroup(pod *Pod, node *NodeState) {
	if pod.Finished() {
		return
	}
	group := c.groups[pod.PodClass]
	if group == nil {
		group = &Group{PodClass: pod.PodClass}
		c.groups[pod.PodClass] = group
		for _, t := range pod.havingTags() {
			c.having[t] = append(c.having[t], group)
		}
		for _, t := range pod.seekingTags() {
			c.seeking[t] = append(c.seeking[t], group)
		}
	}
	group.Residents = append(group.Residents, Resident{pod, node})
}

func (c *Cluster) leaveGroup(pod *Pod) {
	if pod.Finished() {
		return
	}
	group := c.groups[pod.PodClass]
	if group.Residents = without(group.Residents, Resident{pod, c.states[pod.Node]}); len(group.Residents) > 0 {
		return
	}
	delete(c.groups, pod.PodClass)
	untag(c.having, pod.havingTags(), group)
	untag(c.seeking, pod.seekingTags(), group)
}

func untag(index map[tag][]*Group, tags []tag, group *Group) {
	for _, t := range tags {
		if index[t] = without(index[t], group); len(index[t]) == 0 {
			delete(index, t)
		}
	}
}
