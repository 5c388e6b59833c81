// This file mirrors kube-scheduler's VolumeRestrictions plugin.

package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// volumeConflictFilter keeps the pod from a volume that another has to itself.
type volumeConflictFilter struct {
	*cycle
	disks []corev1.VolumeSource
	// taken is why no node will do, or "".
	taken string
}

func (*volumeConflictFilter) plugin() plugin { return volumeRestrictions }

func (f *volumeConflictFilter) prepare(c *cycle) bool {
	f.cycle = c
	f.disks, f.taken = c.pod.Volumes.Disks, ""
	for i := range c.mounts {
		if claim := c.mounts[i].claim; claim.Has(corev1.ReadWriteOncePod) && len(c.cluster.UsingClaim(claim.Namespace, claim.Name)) > 0 {
			f.taken = "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod (claim " +
				claim.Name + ")"
		}
	}
	return f.taken != "" || len(f.disks) > 0
}

func (f *volumeConflictFilter) admits(id nodeID) bool {
	node := f.nodes[id]
	if f.taken != "" || node.Mounts == 0 {
		return f.taken == ""
	}
	for _, pod := range node.Pods {
		for i := range pod.Volumes.Disks {
			for j := range f.disks {
				if !pod.Finished() && disksClash(&pod.Volumes.Disks[i], &f.disks[j]) {
					return false
				}
			}
		}
	}
	return true
}

func (f *volumeConflictFilter) complain(reasons []string, _ nodeID) []string {
	if f.taken != "" {
		return append(reasons, f.taken)
	}
	return append(reasons, "node(s) had no available disk")
}

func disksClash(a, b *corev1.VolumeSource) bool {
	switch {
	case a.AWSElasticBlockStore != nil && b.AWSElasticBlockStore != nil:
		return a.AWSElasticBlockStore.VolumeID == b.AWSElasticBlockStore.VolumeID
	case a.GCEPersistentDisk != nil && b.GCEPersistentDisk != nil:
		return a.GCEPersistentDisk.PDName == b.GCEPersistentDisk.PDName && (!a.GCEPersistentDisk.ReadOnly || !b.GCEPersistentDisk.ReadOnly)
	case a.ISCSI != nil && b.ISCSI != nil:
		return a.ISCSI.IQN == b.ISCSI.IQN && (!a.ISCSI.ReadOnly || !b.ISCSI.ReadOnly)
	case a.RBD != nil && b.RBD != nil:
		sameCeph := slices.ContainsFunc(a.RBD.CephMonitors, func(monitor string) bool { return slices.Contains(b.RBD.CephMonitors, monitor) })
		return sameCeph && a.RBD.RBDPool == b.RBD.RBDPool && a.RBD.RBDImage == b.RBD.RBDImage && (!a.RBD.ReadOnly || !b.RBD.ReadOnly)
	default:
		return false
	}
}
