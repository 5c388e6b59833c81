package conformance

import (
	"fmt"
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	gpu          = "example.com/gpu"
	runtimeClass = "sandbox"
)

var (
	namespaces = []string{"red", "red", "red", "blue"}
	zones      = []string{"a", "b", "c"}
	apps       = []string{"web", "api", "db", "cache", "queue", "batch"}
	images     = []string{"base:latest", "small:1", "medium:1", "large:1"}
	imageSizes = []int64{300 << 20, 20 << 20, 700 << 20, 2500 << 20}
	overhead   = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("150m"), corev1.ResourceMemory: resource.MustParse("120Mi")}
)

// A workload is a template, and how its pods get their volumes.
type workload struct {
	pod     *corev1.Pod
	storage storageKind
	// claimed names the claims made so far.
	claimed map[string]bool
}

func (s *scene) build(setting setting) {
	core := s.plane.Client.CoreV1()
	for _, name := range []string{"red", "blue"} {
		create(s, core.Namespaces(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": name}}})
	}
	_, err := s.plane.Client.NodeV1().RuntimeClasses().Create(s.t.Context(), &nodev1.RuntimeClass{
		ObjectMeta: metav1.ObjectMeta{Name: runtimeClass}, Handler: runtimeClass, Overhead: &nodev1.Overhead{PodFixed: overhead},
	}, metav1.CreateOptions{})
	must(s.t, err)

	for i := range s.between(setting.fewest, setting.most) {
		s.nodes = append(s.nodes, create(s, core.Nodes(), s.node(s.name("node", i))).Name)
	}
	s.buildStorage()
	for i := range 20 {
		s.workloads = append(s.workloads, s.workload(i))
	}
	for i := range min(len(s.nodes)*3/2, 100) {
		s.resident(s.podOf(pick(s.dice, s.workloads...), s.name("resident", i)))
	}
	for i := range podsPerCluster {
		s.next = append(s.next, s.podOf(pick(s.dice, s.workloads...), s.name("pod", i)))
	}
}

func (s *scene) node(name string) *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Spec:       corev1.NodeSpec{Unschedulable: s.percent(6)},
		Status: corev1.NodeStatus{Capacity: corev1.ResourceList{
			corev1.ResourceCPU: s.quantity("2", "4", "4", "8", "16"), corev1.ResourceMemory: s.quantity("4Gi", "8Gi", "8Gi", "32Gi"),
			corev1.ResourcePods: s.quantity("4", "110", "110", "110"), corev1.ResourceEphemeralStorage: s.quantity("10Gi", "100Gi"),
		}},
	}
	label := func(chance int, key, value string) {
		if s.percent(chance) {
			node.Labels[key] = value
		}
	}
	label(92, corev1.LabelTopologyZone, pick(s.dice, zones...))
	label(90, "rack", strconv.Itoa(s.IntN(6)))
	label(80, "disk", pick(s.dice, "ssd", "hdd"))
	if s.percent(30) {
		node.Status.Capacity[gpu], node.Status.Capacity["hugepages-2Mi"] = s.quantity("1", "4"), s.quantity("0", "512Mi")
	}
	for _, taint := range taints {
		if s.percent(8) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	for i, image := range images {
		if s.percent(35) {
			node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{image}, SizeBytes: imageSizes[i]})
		}
	}
	return node
}

var taints = []corev1.Taint{
	{Key: "dedicated", Value: "db", Effect: corev1.TaintEffectNoSchedule},
	{Key: "broken", Effect: corev1.TaintEffectNoExecute},
	{Key: "spot", Value: "true", Effect: corev1.TaintEffectPreferNoSchedule},
	{Key: "old", Effect: corev1.TaintEffectPreferNoSchedule},
}

// workload makes a template with its owner, and perhaps a Service.
func (s *scene) workload(i int) *workload {
	selector := map[string]string{"app": pick(s.dice, apps...), "revision": strconv.Itoa(i)}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pick(s.dice, namespaces...), Labels: maps.Clone(selector)},
		Spec:       s.podSpec(selector["app"]),
	}
	pod.Labels["tier"] = pick(s.dice, "front", "back")

	meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: s.name("owner", i)}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "base"}}},
	}
	own := func(owner metav1.Object, kind string) {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
	}
	switch client, owned := s.plane.Client.AppsV1(), (&metav1.LabelSelector{MatchLabels: selector}); s.IntN(5) {
	case 0:
	case 1:
		own(create(s, client.StatefulSets(pod.Namespace), &appsv1.StatefulSet{
			ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: owned, Template: template},
		}), "StatefulSet")
	default:
		own(create(s, client.ReplicaSets(pod.Namespace), &appsv1.ReplicaSet{
			ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: owned, Template: template},
		}), "ReplicaSet")
	}
	if key := pick(s.dice, "app", "tier"); s.percent(20) {
		create(s, s.plane.Client.CoreV1().Services(pod.Namespace), &corev1.Service{
			ObjectMeta: meta, Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{key: pod.Labels[key]}},
		})
	}
	w := &workload{pod: pod, claimed: map[string]bool{}}
	if s.percent(35) {
		w.storage = storageKind(s.between(1, int(storageKinds)-1))
	}
	return w
}

func (s *scene) podOf(w *workload, name string) *corev1.Pod {
	pod := w.pod.DeepCopy()
	pod.Name = name
	for i, source := range s.volumesFor(w, pod) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("volume", i), VolumeSource: source})
	}
	return pod
}

// resident puts a pod on any node, whatever its rules say, in any state.
func (s *scene) resident(pod *corev1.Pod) {
	pods := s.plane.Client.CoreV1().Pods(pod.Namespace)
	pod.Spec.NodeName = pick(s.dice, s.nodes...)
	pod = create(s, pods, pod)
	switch roll := s.IntN(100); {
	case roll < 20:
		// With no kubelet, it terminates for ever.
		must(s.t, pods.Delete(s.t.Context(), pod.Name, metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](3600)}))
		terminating, err := pods.Get(s.t.Context(), pod.Name, metav1.GetOptions{})
		must(s.t, err)
		s.untold = append(s.untold, terminating)
	case roll < 28:
		pod.Status.Phase = pick(s.dice, corev1.PodSucceeded, corev1.PodFailed)
		updateStatus(s, pods, pod)
	case roll < 36 && s.minor >= resizesSince:
		held := corev1.ResourceList{corev1.ResourceCPU: s.quantity("1200m"), corev1.ResourceMemory: s.quantity("1500Mi")}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: pod.Spec.Containers[0].Name, Resources: &corev1.ResourceRequirements{Requests: held}, AllocatedResources: held,
		}}
		updateStatus(s, pods, pod)
	}
}

// resizesSince is the first release whose kubelets report a resize by default.
const resizesSince = 33
