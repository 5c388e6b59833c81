package cluster

import (
	"iter"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
)

// rolloutHashLabel is Argo Rollouts' counterpart of pod-template-hash.
const rolloutHashLabel = "rollouts-pod-template-hash"

// Workload is the pods that stand in for one another: a Deployment's across all
// its ReplicaSets, or those of any other owner.
type Workload struct {
	Key Key
	// Pods are in every phase and in no order.
	Pods []*Pod
	// indexes counts the pods that put it in each Index. The first pod on a node doesn't count as sharing it.
	indexes [indexCount]int32
	// tally is nil until it is asked for.
	tally *tally
}

// workloadOf works from the pod alone, so it needs no right to read ReplicaSets.
func workloadOf(t *PodClass) Key {
	if name, ok := strings.CutSuffix(t.Owner.Name, "-"+t.Revision); ok && t.Owner.Kind == KindReplicaSet {
		switch t.Revision {
		case t.Labels[appsv1.DefaultDeploymentUniqueLabelKey]:
			return Key{KindDeployment, t.Namespace, name}
		case t.Labels[rolloutHashLabel]:
			return Key{"Rollout", t.Namespace, name}
		}
	}
	return t.OwnerKey()
}

// OwnerKey names the pod's direct owner.
func (t *PodClass) OwnerKey() Key { return Key{t.Owner.Kind, t.Namespace, t.Owner.Name} }

// Workload names the pod's workload. A bare pod is its own.
func (p *Pod) Workload() Key {
	if p.Bare() {
		return p.Key()
	}
	return p.workload
}

// Workload returns the named workload, or nil if it has no pod.
func (c *Cluster) Workload(key Key) *Workload { return c.workloads[key.Namespace][key] }

// Workloads yields the workloads of a namespace, or of all for "", in no order.
func (c *Cluster) Workloads(namespace string) iter.Seq[*Workload] {
	if namespace != "" {
		return maps.Values(c.workloads[namespace])
	}
	return func(yield func(*Workload) bool) {
		for _, keyed := range c.workloads {
			for _, workload := range keyed {
				if !yield(workload) {
					return
				}
			}
		}
	}
}

// Replicas counts a workload's pods. It never trusts the owner's status, which lags.
type Replicas struct {
	// Desired is the owner's replica count, or Live if the owner is not Known.
	Desired int
	Live    int
	Serving int
	Known   bool
}

// Replicas counts the pods of a workload.
func (c *Cluster) Replicas(key Key) Replicas {
	var count Replicas
	var owners []Key
	if workload := c.Workload(key); workload != nil {
		for pod, pods := range c.Tally(workload) {
			if !pod.Live() {
				continue
			}
			count.Live += pods
			if c.Serving(pod) {
				count.Serving += pods
			}
			if !slices.Contains(owners, pod.OwnerKey()) {
				owners = append(owners, pod.OwnerKey())
			}
		}
	}
	if c.Owner(key) != nil {
		owners = []Key{key}
	}
	for _, key := range owners {
		if owner := c.Owner(key); owner != nil {
			count.Desired += owner.Replicas
			count.Known = true
		}
	}
	if !count.Known {
		count.Desired = count.Live
	}
	return count
}

// RollingOut reports whether the pod's workload has live pods of another revision.
func RollingOut(c *Cluster, pod *Pod) bool {
	return c.AnyIn(c.Workload(pod.Workload()), func(other *Pod) bool { return other.Live() && other.Revision != pod.Revision })
}

func (c *Cluster) indexInWorkload(old, current *Pod) {
	if old != nil && current != nil && old.PodClass == current.PodClass && old.Node == current.Node && old.ownIndexes() == current.ownIndexes() {
		workload := c.Workload(old.Workload())
		workload.Pods[slices.Index(workload.Pods, old)] = current
		c.countInTally(workload, current, 1)
		c.countInTally(workload, old, -1)
		return
	}
	// Joining first keeps a lone pod's workload alive across an update.
	if current != nil {
		c.joinWorkload(current)
	}
	if old != nil {
		c.leaveWorkload(old)
	}
}

func (c *Cluster) joinWorkload(pod *Pod) {
	key := pod.Workload()
	keyed := c.workloads[key.Namespace]
	if keyed == nil {
		keyed = map[Key]*Workload{}
		c.workloads[key.Namespace] = keyed
	}
	workload := keyed[key]
	if workload == nil {
		workload = &Workload{Key: key}
		keyed[key] = workload
	}
	c.countIndexes(workload, pod, 1)
	c.countInTally(workload, pod, 1)
	workload.Pods = append(workload.Pods, pod)
}

func (c *Cluster) leaveWorkload(pod *Pod) {
	key := pod.Workload()
	keyed := c.workloads[key.Namespace]
	workload := keyed[key]
	c.countIndexes(workload, pod, -1)
	c.countInTally(workload, pod, -1)
	if workload.Pods = without(workload.Pods, pod); len(workload.Pods) > 0 {
		return
	}
	if delete(keyed, key); len(keyed) == 0 {
		delete(c.workloads, key.Namespace)
	}
}

// WorkloadUID returns the UID of the pod's workload, or "" if that can't be told.
func (c *Cluster) WorkloadUID(pod *Pod) types.UID {
	if owner := c.Owner(pod.Workload()); owner != nil {
		return owner.UID
	}
	return ""
}
