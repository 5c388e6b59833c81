// This file mirrors how kube-scheduler's VolumeBinding plugin looks up a pod's claims, for all the volume filters.

package placement

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// mount is one of a pod's claims with the volume that it is bound to, or else the
// class that will provide one.
type mount struct {
	claim  *cluster.Claim
	volume *cluster.PersistentVolume
	class  *cluster.StorageClass
}

// driver returns the name of what attaches the volume, or "".
func (m *mount) driver() string {
	switch {
	case m.volume != nil:
		return m.volume.Driver
	case m.class != nil:
		return m.class.Driver
	default:
		return ""
	}
}

func (m *mount) String() string {
	if m.volume != nil {
		return "volume " + m.volume.Name + " of claim " + m.claim.Name
	}
	return "claim " + m.claim.Name
}

func mountOf(c *cluster.Cluster, claim *cluster.Claim) mount {
	if claim.Bound {
		return mount{claim: claim, volume: c.PersistentVolume(claim.Volume)}
	}
	return mount{claim: claim, class: storageClass(c, claim.StorageClass)}
}

func storageClass(c *cluster.Cluster, name string) *cluster.StorageClass {
	return cluster.Get[*cluster.StorageClass](c, cluster.Key{Kind: cluster.KindStorageClass, Name: name})
}

// futureClaim returns the claim that a new pod's ephemeral volume would get.
func futureClaim(c *cluster.Cluster, namespace string, volume *cluster.EphemeralVolume) *cluster.Claim {
	claim := cluster.ShrinkClaim(&corev1.PersistentVolumeClaim{
		// No real name holds a space, so nothing is bound or promised to this one.
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "for " + volume.Name}, Spec: *volume.Claim,
	})
	if volume.Claim.StorageClassName != nil {
		return claim
	}
	var newest *cluster.StorageClass
	for class := range cluster.List[*cluster.StorageClass](c, cluster.KindStorageClass, "") {
		if class.Default && (newest == nil || cmp.Or(class.Created.Compare(newest.Created), cmp.Compare(newest.Name, class.Name)) > 0) {
			newest, claim.StorageClass = class, class.Name
		}
	}
	return claim
}

// resolveMounts fills c.mounts, unless a volume rules out every node or can't be seen.
func (c *cycle) resolveMounts() *move.Hold {
	c.mounts = c.mounts[:0]
	for _, name := range c.pod.Volumes.Claims {
		claim := c.cluster.Claim(c.pod.Namespace, name)
		switch {
		case !c.cluster.Readable(cluster.KindClaim):
			return unreadable(cluster.KindClaim, "claim "+name)
		case claim == nil:
			return c.noNode("persistentvolumeclaim %q not found", name)
		case claim.Lost:
			return c.noNode("persistentvolumeclaim %q bound to non-existent persistentvolume %q", name, claim.Volume)
		case claim.Deleting:
			return c.noNode("persistentvolumeclaim %q is being deleted", name)
		}
		c.mounts = append(c.mounts, mountOf(c.cluster, claim))
	}
	for i := range c.pod.Volumes.Ephemeral {
		volume := &c.pod.Volumes.Ephemeral[i]
		m := mountOf(c.cluster, futureClaim(c.cluster, c.pod.Namespace, volume))
		if m.class != nil && !m.class.Waits {
			return move.Holdf(move.Unpredictable, move.OnRoom,
				"ephemeral volume %s would be made before the pod has a node, and reseat can't tell where", volume.Name).
				Fixf("give it a StorageClass with volumeBindingMode: WaitForFirstConsumer")
		}
		c.mounts = append(c.mounts, m)
	}
	for i := range c.mounts {
		if hold := c.checkMount(&c.mounts[i]); hold != nil {
			return hold
		}
	}
	return nil
}

func (c *cycle) checkMount(m *mount) *move.Hold {
	if kind := c.hiddenKind(m); kind != "" {
		return unreadable(kind, "claim "+m.claim.Name)
	}
	switch {
	case m.claim.Bound && m.volume == nil:
		return c.noNode("persistentvolume %q not found", m.claim.Volume)
	case !m.claim.Bound && (m.class == nil || !m.class.Waits || m.claim.Volume != ""):
		return c.noNode("pod has unbound immediate PersistentVolumeClaims (%s)", m)
	}
	return nil
}

// hiddenKind returns a kind that decides where the volume can go and is unreadable, or "".
func (c *cycle) hiddenKind(m *mount) cluster.Kind {
	driver := m.driver()
	for _, need := range [...]struct {
		kind cluster.Kind
		when bool
	}{
		{cluster.KindPersistentVolume, true},
		{cluster.KindStorageClass, !m.claim.Bound},
		{cluster.KindCSINode, driver != ""},
		{cluster.KindVolumeAttachment, driver != "" && c.minor >= countsAttachmentsSince && c.storage.limits(c.cluster, driver) != nil},
		{cluster.KindCSIDriver, driver != "" && !m.claim.Bound},
		{cluster.KindStorageCapacity, !m.claim.Bound && reportsCapacity(c.cluster, driver)},
	} {
		if need.when && !c.cluster.Readable(need.kind) {
			return need.kind
		}
	}
	return ""
}

func unreadable(kind cluster.Kind, volume string) *move.Hold {
	return move.Holdf(move.Unpredictable, move.OnRoom, "reseat may not read %s objects, so it can't tell where %s can be mounted", kind, volume).
		Fixf("let reseat list and watch %s objects", kind)
}

func csiDriver(c *cluster.Cluster, name string) *cluster.CSIDriver {
	return cluster.Get[*cluster.CSIDriver](c, cluster.Key{Kind: cluster.KindCSIDriver, Name: name})
}

func csiNode(c *cluster.Cluster, name string) *cluster.CSINode {
	return cluster.Get[*cluster.CSINode](c, cluster.Key{Kind: cluster.KindCSINode, Name: name})
}

func reportsCapacity(c *cluster.Cluster, name string) bool {
	driver := csiDriver(c, name)
	return driver != nil && driver.ReportsCapacity
}
