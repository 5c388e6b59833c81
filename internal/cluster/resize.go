package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// resize is kept for a pod whose requests may have been changed in place.
type resize struct {
	// certain says that managedFields record one. Without them, it can only be suspected.
	certain bool
	sizes   []size
}

// size is what one part of a pod requests of the two resources that can be resized.
type size struct {
	name             string
	part             podPart
	milliCPU, memory int64
}

// unrequested stands in a size for a request that is missing.
const unrequested = -1

type podPart uint8

const (
	regularPart podPart = iota
	initPart
	sidecarPart
	// wholePod has the pod-level requests.
	wholePod
)

// resizeOf returns nil for a pod whose replacement will be given the same requests.
func resizeOf(pod *corev1.Pod) *resize {
	certain := slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "resize" })
	if !certain && (len(pod.ManagedFields) > 0 || !mayBeResized(pod)) || autoscaledVertically(pod) {
		return nil
	}
	return &resize{certain, sizesOf(&pod.Spec)}
}

// mayBeResized judges a pod without its managedFields, which kubectl leaves out.
func mayBeResized(pod *corev1.Pod) bool {
	if pod.Generation > 0 {
		return pod.Generation > 1
	}
	// A kubelet that can resize a container reports its resources.
	statuses := pod.Status.ContainerStatuses
	return len(statuses) == 0 || slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Resources != nil || s.AllocatedResources != nil })
}

// autoscaledVertically reports whether a VerticalPodAutoscaler has sized the pod. Its webhook will size the next one too.
func autoscaledVertically(pod *corev1.Pod) bool {
	return pod.Annotations["vpaUpdates"] != "" || pod.Annotations["vpaInPlaceUpdated"] != ""
}

func sizesOf(spec *corev1.PodSpec) []size {
	sizes := make([]size, 0, len(spec.InitContainers)+len(spec.Containers))
	for i := range spec.InitContainers {
		container, part := &spec.InitContainers[i], initPart
		if isSidecar(container) {
			part = sidecarPart
		}
		sizes = append(sizes, sizeOf(container.Name, part, &container.Resources))
	}
	for i := range spec.Containers {
		sizes = append(sizes, sizeOf(spec.Containers[i].Name, regularPart, &spec.Containers[i].Resources))
	}
	if spec.Resources != nil {
		sizes = append(sizes, sizeOf("", wholePod, &corev1.ResourceRequirements{Requests: spec.Resources.Requests}))
	}
	return sizes
}

// sizeOf takes a limit for a missing request, as the API server does when it admits a pod.
func sizeOf(name string, part podPart, resources *corev1.ResourceRequirements) size {
	s := size{intern(name), part, unrequested, unrequested}
	for _, list := range [...]corev1.ResourceList{resources.Limits, resources.Requests} {
		if amount, ok := list[corev1.ResourceCPU]; ok {
			s.milliCPU = amount.MilliValue()
		}
		if amount, ok := list[corev1.ResourceMemory]; ok {
			s.memory = amount.Value()
		}
	}
	return s
}

// freshDemand returns the replacement's Fresh and ContainersOnly, and whether they can be told. The owner may be nil.
func (c *Cluster) freshDemand(pod *Pod, owner *Owner) (fresh Demand, containersOnly *Demand, known bool) {
	fresh, containersOnly = pod.Fresh, pod.ContainersOnly
	if owner == nil {
		if pod.resize == nil || !pod.resize.certain {
			return fresh, containersOnly, true
		}
		if replica := c.unresizedReplica(pod); replica != nil {
			return replica.Fresh, replica.ContainersOnly, true
		}
		return fresh, containersOnly, false
	}
	if pod.resize != nil {
		if now, then := pod.resize.sizes, reverted(pod.resize.sizes, owner.template.sizes); !slices.Equal(now, then) {
			fresh = fresh.resized(now, then, true)
			if containersOnly != nil {
				containersOnly = new(containersOnly.resized(now, then, false))
			}
		}
	}
	if owner.Demand.Requests.Exceeds(&fresh.Requests) {
		fresh = Demand{fresh.Requests.atLeast(&owner.Demand.Requests), fresh.NonZero.atLeast(&owner.Demand.NonZero)}
	}
	return fresh, containersOnly, true
}

func (c *Cluster) unresizedReplica(pod *Pod) *Pod {
	if workload := c.Workload(pod.Workload()); workload != nil {
		for _, other := range workload.Pods {
			if other.resize == nil && !other.Assumed && other.Owner == pod.Owner && other.Revision == pod.Revision {
				return other
			}
		}
	}
	return nil
}

// reverted gives each part the template's requests. What the template lacks came from admission, and will again.
func reverted(sizes, template []size) []size {
	sizes = slices.Clone(sizes)
	for i := range sizes {
		s := &sizes[i]
		at := slices.IndexFunc(template, func(t size) bool { return t.name == s.name && t.part == s.part })
		if at >= 0 && template[at].milliCPU != unrequested {
			s.milliCPU = template[at].milliCPU
		}
		if at >= 0 && template[at].memory != unrequested {
			s.memory = template[at].memory
		}
	}
	return sizes
}

// resized applies the difference between two sets of sizes, which keeps the overhead and every other resource.
func (d *Demand) resized(from, to []size, podLevel bool) (result Demand) {
	result.add(d, 1)
	result.add(new(demandOf(podOfSizes(from, podLevel), false)), -1)
	result.add(new(demandOf(podOfSizes(to, podLevel), false)), 1)
	return result
}

func podOfSizes(sizes []size, podLevel bool) *corev1.Pod {
	var spec corev1.PodSpec
	for _, s := range sizes {
		container := corev1.Container{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{}}}
		if s.milliCPU != unrequested {
			container.Resources.Requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(s.milliCPU, resource.DecimalSI)
		}
		if s.memory != unrequested {
			container.Resources.Requests[corev1.ResourceMemory] = *resource.NewQuantity(s.memory, resource.BinarySI)
		}
		switch s.part {
		case regularPart:
			spec.Containers = append(spec.Containers, container)
		case sidecarPart:
			container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			spec.InitContainers = append(spec.InitContainers, container)
		case initPart:
			spec.InitContainers = append(spec.InitContainers, container)
		case wholePod:
			if podLevel {
				spec.Resources = &container.Resources
			}
		}
	}
	return &corev1.Pod{Spec: spec}
}
