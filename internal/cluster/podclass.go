package cluster

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
)

// PodClass is everything about a pod but its identity, node and status. Pods that agree
// on all of it, as replicas do, share one PodClass, so comparing pointers compares classes.
type PodClass = Template

// Template is the name under which PodClass appears in released signatures. Write PodClass.
type Template struct {
	Namespace string
	Labels    map[string]string
	Marks     Marks

	// Owner is the pod's controller, else its first owner. It is zero for a bare pod.
	Owner      OwnerRef
	OwnerKinds []string
	// workload is zero for a bare pod, which is a workload of its own.
	workload Key
	// Revision tells the pods of one rollout from those of the next.
	Revision string

	Scheduler string
	Priority  int32
	QOS       corev1.PodQOSClass

	// Demand is what the pod takes of its node now, a resize included.
	Demand
	// Fresh is what a new pod with this spec would ask for.
	Fresh Demand
	// ContainersOnly is Fresh without the pod-level requests, or nil if there are none.
	ContainersOnly *Demand
	// Sidecars is the part of NonZero that comes of counting sidecars as running beside the containers.
	Sidecars Amount

	Rules *NodeRules
	// PinnedTo is the nodeName in the owner's template. Only the result of
	// Cluster.Replacement has one.
	PinnedTo string
	PodTerms
	Ports []HostPort
	// Images are the init containers' images, then the Containers regular ones'.
	Images     []string
	Containers int
	Volumes    Volumes
	Lifecycle  Lifecycle
	// Features are those that a node must declare to run the pod.
	Features []string
	// DeviceResources are the extended resources that it got through dynamic resource allocation.
	DeviceResources []string
	PodGroup        PodGroup
	// RestartPolicy is "" for Always. With any other, the pod is meant to finish.
	RestartPolicy corev1.RestartPolicy

	// Static marks a static pod or its mirror.
	Static bool
	Gated  bool
	// PinGated says that one of its scheduling gates is PinGate.
	PinGated       bool
	ResourceClaims bool
	// SizeUnknown says that Fresh is only a guess. Only the result of Cluster.Replacement can have it.
	SizeUnknown bool
}

// OwnerRef names a pod's owner.
type OwnerRef struct {
	Kind       Kind
	Name       string
	UID        types.UID
	Controller bool
}

// HostPort is a port that a pod takes on its node. An empty IP means all.
type HostPort struct {
	IP       string
	Protocol corev1.Protocol
	Port     int32
}

// Volumes are the kinds of volume that tie a pod to a node or protect it.
type Volumes struct {
	Claims []string
	// Ephemeral volumes have a claim named after the pod, which dies with it.
	Ephemeral []EphemeralVolume
	// Disks are the inline volumes that are attached to a node, or that two pods may not share on one.
	Disks     []corev1.VolumeSource
	Drivers   []string // of inline CSI volumes
	Images    []string
	HostPaths []HostPath
	// HostPath is the first of those paths.
	HostPath string
	EmptyDir bool
}

// EphemeralVolume is a generic ephemeral volume.
type EphemeralVolume struct {
	Name  string
	Claim *corev1.PersistentVolumeClaimSpec
}

// The scheduler's stand-ins for a missing request.
var missingRequests = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("100m"),
	corev1.ResourceMemory: resource.MustParse("200Mi"),
}

func demandOf(pod *corev1.Pod, resident bool) Demand {
	var options resourcehelper.PodResourcesOptions
	if resident {
		options = residentOptions(pod)
	}
	asked := resourcehelper.PodRequests(pod, options)
	requests := ResourcesOf(asked)
	requests.Pods = 1
	if !resident && !slices.ContainsFunc(pod.Spec.InitContainers, lacksARequest) && !slices.ContainsFunc(pod.Spec.Containers, lacksARequest) {
		return Demand{Requests: requests, NonZero: Resources{MilliCPU: requests.MilliCPU, Memory: requests.Memory, Pods: 1}}
	}
	options.NonMissingContainerRequests = missingRequests
	if resident && resourcehelper.IsPodLevelRequestsSet(pod) {
		// Once such a pod is bound, a stand-in applies only if nothing in it asks for the resource.
		options.NonMissingContainerRequests = maps.Clone(missingRequests)
		for name := range asked {
			delete(options.NonMissingContainerRequests, name)
		}
	}
	nonZero := ResourcesOf(resourcehelper.PodRequests(pod, options))
	return Demand{Requests: requests, NonZero: Resources{MilliCPU: nonZero.MilliCPU, Memory: nonZero.Memory, Pods: 1}}
}

// lacksARequest reports whether any of missingRequests applies to the container.
func lacksARequest(container corev1.Container) bool {
	_, cpu := container.Resources.Requests[corev1.ResourceCPU]
	_, memory := container.Resources.Requests[corev1.ResourceMemory]
	return !cpu || !memory
}

// residentOptions count what the pod's status says that it holds.
func residentOptions(pod *corev1.Pod) resourcehelper.PodResourcesOptions {
	return resourcehelper.PodResourcesOptions{
		UseStatusResources: true, UseDRANodeAllocatableResourceClaimStatus: true,
		InPlacePodLevelResourcesVerticalScalingEnabled: podLevelStatusDiffers(pod),
	}
}

// sidecarShare compares the pod's NonZero with what it would be if its sidecars ran only beside the later init
// containers, and not beside the main ones. That is how the scheduler of 1.30 counts them.
func sidecarShare(pod *corev1.Pod, nonZero *Resources) Amount {
	if !slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return isSidecar(&c) }) {
		return Amount{}
	}
	plain := corev1.Pod{Spec: pod.Spec}
	plain.Spec.InitContainers = slices.Clone(pod.Spec.InitContainers)
	running := corev1.ResourceList{}
	for i := range plain.Spec.InitContainers {
		container, together := &plain.Spec.InitContainers[i], running.DeepCopy()
		for name, amount := range container.Resources.Requests {
			sum := together[name]
			sum.Add(amount)
			together[name] = sum
		}
		if isSidecar(container) {
			running = together
		}
		container.RestartPolicy, container.Resources.Requests = nil, together
	}
	without := demandOf(&plain, false).NonZero
	return Amount{nonZero.MilliCPU - without.MilliCPU, nonZero.Memory - without.Memory}
}

func restartPolicyOf(pod *corev1.Pod) corev1.RestartPolicy {
	if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		return ""
	}
	return pod.Spec.RestartPolicy
}

// newPodClass may read only what fingerprint covers.
func newPodClass(pod *corev1.Pod) *PodClass {
	t := &PodClass{
		Namespace: intern(pod.Namespace), Labels: internMap(pod.Labels), Marks: marksOf(pod.Annotations),
		Revision:  cmp.Or(pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.Labels[rolloutHashLabel], pod.Labels[appsv1.ControllerRevisionHashLabelKey]),
		Scheduler: intern(cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName)), QOS: pod.Status.QOSClass,
		Fresh: demandOf(pod, false), Lifecycle: lifecycleOf(&pod.Spec),
		Rules: rulesOf(pod), PodTerms: termsOf(pod), Containers: len(pod.Spec.Containers), Volumes: volumesOf(&pod.Spec),
		Static: isStatic(pod), Gated: len(pod.Spec.SchedulingGates) > 0, PinGated: HasGate(pod, PinGate), ResourceClaims: len(pod.Spec.ResourceClaims) > 0,
		Features: featuresOf(&pod.Spec), DeviceResources: deviceResourcesOf(pod), PodGroup: podGroupOf(pod), RestartPolicy: restartPolicyOf(pod),
	}
	t.Sidecars = sidecarShare(pod, &t.Fresh.NonZero)
	podLevel := resourcehelper.IsPodLevelRequestsSet(pod)
	if t.Demand = t.Fresh; podLevel || isResizing(pod) {
		t.Demand = demandOf(pod, true)
	}
	if podLevel {
		containers := corev1.Pod{Spec: pod.Spec}
		containers.Spec.Resources = nil
		t.ContainersOnly = new(demandOf(&containers, false))
	}
	if pod.Spec.Priority != nil {
		t.Priority = *pod.Spec.Priority
	}
	for i := range pod.OwnerReferences {
		t.OwnerKinds = append(t.OwnerKinds, intern(pod.OwnerReferences[i].Kind))
	}
	if owner := ownerOf(pod); owner != nil {
		t.Owner = OwnerRef{Kind(intern(owner.Kind)), owner.Name, owner.UID, owner.Controller != nil && *owner.Controller}
		t.workload = workloadOf(t)
	}
	if t.Released() {
		t.rejoin()
	}
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		t.addContainer(container, isSidecar(container))
	}
	for i := range pod.Spec.Containers {
		t.addContainer(&pod.Spec.Containers[i], true)
	}
	return t
}

func (t *PodClass) addContainer(container *corev1.Container, keepsRunning bool) {
	t.Images = append(t.Images, intern(container.Image))
	for _, port := range container.Ports {
		if port.HostPort > 0 && keepsRunning {
			if port.HostIP == "0.0.0.0" {
				port.HostIP = ""
			}
			t.Ports = append(t.Ports, HostPort{port.HostIP, cmp.Or(port.Protocol, corev1.ProtocolTCP), port.HostPort})
		}
	}
}

// OwnedBy reports whether any of the pod's owners is of one of these kinds.
func (t *PodClass) OwnedBy(kinds ...string) bool {
	return slices.ContainsFunc(t.OwnerKinds, func(kind string) bool { return slices.Contains(kinds, kind) })
}

// Bare reports whether the pod has no owner.
func (t *PodClass) Bare() bool { return len(t.OwnerKinds) == 0 }

func ownerOf(pod *corev1.Pod) *metav1.OwnerReference {
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil || len(pod.OwnerReferences) == 0 {
		return controller
	}
	return &pod.OwnerReferences[0]
}

func isSidecar(container *corev1.Container) bool {
	return container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func isStatic(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	source, sourced := pod.Annotations["kubernetes.io/config.source"]
	return mirror || sourced && source != "api"
}

// nodeAffinityOf leaves out the affinity of a DaemonSet's pod. It names the
// pod's own node, and would stop the pods of one DaemonSet sharing a PodClass.
func nodeAffinityOf(pod *corev1.Pod) *corev1.NodeAffinity {
	if owner := ownerOf(pod); pod.Spec.Affinity == nil || owner != nil && owner.Kind == string(KindDaemonSet) {
		return nil
	}
	return pod.Spec.Affinity.NodeAffinity
}

func volumesOf(spec *corev1.PodSpec) (v Volumes) {
	volumes := spec.Volumes
	for i := range volumes {
		switch source := &volumes[i].VolumeSource; {
		case source.PersistentVolumeClaim != nil:
			v.Claims = append(v.Claims, source.PersistentVolumeClaim.ClaimName)
		case source.Ephemeral != nil && source.Ephemeral.VolumeClaimTemplate != nil:
			v.Ephemeral = append(v.Ephemeral, EphemeralVolume{volumes[i].Name, &source.Ephemeral.VolumeClaimTemplate.Spec})
		case source.HostPath != nil:
			v.HostPath = cmp.Or(v.HostPath, source.HostPath.Path)
			v.HostPaths = append(v.HostPaths, HostPath{source.HostPath.Path, mountsWritable(spec, volumes[i].Name)})
		case source.EmptyDir != nil:
			v.EmptyDir = true
		case source.CSI != nil:
			v.Drivers = append(v.Drivers, source.CSI.Driver)
		case source.Image != nil:
			v.Images = append(v.Images, source.Image.Reference)
		case source.GCEPersistentDisk != nil, source.AWSElasticBlockStore != nil, source.AzureDisk != nil, source.Cinder != nil,
			source.PortworxVolume != nil, source.ISCSI != nil, source.RBD != nil:
			v.Disks = append(v.Disks, *source)
		}
	}
	return v
}
