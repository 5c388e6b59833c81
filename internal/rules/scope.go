package rules

import (
	"fmt"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// InScope reports whether the policy's and the strategy's selectors all take the pod.
func (ctx *Context) InScope(pod *cluster.Pod) bool {
	evictor := &ctx.Strategy.Profile.Evictor
	if node := ctx.Cluster.Node(pod.Node); node != nil && !ctx.Sees(node) || node == nil && !ctx.SeesAllNodes() && ctx.Strategy.Rank() != move.Placing {
		return false
	}
	return ctx.Strategy.Covers(pod.Namespace, pod.Labels) && evictor.Namespaces.Allows(pod.Namespace) &&
		(evictor.LabelSelector.Matches(pod.Labels) || forced(pod)) &&
		evictor.NamespaceSelector.Matches(ctx.Cluster.Namespace(pod.Namespace).Labels)
}

// Sees reports whether the policy's and the profile's node selectors take the node.
func (ctx *Context) Sees(node *cluster.NodeState) bool {
	return ctx.SeesAllNodes() || ctx.Policy.NodeSelector.Matches(node.Labels) && ctx.Strategy.Profile.NodeSelector.Matches(node.Labels)
}

// SeesAllNodes reports whether there is no node selector.
func (ctx *Context) SeesAllNodes() bool {
	return ctx.Policy.NodeSelector.Empty() && ctx.Strategy.Profile.NodeSelector.Empty()
}

// Covering returns the Context in which the pod is judged: that of the peer whose profile takes it.
func (ctx *Context) Covering(pod *cluster.Pod) *Context {
	for _, peer := range ctx.Strategy.Peers {
		theirs := *ctx
		if theirs.Strategy = peer; theirs.InScope(pod) {
			return &theirs
		}
	}
	return ctx
}

// ModeFor returns what the strategy may do with a pod. It is Off for a pod that has not
// opted in or is out of scope. Such a pod is passed over in silence, and is not a hold.
func (ctx *Context) ModeFor(pod *cluster.Pod) Mode {
	mode := ctx.ModeOf(pod.Namespace)
	switch {
	case mode == Off, pod.Assumed, pod.Terminating, ctx.Strategy.Name != move.Requested && !ctx.Covering(pod).InScope(pod):
		return Off
	// With --once, clean-up leaves its own replacements alone, or it might never end.
	case ctx.Flags.Once && ctx.Strategy.Rank() == move.CleanUp && ctx.Moved(pod):
		return Off
	case ctx.Strategy.DryRun:
		return DryRun
	}
	return mode
}

// Exclusion names the setting that puts a pod out of scope, or returns nil.
func (ctx *Context) Exclusion(pod *cluster.Pod) *move.Obstacle {
	if ctx.InScope(pod) {
		return nil
	}
	by := func(setting, what string) *move.Obstacle {
		return &move.Obstacle{Detail: fmt.Sprintf("%s leaves out %s", setting, what), Fix: "widen " + setting}
	}
	profile, node := ctx.Strategy.Profile, ctx.Cluster.Node(pod.Node)
	switch evictor := &profile.Evictor; {
	case node == nil && !ctx.SeesAllNodes():
		return by("the policy's nodeSelector", "pods that have no node")
	case node != nil && !ctx.Policy.NodeSelector.Matches(node.Labels):
		return by(fmt.Sprintf("the policy's nodeSelector (%s)", ctx.Policy.NodeSelector), node.Name)
	case node != nil && !ctx.Sees(node):
		return by(fmt.Sprintf("the nodeSelector of the profile %s (%s)", profile.Name, profile.NodeSelector), node.Name)
	case !ctx.Strategy.Covers(pod.Namespace, pod.Labels):
		return by(fmt.Sprintf("the namespaces or labelSelector argument of %s", ctx.Strategy.Name), "this pod")
	case !evictor.Namespaces.Allows(pod.Namespace):
		return by("DefaultEvictor's namespaces argument", pod.Namespace)
	case !evictor.NamespaceSelector.Matches(ctx.Cluster.Namespace(pod.Namespace).Labels):
		return by(fmt.Sprintf("DefaultEvictor's namespaceLabelSelector (%s)", evictor.NamespaceSelector), pod.Namespace)
	default:
		return by(fmt.Sprintf("DefaultEvictor's labelSelector (%s)", evictor.LabelSelector), "this pod")
	}
}
