package clustertest

import (
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/internal/cluster"
)

// revision is the pod-template-hash of every Deployment's pods.
const revision = "r1"

// PodBuilder builds a Pod. Each method changes it and returns it.
type PodBuilder struct{ API *corev1.Pod }

// Pod starts a Ready pod of 100m and 200Mi, labelled app=name, that belongs to a
// Deployment of the same name.
func Pod(name string) PodBuilder {
	return PodBuilder{&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: Namespace, Name: name, UID: types.UID(name), CreationTimestamp: longAgo,
			Labels: map[string]string{}, Annotations: map[string]string{},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app:1"}}},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, StartTime: ptr.To(longAgo), QOSClass: corev1.PodQOSBurstable,
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: longAgo}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: "main"}},
		},
	}}.Of(name).Requests("100m", "200Mi")
}

// Shrunk returns the pod as the model holds it.
func (p PodBuilder) Shrunk() *cluster.Pod { return cluster.ShrinkPod(p.API.DeepCopy()) }

// Objects implements Part.
func (p PodBuilder) Objects() []cluster.Object { return Objects{p.Shrunk()} }

// Copy returns a builder for another pod like this one.
func (p PodBuilder) Copy(name string) PodBuilder {
	pod := p.API.DeepCopy()
	pod.Name, pod.UID = name, types.UID(name)
	return PodBuilder{pod}
}

// Replicas builds one copy on each of the nodes, named NAME-0 and so on, with
// the Deployment and ReplicaSet, or the StatefulSet, that own them.
func (p PodBuilder) Replicas(nodes ...string) Objects {
	objects := p.Owners(len(nodes))
	for i, node := range nodes {
		objects = append(objects, p.Copy(fmt.Sprintf("%s-%d", p.API.Name, i)).On(node).Shrunk())
	}
	return objects
}

// Singles builds count single-replica Deployments on a node, named NAME-0 and so on.
func (p PodBuilder) Singles(count int, node string) Objects {
	var objects Objects
	for i := range count {
		name := fmt.Sprintf("%s-%d", p.API.Name, i)
		single := p.Copy(name).Of(name).On(node)
		objects = append(append(objects, single.Owners(1)...), single.Shrunk())
	}
	return objects
}

// Owners builds the pod's owners, asking for that many replicas.
func (p PodBuilder) Owners(replicas int) Objects {
	pod := p.API.DeepCopy()
	owner, count := pod.OwnerReferences[0], ptr.To(int32(replicas))
	meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID}
	selector, template := App(pod.Labels["app"]), corev1.PodTemplateSpec{Spec: pod.Spec}
	template.Spec.NodeName = ""
	if owner.Kind == string(cluster.KindStatefulSet) {
		return Objects{cluster.ShrinkStatefulSet(&appsv1.StatefulSet{
			ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: count, Selector: selector, Template: template},
		})}
	}
	selector.MatchLabels[appsv1.DefaultDeploymentUniqueLabelKey] = pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	return Objects{
		cluster.ShrinkDeployment(&appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Labels["app"]}, Spec: appsv1.DeploymentSpec{Replicas: count},
		}),
		cluster.ShrinkReplicaSet(&appsv1.ReplicaSet{
			ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: count, Selector: selector, Template: template},
		}),
	}
}

// Edit applies any change that has no method of its own.
func (p PodBuilder) Edit(edit func(*corev1.Pod)) PodBuilder {
	edit(p.API)
	return p
}

// Of makes the pod a replica of the named Deployment.
func (p PodBuilder) Of(deployment string) PodBuilder {
	return p.Label("app", deployment).Revision(revision)
}

// Revision moves the pod to another ReplicaSet of its Deployment.
func (p PodBuilder) Revision(hash string) PodBuilder {
	return p.OwnedBy(cluster.KindReplicaSet, p.API.Labels["app"]+"-"+hash).Label(appsv1.DefaultDeploymentUniqueLabelKey, hash)
}

// OwnedBy gives the pod another controller.
func (p PodBuilder) OwnedBy(kind cluster.Kind, name string) PodBuilder {
	p.Bare().API.OwnerReferences = []metav1.OwnerReference{{Kind: string(kind), Name: name, UID: types.UID(name), Controller: ptr.To(true)}}
	return p
}

// Bare takes the pod's owner away.
func (p PodBuilder) Bare() PodBuilder {
	p.API.OwnerReferences = nil
	delete(p.API.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return p
}

// On binds the pod. With "" it is unscheduled.
func (p PodBuilder) On(node string) PodBuilder {
	if p.API.Spec.NodeName = node; node == "" {
		return p.Phase(corev1.PodPending)
	}
	return p
}

// In moves the pod to another namespace.
func (p PodBuilder) In(namespace string) PodBuilder {
	p.API.Namespace = namespace
	return p
}

// Label sets a label.
func (p PodBuilder) Label(key, value string) PodBuilder {
	p.API.Labels[key] = value
	return p
}

// Annotate sets an annotation.
func (p PodBuilder) Annotate(key, value string) PodBuilder {
	p.API.Annotations[key] = value
	return p
}

// Requests sets CPU and memory. With "" there is no request.
func (p PodBuilder) Requests(cpu, memory string) PodBuilder {
	p.API.Spec.Containers[0].Resources.Requests = corev1.ResourceList{}
	return p.Request(corev1.ResourceCPU, cpu).Request(corev1.ResourceMemory, memory)
}

// Request adds one request.
func (p PodBuilder) Request(name corev1.ResourceName, amount string) PodBuilder {
	if amount != "" {
		p.API.Spec.Containers[0].Resources.Requests[name] = resource.MustParse(amount)
	}
	return p
}

// Priority sets the priority.
func (p PodBuilder) Priority(priority int32) PodBuilder {
	p.API.Spec.Priority = &priority
	return p
}

// Selects adds to the node selector.
func (p PodBuilder) Selects(key, value string) PodBuilder {
	selector := map[string]string{key: value}
	maps.Copy(selector, p.API.Spec.NodeSelector)
	p.API.Spec.NodeSelector = selector
	return p
}

// Prefers adds a preferred node affinity.
func (p PodBuilder) Prefers(key, value string, weight int32) PodBuilder {
	affinity := ensure(&ensure(&p.API.Spec.Affinity).NodeAffinity)
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
		corev1.PreferredSchedulingTerm{Weight: weight, Preference: corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
		}})
	return p
}

// Tolerates tolerates every taint with that key.
func (p PodBuilder) Tolerates(key string) PodBuilder {
	p.API.Spec.Tolerations = append(p.API.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	return p
}

// Needs adds a required affinity to the pods labelled app.
func (p PodBuilder) Needs(app, topologyKey string) PodBuilder {
	terms := &ensure(&ensure(&p.API.Spec.Affinity).PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, corev1.PodAffinityTerm{LabelSelector: App(app), TopologyKey: topologyKey})
	return p
}

// Avoids adds a required anti-affinity to the pods labelled app.
func (p PodBuilder) Avoids(app, topologyKey string) PodBuilder {
	terms := &ensure(&ensure(&p.API.Spec.Affinity).PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, corev1.PodAffinityTerm{LabelSelector: App(app), TopologyKey: topologyKey})
	return p
}

// Spreads adds a spread constraint with a skew of 1 over the pod's own app.
func (p PodBuilder) Spreads(topologyKey string, when corev1.UnsatisfiableConstraintAction) PodBuilder {
	p.API.Spec.TopologySpreadConstraints = append(p.API.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
		MaxSkew: 1, TopologyKey: topologyKey, WhenUnsatisfiable: when, LabelSelector: App(p.API.Labels["app"]),
	})
	return p
}

// HostPort takes a TCP port on the node.
func (p PodBuilder) HostPort(port int32) PodBuilder {
	p.API.Spec.Containers[0].Ports = append(p.API.Spec.Containers[0].Ports, corev1.ContainerPort{HostPort: port})
	return p
}

// Volume adds a volume.
func (p PodBuilder) Volume(source corev1.VolumeSource) PodBuilder {
	p.API.Spec.Volumes = append(p.API.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("v", len(p.API.Spec.Volumes)), VolumeSource: source})
	return p
}

// Claim mounts a PersistentVolumeClaim.
func (p PodBuilder) Claim(name string) PodBuilder {
	return p.Volume(corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}})
}

// Created sets when the pod was made and started.
func (p PodBuilder) Created(t time.Time) PodBuilder {
	p.API.CreationTimestamp, p.API.Status.StartTime = metav1.NewTime(t), ptr.To(metav1.NewTime(t))
	return p
}

// Unready clears the Ready condition.
func (p PodBuilder) Unready() PodBuilder {
	p.API.Status.Conditions[0].Status = corev1.ConditionFalse
	return p
}

// Phase sets the phase of a pod that is not Ready.
func (p PodBuilder) Phase(phase corev1.PodPhase) PodBuilder {
	p.API.Status.Phase = phase
	return p.Unready()
}

// Restarts sets the restart count.
func (p PodBuilder) Restarts(count int32) PodBuilder {
	p.API.Status.ContainerStatuses[0].RestartCount = count
	return p
}

// Waiting makes the container wait, as for CrashLoopBackOff.
func (p PodBuilder) Waiting(reason string) PodBuilder {
	p.API.Status.ContainerStatuses[0].State.Waiting = &corev1.ContainerStateWaiting{Reason: reason}
	return p.Unready()
}

// Terminating marks the pod as being deleted.
func (p PodBuilder) Terminating() PodBuilder {
	p.API.DeletionTimestamp = ptr.To(metav1.NewTime(Now))
	return p
}

func ensure[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}

// Image sets what the pod runs.
func (p PodBuilder) Image(image string) PodBuilder {
	return p.Edit(func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = image })
}

// PrefersApart gives the pod a preferred anti-affinity to its own app.
func (p PodBuilder) PrefersApart(topologyKey string) PodBuilder {
	apart := ensure(&ensure(&p.API.Spec.Affinity).PodAntiAffinity)
	apart.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.WeightedPodAffinityTerm{{
		Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{LabelSelector: App(p.API.Labels["app"]), TopologyKey: topologyKey},
	}}
	return p
}

// Unschedulable makes it a pod that the scheduler has found no node for.
func (p PodBuilder) Unschedulable() PodBuilder {
	p.On("")
	p.API.Status.Conditions = append(p.API.Status.Conditions[:1:1], corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "no node fits", LastTransitionTime: p.API.CreationTimestamp,
	})
	return p
}
