package clustertest

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
)

// NodeBuilder builds a Node. Each method changes it and returns it.
type NodeBuilder struct{ API *corev1.Node }

// Node starts a Ready amd64 node with 4 CPUs, 8Gi and 110 pod slots.
func Node(name string) NodeBuilder {
	return NodeBuilder{&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, CreationTimestamp: longAgo, Annotations: map[string]string{},
			Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelArchStable: "amd64"},
		},
		Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: longAgo}},
		},
	}}.Size("4", "8Gi").Has(corev1.ResourcePods, "110")
}

// Nodes builds plain nodes.
func Nodes(names ...string) Objects {
	var nodes Objects
	for _, name := range names {
		nodes = append(nodes, Node(name).Shrunk())
	}
	return nodes
}

// Shrunk returns the node as the model holds it.
func (n NodeBuilder) Shrunk() *cluster.Node { return cluster.ShrinkNode(n.API.DeepCopy()) }

// Objects implements Part.
func (n NodeBuilder) Objects() []cluster.Object { return Objects{n.Shrunk()} }

// Size sets allocatable CPU and memory.
func (n NodeBuilder) Size(cpu, memory string) NodeBuilder {
	return n.Has(corev1.ResourceCPU, cpu).Has(corev1.ResourceMemory, memory)
}

// Has sets one allocatable resource.
func (n NodeBuilder) Has(name corev1.ResourceName, amount string) NodeBuilder {
	n.API.Status.Allocatable[name] = resource.MustParse(amount)
	return n
}

// Label sets a label.
func (n NodeBuilder) Label(key, value string) NodeBuilder {
	n.API.Labels[key] = value
	return n
}

// Zone sets the zone label.
func (n NodeBuilder) Zone(zone string) NodeBuilder { return n.Label(corev1.LabelTopologyZone, zone) }

// Annotate sets an annotation.
func (n NodeBuilder) Annotate(key, value string) NodeBuilder {
	n.API.Annotations[key] = value
	return n
}

// Taint adds a taint, written as kubectl takes it: key=value:Effect.
func (n NodeBuilder) Taint(taint string) NodeBuilder {
	pair, effect, _ := strings.Cut(taint, ":")
	key, value, _ := strings.Cut(pair, "=")
	n.API.Spec.Taints = append(n.API.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	return n
}

// Cordoned cordons the node, with the taint that Kubernetes adds.
func (n NodeBuilder) Cordoned() NodeBuilder {
	n.API.Spec.Unschedulable = true
	n.API.Spec.Taints = append(n.API.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(metav1.NewTime(Now))})
	return n
}

// DownSince makes the node NotReady, with the taint that Kubernetes adds.
func (n NodeBuilder) DownSince(t time.Time) NodeBuilder {
	n.API.Status.Conditions[0].Status, n.API.Status.Conditions[0].LastTransitionTime = corev1.ConditionFalse, metav1.NewTime(t)
	return n.Taint(corev1.TaintNodeNotReady + ":NoSchedule")
}

// Condition adds a condition beside Ready.
func (n NodeBuilder) Condition(kind corev1.NodeConditionType, status corev1.ConditionStatus) NodeBuilder {
	n.API.Status.Conditions = append(n.API.Status.Conditions, corev1.NodeCondition{Type: kind, Status: status})
	return n
}

// Declares sets the features that its kubelet declares.
func (n NodeBuilder) Declares(features ...string) NodeBuilder {
	n.API.Status.DeclaredFeatures = features
	return n
}

// Caches lists images of a gigabyte each.
func (n NodeBuilder) Caches(images ...string) NodeBuilder {
	for _, image := range images {
		n.API.Status.Images = append(n.API.Status.Images, corev1.ContainerImage{Names: []string{image}, SizeBytes: 1 << 30})
	}
	return n
}
