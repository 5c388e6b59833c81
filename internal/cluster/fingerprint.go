package cluster

import (
	"encoding/binary"
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// digest has 128 bits under secret seeds, so two different pods won't share one.
type digest [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// fingerprint serialises the fields that a shared value is built from, so that
// only the first of many replicas pays for building it.
type fingerprint struct {
	bytes []byte
	keys  []string
}

var fingerprints = sync.Pool{New: func() any { return &fingerprint{} }}

func digestOf(pod *corev1.Pod, write func(*fingerprint, *corev1.Pod)) digest {
	f, _ := fingerprints.Get().(*fingerprint)
	defer fingerprints.Put(f)
	f.bytes = f.bytes[:0]
	write(f, pod)
	return digest{maphash.Bytes(seeds[0], f.bytes), maphash.Bytes(seeds[1], f.bytes)}
}

func classOf(pod *corev1.Pod) *PodClass {
	return classes.share(digestOf(pod, (*fingerprint).class), func() *PodClass { return newPodClass(pod) })
}

func rulesOf(pod *corev1.Pod) *NodeRules {
	return nodeRules.share(digestOf(pod, (*fingerprint).rules), func() *NodeRules {
		return newNodeRules(pod.Spec.NodeSelector, nodeAffinityOf(pod), pod.Spec.Tolerations)
	})
}

func (f *fingerprint) rules(pod *corev1.Pod) {
	f.pairs(pod.Spec.NodeSelector, nil)
	optional(f, nodeAffinityOf(pod))
	repeated(f, pod.Spec.Tolerations)
}

func (f *fingerprint) class(pod *corev1.Pod) {
	spec := &pod.Spec
	f.text(pod.Namespace, spec.SchedulerName, string(pod.Status.QOSClass))
	f.pairs(pod.Labels, nil)
	f.pairs(pod.Annotations, isMark)
	repeated(f, pod.OwnerReferences)
	f.flags(isStatic(pod), len(spec.SchedulingGates) > 0, HasGate(pod, PinGate), len(spec.ResourceClaims) > 0,
		spec.Priority != nil, spec.Affinity != nil, spec.Resources != nil)
	if spec.Priority != nil {
		f.number(int64(*spec.Priority))
	}
	f.needs(pod)
	f.rules(pod)
	if spec.Affinity != nil {
		optional(f, spec.Affinity.PodAffinity)
		optional(f, spec.Affinity.PodAntiAffinity)
	}
	repeated(f, spec.TopologySpreadConstraints)
	f.resources(spec.Overhead)
	if spec.Resources != nil {
		f.resources(spec.Resources.Requests)
	}
	f.containers(spec.InitContainers)
	f.containers(spec.Containers)
	f.resize(pod)
	lifecycle := lifecycleOf(spec)
	f.number(int64(lifecycle.Grace))
	f.number(int64(lifecycle.ProbeDelay))
	f.flags(lifecycle.Probed)
	for i := range spec.Volumes {
		// The token volume has another name in every pod, and none of these matter.
		if v := &spec.Volumes[i]; v.Projected == nil && v.ConfigMap == nil && v.Secret == nil && v.DownwardAPI == nil {
			optional(f, v)
			f.flags(v.HostPath != nil && mountsWritable(spec, v.Name))
		}
	}
}

func (f *fingerprint) needs(pod *corev1.Pod) {
	group, features, devices := podGroupOf(pod), featuresOf(&pod.Spec), deviceResourcesOf(pod)
	f.flags(group.Foreign)
	f.text(group.Name, string(restartPolicyOf(pod)))
	for _, names := range [...][]string{features, devices} {
		f.number(int64(len(names)))
		f.text(names...)
	}
}

func (f *fingerprint) containers(containers []corev1.Container) {
	f.number(int64(len(containers)))
	for i := range containers {
		container := &containers[i]
		f.text(container.Image)
		f.resources(container.Resources.Requests)
		repeated(f, container.Ports)
		f.flags(isSidecar(container))
	}
}

// resize writes what a pod that is being resized holds now. That is rare, so it
// is worked out in full.
func (f *fingerprint) resize(pod *corev1.Pod) {
	resizing := isResizing(pod)
	if f.flags(resizing); resizing {
		options := residentOptions(pod)
		f.resources(resourcehelper.PodRequests(pod, options))
		options.NonMissingContainerRequests = missingRequests
		f.resources(resourcehelper.PodRequests(pod, options))
	}
}

// isResizing reports whether the pod's status may say something about its
// requests that its spec doesn't.
func isResizing(pod *corev1.Pod) bool {
	return resourcehelper.IsPodResizeInfeasible(pod) || statusDiffers(pod.Spec.Containers, pod.Status.ContainerStatuses) ||
		statusDiffers(pod.Spec.InitContainers, pod.Status.InitContainerStatuses) ||
		podLevelStatusDiffers(pod) || len(pod.Status.NodeAllocatableResourceClaimStatuses) > 0
}

func podLevelStatusDiffers(pod *corev1.Pod) bool {
	if pod.Spec.Resources == nil || pod.Status.Resources == nil {
		return false
	}
	for name, wanted := range pod.Spec.Resources.Requests {
		for _, list := range [...]corev1.ResourceList{pod.Status.Resources.Requests, pod.Status.AllocatedResources} {
			if held, ok := list[name]; ok && !held.Equal(wanted) {
				return true
			}
		}
	}
	return false
}

func statusDiffers(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
	for i := range containers {
		differs := func(list corev1.ResourceList) bool {
			return list != nil && !maps.EqualFunc(list, containers[i].Resources.Requests, resource.Quantity.Equal)
		}
		for j := range statuses {
			s := &statuses[j]
			if s.Name == containers[i].Name && (differs(s.AllocatedResources) || s.Resources != nil && differs(s.Resources.Requests)) {
				return true
			}
		}
	}
	return false
}

func (f *fingerprint) number(n int64) { f.bytes = binary.AppendVarint(f.bytes, n) }

func (f *fingerprint) flags(flags ...bool) {
	var bits int64
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	f.number(bits)
}

func (f *fingerprint) text(texts ...string) {
	for _, text := range texts {
		f.number(int64(len(text)))
		f.bytes = append(f.bytes, text...)
	}
}

func (f *fingerprint) pairs(pairs map[string]string, keep func(string) bool) {
	f.keys = f.keys[:0]
	for key := range pairs {
		if keep == nil || keep(key) {
			f.keys = append(f.keys, key)
		}
	}
	for _, key := range f.sortedKeys() {
		f.text(key, pairs[key])
	}
}

func (f *fingerprint) resources(list corev1.ResourceList) {
	f.keys = f.keys[:0]
	for name := range list {
		f.keys = append(f.keys, string(name))
	}
	for _, name := range f.sortedKeys() {
		amount := list[corev1.ResourceName(name)]
		f.text(name)
		f.number(amount.MilliValue())
	}
}

func (f *fingerprint) sortedKeys() []string {
	slices.Sort(f.keys)
	f.number(int64(len(f.keys)))
	return f.keys
}

// message is a pointer to an API type, which can write itself as protobuf.
type message[T any] interface {
	*T
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

func optional[T any, M message[T]](f *fingerprint, value M) {
	if value == nil {
		f.number(-1)
		return
	}
	size := value.Size()
	f.number(int64(size))
	start := len(f.bytes)
	f.bytes = slices.Grow(f.bytes, size)[:start+size]
	_, _ = value.MarshalToSizedBuffer(f.bytes[start:]) // it fails only for want of room
}

func repeated[T any, M message[T]](f *fingerprint, values []T) {
	f.number(int64(len(values)))
	for i := range values {
		optional(f, M(&values[i]))
	}
}
