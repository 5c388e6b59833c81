package watchers

import (
	"bytes"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// spentPods have been shrunk, and can be decoded into again. New ones would be half of a start's garbage.
var spentPods = sync.Pool{New: func() any { return new(corev1.Pod) }}

// ownFields are those in which the replicas of a Deployment differ.
var ownFields = maskOf(reflect.TypeFor[corev1.Pod](), append(
	under("ObjectMeta", "Name", "UID", "ResourceVersion", "Generation", "CreationTimestamp", "Annotations", "ManagedFields"),
	"Spec.NodeName", "Status",
))

// podDecoder decodes the pods of one watch or list. A list has them in the order of their names, so replicas
// come one after another, and what they have in common is decoded once. The pods share that part, and so nothing
// may change them.
type podDecoder struct {
	// common is the last pod without its ownFields, and encoded is the same in protobuf.
	common  corev1.Pod
	encoded []byte
	buffer  []byte
}

func (d *podDecoder) decode(message []byte) (pod *corev1.Pod, err error) {
	if d.buffer, err = ownFields.apply(d.buffer[:0], message); err != nil {
		return nil, err
	}
	if !bytes.Equal(d.buffer, d.encoded) {
		var common corev1.Pod
		if err := common.Unmarshal(d.buffer); err != nil {
			return nil, err
		}
		d.common, d.encoded, d.buffer = common, d.buffer, d.encoded
	}
	if d.buffer, err = ownFields.pick(d.buffer[:0], message); err != nil {
		return nil, err
	}
	pod, _ = spentPods.Get().(*corev1.Pod)
	status := corev1.PodStatus{Conditions: pod.Status.Conditions[:0], ContainerStatuses: pod.Status.ContainerStatuses[:0]}
	*pod = d.common
	pod.Status = status
	return pod, pod.Unmarshal(d.buffer)
}
