// This file mirrors the Filter of kube-scheduler's NodeResourcesFit plugin.

package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
)

// nothing is no amount of any resource.
var nothing cluster.Resources

// resourceFilter refuses a node without a pod slot, or with too little unrequested.
type resourceFilter struct {
	*cycle
	wanted *cluster.Resources
	words  phrases[corev1.ResourceName]
}

func (*resourceFilter) plugin() plugin { return nodeResourcesFit }

func (f *resourceFilter) prepare(c *cycle) bool {
	f.cycle, f.wanted = c, &c.pod.Fresh.Requests
	return true
}

func (f *resourceFilter) admits(id nodeID) bool {
	return f.profile.hasRoom(f.wanted, f.nodes[id], &f.summaries[id], &nothing)
}

func (f *resourceFilter) complain(reasons []string, id nodeID) []string {
	check := func(wanted, free int64, reason string) {
		if !within(wanted, free) {
			reasons = append(reasons, reason)
		}
	}
	wanted, all, used := f.wanted, &f.summaries[id].Allocatable, &f.summaries[id].Requested
	check(wanted.Pods, all.Pods-used.Pods, "Too many pods")
	check(wanted.MilliCPU, all.MilliCPU-used.MilliCPU, "Insufficient cpu")
	check(wanted.Memory, all.Memory-used.Memory, "Insufficient memory")
	check(wanted.Ephemeral, all.Ephemeral-used.Ephemeral, "Insufficient ephemeral-storage")
	if len(wanted.Scalars) == 0 {
		return reasons
	}
	node, common := f.nodes[id], len(reasons)
	for name, amount := range wanted.Scalars {
		if !f.profile.ignores(name) {
			free := node.Allocatable.Scalars[name] - node.Used.Requests.Scalars[name]
			check(amount, free, f.words.of(name, func() string { return "Insufficient " + string(name) }))
		}
	}
	slices.Sort(reasons[common:])
	return reasons
}

// within lets a pod that asks for none of a resource onto a node that is short of it.
func within(wanted, free int64) bool { return wanted <= free || wanted == 0 }

func (p *profile) hasRoom(wanted *cluster.Resources, node *cluster.NodeState, summary *cluster.NodeSummary, reserved *cluster.Resources) bool {
	all, used := &summary.Allocatable, &summary.Requested
	if used.Pods+reserved.Pods >= all.Pods ||
		!within(wanted.MilliCPU, all.MilliCPU-used.MilliCPU-reserved.MilliCPU) ||
		!within(wanted.Memory, all.Memory-used.Memory-reserved.Memory) ||
		!within(wanted.Ephemeral, all.Ephemeral-used.Ephemeral-reserved.Ephemeral) {
		return false
	}
	if len(wanted.Scalars) == 0 {
		return true // starting to range over a map costs more than all of the above
	}
	for name, amount := range wanted.Scalars {
		if !within(amount, node.Allocatable.Scalars[name]-node.Used.Requests.Scalars[name]-reserved.Scalars[name]) && !p.ignores(name) {
			return false
		}
	}
	return true
}

// ignores reports whether the profile leaves an extended resource to something else.
func (p *profile) ignores(name corev1.ResourceName) bool {
	group, _, extended := strings.Cut(string(name), "/")
	return extended && (slices.Contains(p.ignoredResources, name) || slices.Contains(p.ignoredGroups, group))
}
