package planner

import (
	"fmt"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// notOptedIn says why ModeOf is Off, or returns nil.
func (p *Planner) notOptedIn(name string) *move.Hold {
	const fix = "run: kubectl annotate --overwrite namespace %s %s=true"
	switch namespace := p.cluster.Namespace(name); {
	case p.ModeOf(name) != Off:
		return nil
	case namespace.Name == "":
		return move.Holdf(move.NotOptedIn, 0, "reseat has not seen the namespace %s", name)
	case namespace.Terminating:
		return move.Holdf(move.NotOptedIn, 0, "the namespace %s is being deleted", name)
	case namespace.Marks.Has(cluster.MarkEnabled):
		return move.Holdf(move.NotOptedIn, 0, "the namespace %s is annotated %s: %q", name, cluster.MarkEnabled, namespace.Marks[cluster.MarkEnabled]).
			Fixf(fix, name, cluster.MarkEnabled)
	}
	return move.Holdf(move.NotOptedIn, 0, "the namespace %s has not opted in", name).Fixf(fix, name, cluster.MarkEnabled)
}

// exclusion names the setting behind a no from inScope, or returns nil.
func (r *run) exclusion(pod *cluster.Pod) *move.Obstacle {
	if r.inScope(pod) {
		return nil
	}
	by := func(setting, what string) *move.Obstacle {
		return &move.Obstacle{Detail: fmt.Sprintf("%s leaves out %s", setting, what), Fix: "widen " + setting}
	}
	profile, node := r.entry.profile, r.cluster.Node(pod.Node)
	switch evictor := &profile.Evictor; {
	case node == nil && !r.seesAll():
		return by("the policy's nodeSelector", "pods that have no node")
	case node != nil && !r.policy.NodeSelector.Matches(node.Labels):
		return by(fmt.Sprintf("the policy's nodeSelector (%s)", r.policy.NodeSelector), node.Name)
	case node != nil && !r.Sees(node):
		return by(fmt.Sprintf("the nodeSelector of the profile %s (%s)", profile.Name, profile.NodeSelector), node.Name)
	case !r.entry.Covers(pod.Namespace, pod.Labels):
		return by(fmt.Sprintf("the namespaces or labelSelector argument of %s", r.entry.name), "this pod")
	case !evictor.Namespaces.Allows(pod.Namespace):
		return by("DefaultEvictor's namespaces argument", pod.Namespace)
	case !evictor.NamespaceSelector.Matches(r.cluster.Namespace(pod.Namespace).Labels):
		return by(fmt.Sprintf("DefaultEvictor's namespaceLabelSelector (%s)", evictor.NamespaceSelector), pod.Namespace)
	default:
		return by(fmt.Sprintf("DefaultEvictor's labelSelector (%s)", evictor.LabelSelector), "this pod")
	}
}
