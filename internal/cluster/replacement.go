package cluster

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Replacement returns the class of the pod that would replace this one, as the scheduler will see it.
//
// It starts from the pod, which shows what admission added, and corrects it from the owner:
// a resize is lost, so are the labels that came with binding, and a nodeName bypasses the scheduler.
func (c *Cluster) Replacement(pod *Pod) *PodClass {
	owner := c.Owner(pod.OwnerKey())
	if owner != nil && (!owner.MakesPods() || owner.KeepsOldRevision(pod)) {
		owner = nil // its template is not the one that the replacement is made from
	}
	class, nodeName := c.beforeBinding(pod, owner), ""
	if owner != nil {
		nodeName = owner.PinnedTo
	} else if pod.createdBound || pod.Owner.Kind == KindDaemonSet {
		nodeName = pod.Node
	}
	fresh, containersOnly, known := c.freshDemand(pod, owner)
	resized := fresh.Requests.Exceeds(&pod.Requests) || pod.Requests.Exceeds(&fresh.Requests)
	if nodeName == "" && known && !resized && !pod.Marks.AsksForMove() {
		return class
	}
	next := *class
	next.Demand, next.Fresh, next.ContainersOnly, next.SizeUnknown = fresh, fresh, containersOnly, !known
	next.PinnedTo, next.Marks = nodeName, nil
	return &next
}

// KeepsOldRevision reports whether the pod is an out-of-date one below its StatefulSet's partition, which rollouts leave alone.
func (o *Owner) KeepsOldRevision(pod *Pod) bool {
	if o.partition == 0 || pod.Revision == o.UpdateRevision {
		return false
	}
	ordinal, err := strconv.Atoi(pod.Name[strings.LastIndexByte(pod.Name, '-')+1:])
	return err == nil && ordinal < int(o.partition)
}

// NodeNameField is how managedFields name a pod's nodeName.
const NodeNameField = "f:nodeName"

// createdBound reports whether the pod's creator gave it a nodeName. Binding leaves no trace in managedFields.
func createdBound(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		if entry.FieldsV1 == nil {
			return false
		}
		var fields struct {
			Spec map[string]json.RawMessage `json:"f:spec"`
		}
		text := entry.FieldsV1.GetRawString()
		return strings.Contains(text, NodeNameField) && json.Unmarshal([]byte(text), &fields) == nil && fields.Spec[NodeNameField] != nil
	})
}

// WithoutClaims returns the pod as if it mounted no PersistentVolumeClaim.
func (p *Pod) WithoutClaims() *Pod {
	pod, class := *p, *p.PodClass
	pod.PodClass, class.Volumes.Claims = &class, nil
	return &pod
}
