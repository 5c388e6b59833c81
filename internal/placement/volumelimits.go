// This file mirrors kube-scheduler's NodeVolumeLimits plugin.

package placement

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
)

// storageIndex lays out by node what CSINodes and VolumeAttachments say.
type storageIndex struct {
	limitsOf perNode[string, int]

	attachmentsAt uint64
	attachments   map[string][]*cluster.VolumeAttachment
}

// limits returns how many volumes a driver can attach to each node, or nil if any number.
func (x *storageIndex) limits(c *cluster.Cluster, driver string) []int {
	// Both only grow, so their sum changes when either does.
	version := c.LabelEpoch() + c.Version(cluster.KindCSINode)
	limits := x.limitsOf.get(version, driver, c.Nodes(), func(node *cluster.NodeState) int {
		if drivers := csiNode(c, node.Name); drivers != nil {
			if limit, ok := drivers.Limits[driver]; ok {
				return limit
			}
		}
		return cluster.NoLimit
	})
	if !slices.ContainsFunc(limits, func(limit int) bool { return limit != cluster.NoLimit }) {
		return nil
	}
	return limits
}

func (x *storageIndex) attachmentsByNode(c *cluster.Cluster) map[string][]*cluster.VolumeAttachment {
	if version := c.Version(cluster.KindVolumeAttachment); x.attachmentsAt != version {
		x.attachmentsAt, x.attachments = version, map[string][]*cluster.VolumeAttachment{}
		for attachment := range cluster.List[*cluster.VolumeAttachment](c, cluster.KindVolumeAttachment, "") {
			x.attachments[attachment.Node] = append(x.attachments[attachment.Node], attachment)
		}
	}
	return x.attachments
}

// attachable names a volume to its driver. One that is yet to be made goes by its claim.
type attachable struct {
	driver, handle string
	claim          *cluster.Claim
}

func (m *mount) attachable() attachable {
	if m.volume != nil {
		return attachable{driver: m.volume.Driver, handle: m.volume.Handle}
	}
	return attachable{driver: m.driver(), claim: m.claim}
}

// volumeLimitFilter refuses a node that can attach no more volumes of a driver.
type volumeLimitFilter struct {
	*cycle
	drivers     []limitedDriver
	attachments map[string][]*cluster.VolumeAttachment
	inUse       []attachable
}

// limitedDriver is a driver that has a limit on some node, and the pod's volumes of it.
type limitedDriver struct {
	name    string
	limits  []int
	volumes []attachable
	reason  string
}

func (*volumeLimitFilter) plugin() plugin { return nodeVolumeLimits }

func (f *volumeLimitFilter) prepare(c *cycle) bool {
	f.cycle, f.drivers, f.attachments = c, f.drivers[:0], nil
	for i := range c.mounts {
		f.want(c.mounts[i].attachable())
	}
	for i := range c.pod.Volumes.Disks {
		f.want(diskOf(c.pod, i))
	}
	if len(f.drivers) > 0 && c.minor >= countsAttachmentsSince {
		f.attachments = c.storage.attachmentsByNode(c.cluster)
	}
	return len(f.drivers) > 0
}

func diskOf(t *cluster.PodClass, i int) attachable {
	driver, handle := cluster.DiskName(&t.Volumes.Disks[i])
	return attachable{driver: driver, handle: handle}
}

func (f *volumeLimitFilter) want(volume attachable) {
	if volume.driver == "" {
		return
	}
	for i := range f.drivers {
		if driver := &f.drivers[i]; driver.name == volume.driver {
			driver.volumes = appendNew(driver.volumes, volume)
			return
		}
	}
	if limits := f.storage.limits(f.cluster, volume.driver); limits != nil {
		reason := "node(s) exceed max volume count (driver " + volume.driver + ")"
		f.drivers = append(f.drivers, limitedDriver{volume.driver, limits, []attachable{volume}, reason})
	}
}

func appendNew(volumes []attachable, volume attachable) []attachable {
	if slices.Contains(volumes, volume) {
		return volumes
	}
	return append(volumes, volume)
}

// exhausted returns a driver that has no room for the pod's volumes on the node, or nil.
func (f *volumeLimitFilter) exhausted(node *cluster.NodeState) *limitedDriver {
	attachments := f.attachments[node.Name]
	for i := range f.drivers {
		driver := &f.drivers[i]
		limit := driver.limits[node.Index]
		// Most nodes would have room even if nothing were counted twice here.
		if limit != cluster.NoLimit && node.Mounts+len(attachments)+len(driver.volumes) > limit && f.exceeds(driver, node, limit) {
			return driver
		}
	}
	return nil
}

func (f *volumeLimitFilter) exceeds(driver *limitedDriver, node *cluster.NodeState, limit int) bool {
	f.inUse = f.inUse[:0]
	for _, pod := range node.Pods {
		if !pod.Finished() {
			f.noteVolumes(driver.name, pod)
		}
	}
	added := 0
	for _, volume := range driver.volumes {
		if !slices.Contains(f.inUse, volume) {
			added++
		}
	}
	for _, attachment := range f.attachments[node.Name] {
		if volume := f.cluster.PersistentVolume(attachment.Volume); volume != nil {
			f.note(driver.name, attachable{driver: attachment.Driver, handle: volume.Handle})
		}
	}
	return added > 0 && len(f.inUse)+added > limit
}

func (f *volumeLimitFilter) noteVolumes(driver string, pod *cluster.Pod) {
	noteClaim := func(claim *cluster.Claim) {
		if claim != nil {
			m := mountOf(f.cluster, claim)
			f.note(driver, m.attachable())
		}
	}
	for _, name := range pod.Volumes.Claims {
		noteClaim(f.cluster.Claim(pod.Namespace, name))
	}
	for i := range pod.Volumes.Ephemeral {
		volume := &pod.Volumes.Ephemeral[i]
		if claim := f.cluster.Claim(pod.Namespace, pod.Name+"-"+volume.Name); claim != nil {
			noteClaim(claim)
		} else {
			noteClaim(futureClaim(f.cluster, pod.Namespace, volume))
		}
	}
	for i := range pod.Volumes.Disks {
		f.note(driver, diskOf(pod.PodClass, i))
	}
}

func (f *volumeLimitFilter) note(driver string, volume attachable) {
	if volume.driver == driver {
		f.inUse = appendNew(f.inUse, volume)
	}
}

func (f *volumeLimitFilter) admits(id nodeID) bool { return f.exhausted(f.nodes[id]) == nil }

func (f *volumeLimitFilter) complain(reasons []string, id nodeID) []string {
	return append(reasons, f.exhausted(f.nodes[id]).reason)
}
