package main

import (
	"fmt"
	"maps"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/uuid"
)

const (
	revision  = "5d8f7c9b6"
	taintKey  = "example.com/maintenance"
	poolLabel = "example.com/pool"
	// nodeMilliCPU is each node's size.
	nodeMilliCPU = 32_000
)

var anHourAgo = metav1.NewTime(time.Now().Add(-time.Hour))

func amounts(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

// managedFields are 2.5 KB, as on a pod that has been through a controller and a kubelet.
var managedFields = []metav1.ManagedFieldsEntry{{
	Manager: "kubelet", Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", FieldsType: "FieldsV1",
	FieldsV1: func() *metav1.FieldsV1 {
		var fields []string
		for i := range 100 {
			fields = append(fields, fmt.Sprintf(`"f:someLongFieldName%02d":{}`, i))
		}
		return metav1.NewFieldsV1("{" + strings.Join(fields, ",") + "}")
	}(),
}}

func meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: uuid.NewUUID(), CreationTimestamp: anHourAgo, ManagedFields: managedFields}
}

func (s shape) node(number int, tainted bool) *corev1.Node {
	size := amounts(fmt.Sprint(nodeMilliCPU, "m"), "128Gi")
	size[corev1.ResourcePods] = resource.MustParse("110")
	node := &corev1.Node{ObjectMeta: meta("", nodeName(number)), Status: corev1.NodeStatus{
		Capacity: size, Allocatable: size,
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: anHourAgo}},
	}}
	node.UID = types.UID(node.Name)
	node.Labels = map[string]string{
		corev1.LabelHostname: node.Name, corev1.LabelTopologyZone: fmt.Sprint("zone-", number%zones), poolLabel: "general",
		corev1.LabelArchStable: "amd64", corev1.LabelOSStable: "linux", corev1.LabelInstanceTypeStable: "large",
	}
	if isBatch(number) {
		node.Labels[poolLabel] = "batch"
	}
	if tainted {
		node.Spec.Taints = []corev1.Taint{{Key: taintKey, Effect: corev1.TaintEffectNoSchedule}}
	}
	for i := range s.images {
		image := (number/10 + 100*i) % s.workloads
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{SizeBytes: 200 << 20, Names: []string{
			fmt.Sprintf("example.com/app-%d@sha256:%064d", image, image), fmt.Sprintf("example.com/app-%d:1", image),
		}})
	}
	return node
}

func (w *workload) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.name()}}
}

func (w *workload) container() corev1.Container {
	cpu := fmt.Sprint(w.milliCPU(), "m")
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(8080)}}}
	container := corev1.Container{
		Name: "main", Image: "example.com/" + w.name() + ":1", LivenessProbe: probe, ReadinessProbe: probe,
		Ports:        []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
		Resources:    corev1.ResourceRequirements{Requests: amounts(cpu, "512Mi"), Limits: amounts("16", "2Gi")},
		VolumeMounts: []corev1.VolumeMount{{Name: "config", MountPath: "/etc/app"}, {Name: "token", MountPath: "/var/run/secrets/token", ReadOnly: true}},
	}
	for i := range 12 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("APP_SETTING_", i), Value: fmt.Sprint("value-of-", w.name(), "-", i)})
	}
	if w.unlike {
		container.Resources.Requests = amounts(cpu, fmt.Sprint(500_000+w.number, "Ki"))
	}
	return container
}

func (w *workload) template() corev1.PodTemplateSpec {
	spec := corev1.PodSpec{
		Containers: []corev1.Container{w.container()},
		Volumes: []corev1.Volume{
			{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: w.name()}}}},
			{Name: "token", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
				{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token"}},
			}}}},
		},
		Affinity: &corev1.Affinity{},
	}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
			Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
		})
	}
	w.addRules(&spec)
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: w.labels()}, Spec: spec}
}

func (w *workload) labels() map[string]string {
	return map[string]string{"app": w.name(), "team": w.namespace(), appsv1.DefaultDeploymentUniqueLabelKey: revision}
}

func (w *workload) podName(serial int) string {
	return fmt.Sprintf("%s-%s-%05d", w.name(), revision, serial)
}

func (w *workload) addRules(spec *corev1.PodSpec) {
	if w.spread {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: w.selector(),
		}}
	}
	if w.avoids {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{LabelSelector: w.selector(), TopologyKey: corev1.LabelHostname},
		}}
	}
	if w.unlike {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: "example.com/" + w.name(), Operator: corev1.TolerationOpExists})
	}
	switch w.flaw {
	case misplaced:
		spec.NodeSelector = map[string]string{poolLabel: "general"}
	case stranded:
		spec.NodeSelector = map[string]string{poolLabel: "retired"}
	case unpreferred:
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
			Weight: 50, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: poolLabel, Operator: corev1.NodeSelectorOpIn, Values: []string{"general"}},
			}},
		}}}
	case lonely: // a heavy workload has no replica in the batch pool
		spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{LabelSelector: (&workload{number: w.number - w.number%heavyEvery + heavyNumber}).selector(), TopologyKey: poolLabel},
		}}
	default:
	}
}

func (w *workload) deployment() *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: meta(w.namespace(), w.name()),
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(len(w.nodes))), Selector: w.selector(), Template: w.template()}, //nolint:gosec // at most 5,000
	}
}

func (w *workload) replicaSet(hash string) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{
		ObjectMeta: meta(w.namespace(), w.name()+"-"+hash),
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32), Selector: w.selector(), Template: w.template()},
	}
	set.UID = types.UID(set.Name)
	maps.Copy(set.Spec.Selector.MatchLabels, map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash})
	set.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
	if hash == revision {
		set.Spec.Replicas = w.deployment().Spec.Replicas
	}
	return set
}

// pending makes a replica as its ReplicaSet would.
func (w *workload) pending(serial int) *corev1.Pod {
	template, owner := w.template(), w.name()+"-"+revision
	pod := &corev1.Pod{
		ObjectMeta: meta(w.namespace(), w.podName(serial)), Spec: template.Spec,
		Status: corev1.PodStatus{Phase: corev1.PodPending, QOSClass: corev1.PodQOSBurstable},
	}
	pod.Labels, pod.CreationTimestamp = template.Labels, metav1.Now()
	token := fmt.Sprint("kube-api-access-", serial) // admission names it afresh in every pod
	pod.Spec.Volumes[1].Name, pod.Spec.Containers[0].VolumeMounts[1].Name = token, token
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: owner, UID: types.UID(owner), Controller: new(true)}}
	return pod
}

// start makes a pod Running and Ready on a node.
func start(pod *corev1.Pod, node int) {
	since, container := pod.CreationTimestamp, &pod.Spec.Containers[0]
	pod.Spec.NodeName = nodeName(node)
	pod.Status.Phase, pod.Status.StartTime, pod.Status.PodIP, pod.Status.HostIP = corev1.PodRunning, &since, "10.1.2.3", "10.0.0.1"
	for _, kind := range []corev1.PodConditionType{
		corev1.PodReady, corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.ContainersReady, corev1.PodScheduled,
	} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: since})
	}
	digest := strings.Repeat("0123456789abcdef", 4)
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: container.Name, Image: container.Image, ImageID: container.Image + "@sha256:" + digest, ContainerID: "containerd://" + digest,
		Ready: true, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: since}},
	}}
}

// original makes a replica as it is at the start.
func (w *workload) original(replica int) *corev1.Pod {
	pod := w.pending(replica)
	pod.UID, pod.CreationTimestamp = types.UID(fmt.Sprintf("%018d%018d", w.number, replica)), anHourAgo
	if replica == 0 && w.flaw == aged {
		pod.CreationTimestamp = metav1.NewTime(anHourAgo.AddDate(0, 0, -30))
	}
	start(pod, w.nodes[replica])
	if replica == 0 && w.flaw == crashing {
		pod.Status.ContainerStatuses[0].RestartCount = 150
	}
	if replica == 0 && w.flaw == failed {
		pod.Status.Phase, pod.Status.Conditions[0].Status = corev1.PodFailed, corev1.ConditionFalse
	}
	return pod
}
