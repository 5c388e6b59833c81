package cluster

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	featuretypes "k8s.io/component-helpers/nodedeclaredfeatures/types"
)

// PodGroup is a set of pods that a scheduler places together.
type PodGroup struct {
	// Name is "" for a pod that is placed by itself.
	Name string
	// Foreign marks a group that only another scheduler, or a plugin, would heed.
	Foreign bool
}

func podGroupOf(pod *corev1.Pod) PodGroup {
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		return PodGroup{Name: *group.PodGroupName}
	}
	// Volcano makes up a group, which needs only one member, for every workload that names none.
	volcano := pod.Annotations["scheduling.k8s.io/group-name"]
	if strings.HasPrefix(volcano, "podgroup-") {
		volcano = ""
	}
	name := cmp.Or(volcano, pod.Annotations["gang.scheduling.koordinator.sh/name"],
		pod.Labels["scheduling.x-k8s.io/pod-group"], pod.Labels["pod-group.scheduling.sigs.k8s.io"])
	return PodGroup{name, name != ""}
}

// featuresOf returns the features that a node must declare for a new pod with this spec.
func featuresOf(spec *corev1.PodSpec) (names []string) {
	info := featuretypes.PodInfo{Spec: spec}
	if len(spec.EphemeralContainers) > 0 {
		info.Spec = new(*spec)
		info.Spec.EphemeralContainers = nil
	}
	for _, feature := range features.AllFeatures {
		if feature.InferForScheduling(&info) {
			names = append(names, feature.Name())
		}
	}
	return names
}

// deviceResourcesOf returns the extended resources that the pod got through dynamic resource allocation.
func deviceResourcesOf(pod *corev1.Pod) (names []string) {
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil {
		for _, mapping := range status.RequestMappings {
			names = append(names, mapping.ResourceName)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// deviceClassPrefix begins the extended resource that every DeviceClass has.
const deviceClassPrefix = "deviceclass.resource.kubernetes.io/"

// DeviceResource returns one of the pod's extended resources that dynamic resource allocation
// supplies, or "". The model has no DeviceClasses, so it goes by what any pod has been given.
func (c *Cluster) DeviceResource(t *PodClass) (first string) {
	if len(t.DeviceResources) > 0 {
		return t.DeviceResources[0]
	}
	for name := range t.Fresh.Requests.Scalars {
		name := string(name)
		if (c.deviceUsers[name] > 0 || strings.HasPrefix(name, deviceClassPrefix)) && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

func (c *Cluster) countDeviceUser(pod *Pod, by int) {
	for _, name := range pod.DeviceResources {
		if c.deviceUsers[name] += by; c.deviceUsers[name] == 0 {
			delete(c.deviceUsers, name)
		}
	}
}
