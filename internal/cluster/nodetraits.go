package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Traits are read from a node when it changes, so that a pass over all nodes
// looks nothing up in a map, and follows no pointer to the Node.
type Traits struct {
	// Size is the allocatable CPU and memory.
	Size Amount
	// Arch is the CPU architecture, or "" if the node isn't labelled with one.
	Arch string
	// Autoscaled says that an autoscaler packs pods so as to remove the node.
	Autoscaled bool
	// Karpenter says that this autoscaler is Karpenter, which moves pods by itself.
	Karpenter bool
	// Virtual says that the node stands for a service that runs pods elsewhere.
	Virtual bool
	// BeingCleared says that the node is annotated for its pods to move.
	BeingCleared bool
	// inService says that it is Ready, booted and not being drained.
	inService bool
}

// KeptFromScaleDown reports whether an annotation tells the autoscalers not to remove the node.
func (n *Node) KeptFromScaleDown() bool {
	return n.Marks.Is(MarkDoNotDisrupt, "true") || n.Marks.Is(MarkScaleDownDisabled, "true")
}

func traitsOf(n *Node) Traits {
	if n == nil {
		return Traits{}
	}
	tainted := func(key string) bool {
		return slices.ContainsFunc(n.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
	}
	exempt, karpenter := n.KeptFromScaleDown(), n.Labels["karpenter.sh/nodepool"] != "" || n.Labels["karpenter.sh/provisioner-name"] != ""
	return Traits{
		Size: Amount{n.Allocatable.MilliCPU, n.Allocatable.Memory}, Arch: n.Labels[corev1.LabelArchStable], BeingCleared: n.Marks.Is(MarkMove, "true"),
		inService:  n.Ready && !n.Draining() && !n.Booting(),
		Autoscaled: !exempt && (karpenter || tainted("DeletionCandidateOfClusterAutoscaler")), Karpenter: karpenter,
		Virtual: n.Labels["type"] == "virtual-kubelet" || n.Labels["eks.amazonaws.com/compute-type"] == "fargate" ||
			n.Labels["liqo.io/type"] == "virtual-node" || tainted("virtual-kubelet.io/provider"),
	}
}
