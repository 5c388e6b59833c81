package bed

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

// The topology keys that scenarios spread over.
const (
	Hostname = corev1.LabelHostname
	Zone     = corev1.LabelTopologyZone
)

// Machines are what a cluster's nodes run on: simulated kubelets, or real ones.
type Machines interface {
	Register(ctx context.Context, node *corev1.Node, powered bool) error
	PowerOn(ctx context.Context, node string) error
	PowerOff(ctx context.Context, node string) error
}

// A NodeSpec describes a node for AddNodes.
type NodeSpec struct {
	node corev1.Node
	off  bool
}

// Node describes a Ready amd64 node with 4 CPUs, 8Gi and 110 pod slots.
func Node(name string) *NodeSpec {
	n := &NodeSpec{node: corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			Hostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		}},
		Status: corev1.NodeStatus{Capacity: corev1.ResourceList{}},
	}}
	return n.Size("4", "8Gi").Offers(corev1.ResourcePods, "110")
}

// Size sets its CPU and memory.
func (n *NodeSpec) Size(cpu, memory string) *NodeSpec {
	return n.Offers(corev1.ResourceCPU, cpu).Offers(corev1.ResourceMemory, memory)
}

// Offers sets how much of a resource it has.
func (n *NodeSpec) Offers(name corev1.ResourceName, quantity string) *NodeSpec {
	n.node.Status.Capacity[name] = resource.MustParse(quantity)
	return n
}

// Label adds the label "key=value".
func (n *NodeSpec) Label(label string) *NodeSpec {
	key, value, _ := strings.Cut(label, "=")
	n.node.Labels[key] = value
	return n
}

// Zone puts it in a zone.
func (n *NodeSpec) Zone(zone string) *NodeSpec { return n.Label(Zone + "=" + zone) }

// Taint adds the taint "key[=value]:Effect".
func (n *NodeSpec) Taint(taint string) *NodeSpec {
	n.node.Spec.Taints = append(n.node.Spec.Taints, parseTaint(taint))
	return n
}

// Cordoned makes it unschedulable.
func (n *NodeSpec) Cordoned() *NodeSpec {
	n.node.Spec.Unschedulable = true
	return n
}

// Off makes it a node that has just gone down.
func (n *NodeSpec) Off() *NodeSpec {
	n.off = true
	return n
}

// Nodes adds plain nodes.
func (c *Cluster) Nodes(names ...string) {
	c.t.Helper()
	specs := make([]*NodeSpec, len(names))
	for i, name := range names {
		specs[i] = Node(name)
	}
	c.AddNodes(specs...)
}

// Names returns prefix1 to prefixN.
func Names(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i+1)
	}
	return names
}

// AddNodes registers nodes, and waits until the controller has given each the taints that suit its state.
func (c *Cluster) AddNodes(specs ...*NodeSpec) {
	c.t.Helper()
	for _, spec := range specs {
		c.Must(c.machines.Register(c.t.Context(), &spec.node, !spec.off))
	}
	for _, spec := range specs {
		c.awaitPower(spec.node.Name, !spec.off)
	}
}

// PowerOn turns nodes Ready, and waits until their taints are lifted.
func (c *Cluster) PowerOn(nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.Must(c.machines.PowerOn(c.t.Context(), node))
	}
	for _, node := range nodes {
		c.awaitPower(node, true)
	}
}

// PowerOff makes nodes and their pods unready, and waits until they are tainted.
func (c *Cluster) PowerOff(nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.Must(c.machines.PowerOff(c.t.Context(), node))
	}
	for _, node := range nodes {
		c.awaitPower(node, false)
	}
}

// Reboot restarts a node so quickly that it never leaves Ready. Its pods restart.
func (c *Cluster) Reboot(node string) {
	c.t.Helper()
	c.Must(c.Kubelets.Reboot(c.t.Context(), node))
}

func (c *Cluster) awaitPower(name string, on bool) {
	c.t.Helper()
	c.Await("the taints of node "+name+" to follow its state", func() bool {
		node, err := c.informers.Core().V1().Nodes().Lister().Get(name)
		if err != nil {
			return false
		}
		has := func(key string) bool {
			return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
		}
		return has(corev1.TaintNodeUnreachable) != on && !has(corev1.TaintNodeNotReady)
	})
}

// Taint gives a node the taint "key[=value]:Effect".
func (c *Cluster) Taint(node, taint string) {
	c.t.Helper()
	c.EditNode(node, func(n *corev1.Node) { n.Spec.Taints = append(n.Spec.Taints, parseTaint(taint)) })
}

// Untaint removes a node's taints that have the key.
func (c *Cluster) Untaint(node, key string) {
	c.t.Helper()
	c.EditNode(node, func(n *corev1.Node) {
		n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	})
}

// Cordon makes a node unschedulable.
func (c *Cluster) Cordon(node string) {
	c.t.Helper()
	c.patchNode(node, []byte(`{"spec":{"unschedulable":true}}`))
}

// Uncordon undoes Cordon.
func (c *Cluster) Uncordon(node string) {
	c.t.Helper()
	c.patchNode(node, []byte(`{"spec":{"unschedulable":null}}`))
}

// Label takes "key=value" to set a node's label and "key-" to remove it, as kubectl does.
func (c *Cluster) Label(node, change string) {
	c.t.Helper()
	c.patchNode(node, metadataPatch("labels", change))
}

// EditNode changes a node's metadata or spec.
func (c *Cluster) EditNode(name string, edit func(*corev1.Node)) {
	c.t.Helper()
	nodes := c.Client.CoreV1().Nodes()
	c.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(c.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(node)
		_, err = nodes.Update(c.t.Context(), node, metav1.UpdateOptions{})
		return err
	}))
}

func (c *Cluster) patchNode(node string, patch []byte) {
	c.t.Helper()
	_, err := c.Client.CoreV1().Nodes().Patch(c.t.Context(), node, types.MergePatchType, patch, metav1.PatchOptions{})
	c.Must(err)
}

func parseTaint(taint string) corev1.Taint {
	pair, effect, _ := strings.Cut(taint, ":")
	key, value, _ := strings.Cut(pair, "=")
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
}
