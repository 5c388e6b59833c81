// This file mirrors no kube-scheduler plugin. It finds landings that the scheduler would allow and that would harm the pod.

package placement

import (
	"slices"
	"strings"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// LeavesDataBehind returns what the scheduler would get wrong about the pod on any other
// node: it would place the pod, but the pod's data would not follow.
func (p *Predictor) LeavesDataBehind(pod *cluster.Pod, nodeFiles ...string) *move.Hold {
	c := p.cycle.cluster
	if data := pod.Volumes.LocalData(nodeFiles); data != nil && !pod.Rules.Confined() {
		return move.Holdf(move.VolumeBound, 0, "hostPath volume %s would stay behind on %s", data.Path, pod.Node).
			Fixf("give the pod template a node selector or affinity for the nodes that have the directory")
	}
	for _, name := range pod.Volumes.Claims {
		claim := c.Claim(pod.Namespace, name)
		if claim == nil {
			continue
		}
		m := mountOf(c, claim)
		if m.volume != nil && m.volume.HostPath != "" && !m.volume.Confined() {
			return move.Holdf(move.VolumeBound, move.OnScheduling, "%s is the hostPath %s, which would stay behind on %s",
				&m, m.volume.HostPath, pod.Node).Fixf("give the PersistentVolume a nodeAffinity for the nodes that have the directory")
		}
		if other := otherUser(c, pod, name); other != nil && claim.SingleNode() {
			return move.Holdf(move.VolumeBound, move.OnPods|move.OnScheduling, "claim %s is ReadWriteOnce, and pod %s keeps it on %s",
				name, other.Name, other.Node)
		}
	}
	return nil
}

// OnlyReaches reports whether a claim's volume can be reached from no node but this one.
func (p *Predictor) OnlyReaches(own *cluster.NodeState, namespace, name string) bool {
	c := p.cycle.cluster
	claim := c.Claim(namespace, name)
	if claim == nil {
		return false
	}
	volume := mountOf(c, claim).volume
	return volume != nil && volume.Confined() && !slices.ContainsFunc(c.Nodes(), func(node *cluster.NodeState) bool { return node != own && volume.Reaches(node.Node) })
}

// otherUser returns the first by name of the other live pods that mount a claim, or nil.
func otherUser(c *cluster.Cluster, pod *cluster.Pod, claim string) (first *cluster.Pod) {
	for _, group := range c.UsingClaim(pod.Namespace, claim) {
		for _, resident := range group.Residents {
			if other := resident.Pod; other.Name != pod.Name && other.Live() && (first == nil || other.Name < first.Name) {
				first = other
			}
		}
	}
	return first
}

// AnyUnsafe is Unsafe for the first of a prediction's winners that is so. It
// passes over the pod's own node, which may be nil.
func (p *Predictor) AnyUnsafe(t *cluster.PodClass, prediction *Prediction, own *cluster.NodeState) *move.Hold {
	c := p.cycle.cluster
	summaries, doubtful := c.NodeSummaries(), len(driversOf(c, t)) > 0
	for id := range prediction.Landings.Indexes() {
		doubtful = doubtful || !summaries[id].Dependable
	}
	if !doubtful {
		return nil
	}
	for _, node := range prediction.Winners {
		if hold := p.Unsafe(t, node); hold != nil && node != own {
			return hold
		}
	}
	return nil
}

// Unsafe returns what the scheduler would get wrong about this node: it would
// place such a pod there, but the pod would not run as it does now.
func (p *Predictor) Unsafe(t *cluster.PodClass, node *cluster.NodeState) *move.Hold {
	switch {
	case !node.Ready:
		return move.Holdf(move.UnsafeNode, move.OnRoom, "it could land on %s, which is not Ready", node.Name)
	case node.Silent:
		return move.Holdf(move.UnsafeNode, move.OnRoom, "it could land on %s, whose Lease has expired", node.Name)
	case len(node.Problems) > 0:
		return move.Holdf(move.UnsafeNode, move.OnRoom, "it could land on %s, which reports %s", node.Name, strings.Join(node.Problems, " and "))
	case node.Virtual:
		return move.Holdf(move.UnsafeNode, move.OnRoom, "it could land on %s, which is a virtual node", node.Name)
	}
	c := p.cycle.cluster
	for _, driver := range driversOf(c, t) {
		if !c.Readable(cluster.KindCSINode) {
			return unreadable(cluster.KindCSINode, "a volume of driver "+driver)
		}
		if !runsDriver(c, node, driver) {
			return move.Holdf(move.UnsafeNode, move.OnRoom, "it could land on %s, which lacks the CSI driver %s", node.Name, driver)
		}
	}
	return nil
}

func runsDriver(c *cluster.Cluster, node *cluster.NodeState, driver string) bool {
	drivers := csiNode(c, node.Name)
	if drivers == nil {
		return false
	}
	_, runs := drivers.Limits[driver]
	return runs
}

// driversOf returns the CSI drivers that a node needs for the pod's volumes.
func driversOf(c *cluster.Cluster, t *cluster.PodClass) []string {
	drivers := slices.Clip(t.Volumes.Drivers)
	add := func(claim *cluster.Claim) {
		// A class's provisioner need not be a CSI driver at all.
		if m := mountOf(c, claim); m.driver() != "" && (m.volume != nil || csiDriver(c, m.driver()) != nil) {
			drivers = append(drivers, m.driver())
		}
	}
	for _, name := range t.Volumes.Claims {
		if claim := c.Claim(t.Namespace, name); claim != nil {
			add(claim)
		}
	}
	for i := range t.Volumes.Ephemeral {
		add(futureClaim(c, t.Namespace, &t.Volumes.Ephemeral[i]))
	}
	return drivers
}
