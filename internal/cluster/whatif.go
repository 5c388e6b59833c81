package cluster

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

type undoStep struct {
	key Key
	old Object
}

// Try starts a what-if: undo reverts every Put and Delete made since. Trials
// nest. One that is not undone by itself is undone with the one around it.
func (c *Cluster) Try() (undo func()) {
	mark, outer := len(c.journal), c.trials
	c.trials++
	return func() {
		c.trials = 0 // undoing is not itself recorded
		for i := len(c.journal) - 1; i >= mark; i-- {
			c.set(c.journal[i].key, c.journal[i].old)
		}
		clear(c.journal[mark:])
		c.journal, c.trials = c.journal[:mark], outer
	}
}

// AssumeMoved shows a move as finished: the pod is gone, and a Ready pod of the class
// next is on the node to. If to is "", the replacement stays Pending.
func AssumeMoved(c *Cluster, pod *Pod, next *PodClass, to string, at time.Time) {
	switch {
	case to != "":
		c.Put(pod.StandIn(next, to, true, at))
	case pod.Live() && !pod.Bare():
		c.Put(pod.StandIn(pod.PodClass, "", false, at))
	}
	c.Delete(pod.Key())
}

// AssumeStopped shows the terminating pods as gone, but for those that a finalizer or a dead node may keep.
func AssumeStopped(c *Cluster) {
	for _, node := range c.Nodes() {
		if node.Used.Requests.Pods == node.Staying.Requests.Pods || !node.Up() {
			continue
		}
		for _, pod := range slices.Clone(node.Pods) {
			if pod.Stopping() {
				c.Delete(pod.Key())
			}
		}
	}
}

// Stopping reports whether the pod is terminating, and will be gone once its kubelet has stopped it.
func (p *Pod) Stopping() bool { return p.Terminating && !p.Finished() && len(p.Finalizers()) == 0 }

// StandInOf returns the pod that a what-if has put in this one's place, or nil.
func StandInOf(c *Cluster, p *Pod) *Pod { return c.Pod(p.Namespace, p.standInName()) }

// No real name holds a "+", so the stand-in can't displace a real pod.
func (p *Pod) standInName() string { return p.Name + "+" + string(p.UID) }

// AssumeSteered shows the nodes with the SteerTaint, or without it.
func AssumeSteered(c *Cluster, steered bool, nodes ...string) {
	for _, name := range nodes {
		if node := c.Node(name); node != nil && node.Steered() != steered {
			c.Put(node.AsSteered(steered))
		}
	}
}

// Leaving returns the pod as it will be just after its eviction.
func (p *Pod) Leaving() *Pod {
	leaving := *p
	leaving.Terminating = true
	return &leaving
}

// AssumedOn returns an unscheduled pod as it will be once it is bound.
func (p *Pod) AssumedOn(node string) *Pod {
	bound := *p
	bound.Node, bound.Nominated, bound.Assumed = node, "", true
	return &bound
}

// StandIn returns a made-up pod that takes the place of p's replacement.
func (p *Pod) StandIn(class *PodClass, node string, ready bool, now time.Time) *Pod {
	phase := corev1.PodPending
	if ready {
		phase = corev1.PodRunning
	}
	return &Pod{
		PodClass: class, Name: p.standInName(), UID: p.UID + types.UID("+"), Node: node,
		Created: now, Started: now, Phase: phase, Ready: ready, Assumed: true, standsFor: p.original(),
	}
}

// original returns the real pod behind a stand-in, or else the pod itself.
func (p *Pod) original() *Pod { return cmp.Or(p.standsFor, p) }

// Departed returns what can be said of a pod that is gone, from a record of it.
func Departed(workload Key, name string, uid types.UID, node string) *Pod {
	class := &PodClass{Namespace: workload.Namespace, Rules: newNodeRules(nil, nil, nil)}
	if workload.Kind != KindPod {
		class.workload, class.OwnerKinds = workload, []string{string(workload.Kind)}
		class.Owner = OwnerRef{Kind: workload.Kind, Name: workload.Name, Controller: true}
	}
	return &Pod{PodClass: class, Name: name, UID: uid, Node: node, Phase: corev1.PodRunning}
}
