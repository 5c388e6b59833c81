package bed

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// workloadLabel holds the name of a pod's workload.
	workloadLabel = "app"
	// Image is what every workload runs.
	Image = "example/app:1"
	// AppPort is where a pod on a real node serves HTTP.
	AppPort = 8080
)

// A Workload describes pods and their owner, for Deploy. Its pods have the label app=NAME, and request 100m and 200Mi.
// Other methods know it by its name, or as "namespace/name" outside the scenario's namespace.
type Workload struct {
	name, namespace string
	replicas        int32
	minReadySeconds int32
	template        corev1.PodTemplateSpec
	nodes           []string
	unready         bool
	owner           func(metav1.ObjectMeta) runtime.Object
	// awaitOwner waits for the owner's status, so that the scenario doesn't begin in what looks like a rollout.
	awaitOwner func(c *Cluster, namespace string) bool
}

func newWorkload(name string, replicas int) *Workload {
	w := &Workload{name: name, replicas: int32(replicas), template: corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{workloadLabel: name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: Image}}},
	}}
	return w.Requests("100m", "200Mi")
}

// Deployment describes a Deployment.
func Deployment(name string, replicas int) *Workload {
	w := newWorkload(name, replicas)
	w.owner = func(meta metav1.ObjectMeta) runtime.Object {
		return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Replicas: &w.replicas, Selector: Selector(name), Template: w.template, MinReadySeconds: w.minReadySeconds,
		}}
	}
	w.awaitOwner = func(c *Cluster, namespace string) bool {
		d, err := c.Client.AppsV1().Deployments(namespace).Get(c.t.Context(), name, metav1.GetOptions{})
		return err == nil && d.Status.AvailableReplicas == w.replicas
	}
	return w
}

// StatefulSet describes a StatefulSet.
func StatefulSet(name string, replicas int) *Workload {
	w := newWorkload(name, replicas)
	w.owner = func(meta metav1.ObjectMeta) runtime.Object {
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Replicas: &w.replicas, Selector: Selector(name), Template: w.template, ServiceName: name, MinReadySeconds: w.minReadySeconds,
		}}
	}
	return w
}

// DaemonSet describes a DaemonSet. Deploy waits until it has the given number of Ready pods.
func DaemonSet(name string, ready int) *Workload {
	w := newWorkload(name, ready)
	w.owner = func(meta metav1.ObjectMeta) runtime.Object {
		return &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: Selector(name), Template: w.template}}
	}
	return w
}

// Job describes a Job whose pods never finish.
func Job(name string, parallelism int) *Workload {
	w := newWorkload(name, parallelism)
	w.template.Spec.RestartPolicy = corev1.RestartPolicyNever
	w.owner = func(meta metav1.ObjectMeta) runtime.Object {
		return &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: &w.replicas, Template: w.template}}
	}
	return w
}

// Pod describes a pod with no owner.
func Pod(name string) *Workload {
	w := newWorkload(name, 1)
	w.owner = func(meta metav1.ObjectMeta) runtime.Object {
		meta.Labels, meta.Annotations = w.template.Labels, w.template.Annotations
		return &corev1.Pod{ObjectMeta: meta, Spec: w.template.Spec}
	}
	return w
}

// Singles describes n Deployments of one replica, named prefix1 to prefixN, each shaped by shape.
func Singles(prefix string, n int, shape func(*Workload) *Workload) []*Workload {
	workloads := make([]*Workload, n)
	for i, name := range Names(prefix, n) {
		workloads[i] = shape(Deployment(name, 1))
	}
	return workloads
}

// Selector selects a workload's pods.
func Selector(workload string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{workloadLabel: workload}}
}

// On deals its first pods out to these nodes in turn, past the scheduler. Their replacements are scheduled as usual.
func (w *Workload) On(nodes ...string) *Workload {
	w.nodes = nodes
	return w
}

// In puts it in another namespace.
func (w *Workload) In(namespace string) *Workload {
	w.namespace = namespace
	return w
}

// Unready tells Deploy to wait only until its pods exist.
func (w *Workload) Unready() *Workload {
	w.unready = true
	return w
}

// With edits its pod template.
func (w *Workload) With(edit func(*corev1.PodTemplateSpec)) *Workload {
	edit(&w.template)
	return w
}

// Requests sets what a pod requests. An empty quantity requests nothing.
func (w *Workload) Requests(cpu, memory string) *Workload {
	requests := corev1.ResourceList{}
	for name, quantity := range map[corev1.ResourceName]string{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory} {
		if quantity != "" {
			requests[name] = resource.MustParse(quantity)
		}
	}
	w.template.Spec.Containers[0].Resources.Requests = requests
	return w
}

// Limit sets a pod's limit for a resource, which is how extended resources are asked for.
func (w *Workload) Limit(name corev1.ResourceName, quantity string) *Workload {
	w.template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{name: resource.MustParse(quantity)}
	return w
}

// Label gives its pods the label "key=value".
func (w *Workload) Label(label string) *Workload {
	maps.Copy(w.template.Labels, pair(label))
	return w
}

// Annotate gives its pods the annotation "key=value".
func (w *Workload) Annotate(annotation string) *Workload {
	key, value, _ := strings.Cut(annotation, "=")
	metav1.SetMetaDataAnnotation(&w.template.ObjectMeta, key, value)
	return w
}

// MinReady sets the minReadySeconds of a Deployment or a StatefulSet. Deploy waits that out for a Deployment.
func (w *Workload) MinReady(d time.Duration) *Workload {
	w.minReadySeconds = int32(d.Seconds())
	return w
}

// Probe gives its pods a readiness probe that declares this initial delay. A simulated pod is as slow as its fate says.
func (w *Workload) Probe(initialDelay time.Duration) *Workload {
	w.template.Spec.Containers[0].ReadinessProbe = &corev1.Probe{
		ProbeHandler:        corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(AppPort)}},
		InitialDelaySeconds: int32(initialDelay.Seconds()),
		PeriodSeconds:       1,
	}
	return w
}

// Grace sets its pods' termination grace period.
func (w *Workload) Grace(d time.Duration) *Workload {
	w.template.Spec.TerminationGracePeriodSeconds = new(int64(d.Seconds()))
	return w
}

// HostPort makes its pods use a port of their node.
func (w *Workload) HostPort(port int32) *Workload {
	w.template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: port, HostPort: port}}
	return w
}

// Claims gives its pods a claim that Volume has made.
func (w *Workload) Claims(claim string) *Workload {
	return w.Mounts(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}})
}

// Mounts gives its pods a volume.
func (w *Workload) Mounts(source corev1.VolumeSource) *Workload {
	volumes := &w.template.Spec.Volumes
	*volumes = append(*volumes, corev1.Volume{Name: fmt.Sprint("data", len(*volumes)), VolumeSource: source})
	return w
}

func pair(keyValue string) map[string]string {
	key, value, _ := strings.Cut(keyValue, "=")
	return map[string]string{key: value}
}

// Deploy creates workloads and waits until their pods are Ready.
func (c *Cluster) Deploy(workloads ...*Workload) {
	c.t.Helper()
	for _, w := range workloads {
		w.namespace = cmp.Or(w.namespace, c.Namespace)
		if len(w.nodes) > 0 {
			defer c.Redirect(workloadName(c.Namespace, w.namespace, w.name), w.nodes...)()
		}
		c.Create(w.owner(metav1.ObjectMeta{Namespace: w.namespace, Name: w.name}))
	}
	for _, w := range workloads {
		name := workloadName(c.Namespace, w.namespace, w.name)
		c.Await("the pods of "+name, func() bool {
			if w.unready {
				return len(c.Pods(name)) >= int(w.replicas)
			}
			return c.Ready(name) >= int(w.replicas) && (w.awaitOwner == nil || w.awaitOwner(c, w.namespace))
		})
	}
}

// Redirect deals a workload's new pods out to these nodes in turn, past the scheduler, until lift is called.
func (c *Cluster) Redirect(workload string, nodes ...string) (lift func()) {
	dealt := 0
	return c.Admit(func(a *Admission) {
		if a.Pod != nil && c.recorder.workloadOf(a.Pod) == workload {
			a.Bind(nodes[dealt%len(nodes)])
			dealt++
		}
	})
}

// PatchDeployment applies a strategic merge patch to a Deployment.
func (c *Cluster) PatchDeployment(name, patch string) {
	c.t.Helper()
	_, err := c.Client.AppsV1().Deployments(c.Namespace).
		Patch(c.t.Context(), name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	c.Must(err)
}

// Scale sets a Deployment's replicas.
func (c *Cluster) Scale(name string, replicas int) {
	c.t.Helper()
	c.PatchDeployment(name, fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
}

// RollOut gives a Deployment a new image.
func (c *Cluster) RollOut(name string) {
	c.t.Helper()
	c.PatchDeployment(name, `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"example/app:2"}]}}}}`)
}
