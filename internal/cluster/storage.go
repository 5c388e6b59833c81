package cluster

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	volumehelper "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

// The kinds that decide where a pod's volumes can be mounted.
const (
	KindClaim            Kind = "PersistentVolumeClaim"
	KindPersistentVolume Kind = "PersistentVolume"
	KindStorageClass     Kind = "StorageClass"
	KindCSINode          Kind = "CSINode"
	KindCSIDriver        Kind = "CSIDriver"
	KindStorageCapacity  Kind = "CSIStorageCapacity"
	KindVolumeAttachment Kind = "VolumeAttachment"
)

// Claim is a shrunk PersistentVolumeClaim.
type Claim struct {
	Namespace, Name string
	UID             types.UID
	StorageClass    string
	AccessModes     []corev1.PersistentVolumeAccessMode
	// Volume is the PersistentVolume that the claim names. It may not be Bound yet.
	Volume string
	// SelectedNode is where the scheduler has asked for a volume to be made.
	SelectedNode string

	// These say which volumes would serve. Selector is nil for all.
	AttributesClass string
	Size            int64
	Block           bool
	Selector        labels.Selector

	Bound    bool
	Lost     bool
	Deleting bool
}

// Key implements Object.
func (c *Claim) Key() Key { return Key{KindClaim, c.Namespace, c.Name} }

// Has reports whether the claim asks for the access mode.
func (c *Claim) Has(mode corev1.PersistentVolumeAccessMode) bool {
	return slices.Contains(c.AccessModes, mode)
}

// SingleNode reports whether only one node at a time can mount the claim.
func (c *Claim) SingleNode() bool {
	return !c.Has(corev1.ReadWriteMany) && !c.Has(corev1.ReadOnlyMany)
}

// Claim returns the named claim, or nil.
func (c *Cluster) Claim(namespace, name string) *Claim {
	return Get[*Claim](c, Key{KindClaim, namespace, name})
}

// ShrinkClaim keeps what reseat needs of a PersistentVolumeClaim.
func ShrinkClaim(pvc *corev1.PersistentVolumeClaim) *Claim {
	claim := &Claim{
		Namespace: intern(pvc.Namespace), Name: pvc.Name, UID: pvc.UID,
		StorageClass: intern(volumehelper.GetPersistentVolumeClaimClass(pvc)), AccessModes: pvc.Spec.AccessModes,
		Volume: pvc.Spec.VolumeName, Size: pvc.Spec.Resources.Requests.Storage().Value(), Block: isBlock(pvc.Spec.VolumeMode),
		Bound: pvc.Spec.VolumeName != "" && metav1.HasAnnotation(pvc.ObjectMeta, volumehelper.AnnBindCompleted),
		Lost:  pvc.Status.Phase == corev1.ClaimLost, Deleting: pvc.DeletionTimestamp != nil,
	}
	if !claim.Bound {
		claim.AttributesClass = ptr.Deref(pvc.Spec.VolumeAttributesClassName, "")
		claim.SelectedNode = pvc.Annotations[volumehelper.AnnSelectedNode]
		if pvc.Spec.Selector != nil {
			claim.Selector = selectorOf(pvc.Spec.Selector)
		}
	}
	return claim
}

// PersistentVolume is a shrunk PersistentVolume.
type PersistentVolume struct {
	Name   string
	Labels map[string]string
	// Driver and Handle name the volume to CSI. Both are empty for one that CSI doesn't serve.
	Driver, Handle string
	// HostPath is the directory of a hostPath volume.
	HostPath string

	StorageClass    string
	AccessModes     []corev1.PersistentVolumeAccessMode
	Size            int64
	Block           bool
	AttributesClass string
	// ClaimedBy is the claim that the volume is bound or promised to, or zero.
	ClaimedBy Key
	ClaimUID  types.UID
	Available bool
	Deleting  bool

	affinity *nodeaffinity.LazyErrorNodeSelector
}

// Key implements Object.
func (v *PersistentVolume) Key() Key { return Key{Kind: KindPersistentVolume, Name: v.Name} }

// Confined reports whether the volume has a node affinity.
func (v *PersistentVolume) Confined() bool { return v.affinity != nil }

// Reaches reports whether the node meets the volume's node affinity.
func (v *PersistentVolume) Reaches(node *Node) bool {
	if v.affinity == nil {
		return true
	}
	// The scheduler shows a volume's affinity the node's labels, but not its name.
	matches, err := v.affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: node.Labels}})
	return matches && err == nil
}

// PersistentVolume returns the named volume, or nil.
func (c *Cluster) PersistentVolume(name string) *PersistentVolume {
	return Get[*PersistentVolume](c, Key{Kind: KindPersistentVolume, Name: name})
}

// ShrinkPersistentVolume keeps what reseat needs of a PersistentVolume.
func ShrinkPersistentVolume(pv *corev1.PersistentVolume) *PersistentVolume {
	v := &PersistentVolume{
		Name: pv.Name, Labels: internMap(pv.Labels), StorageClass: intern(volumehelper.GetPersistentVolumeClass(pv)),
		AccessModes: pv.Spec.AccessModes, Size: pv.Spec.Capacity.Storage().Value(), Block: isBlock(pv.Spec.VolumeMode),
		Available: pv.Status.Phase == corev1.VolumeAvailable, Deleting: pv.DeletionTimestamp != nil,
		AttributesClass: intern(ptr.Deref(pv.Spec.VolumeAttributesClassName, "")),
	}
	v.Driver, v.Handle = csiNameOf(&pv.Spec.PersistentVolumeSource)
	if pv.Spec.HostPath != nil {
		v.HostPath = pv.Spec.HostPath.Path
	}
	if ref := pv.Spec.ClaimRef; ref != nil {
		v.ClaimedBy, v.ClaimUID = Key{KindClaim, intern(ref.Namespace), ref.Name}, ref.UID
	}
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		v.affinity = nodeaffinity.NewLazyErrorNodeSelector(affinity.Required)
	}
	return v
}

// migrated maps the in-tree plugins that attach disks to the CSI drivers that now serve them.
var migrated = map[string]string{
	"kubernetes.io/aws-ebs":    "ebs.csi.aws.com",
	"kubernetes.io/gce-pd":     "pd.csi.storage.gke.io",
	"kubernetes.io/azure-disk": "disk.csi.azure.com",
	"kubernetes.io/cinder":     "cinder.csi.openstack.org",
}

func csiNameOf(source *corev1.PersistentVolumeSource) (driver, handle string) {
	switch {
	case source.CSI != nil:
		return intern(source.CSI.Driver), source.CSI.VolumeHandle
	case source.AWSElasticBlockStore != nil:
		return migrated["kubernetes.io/aws-ebs"], source.AWSElasticBlockStore.VolumeID
	case source.GCEPersistentDisk != nil:
		return migrated["kubernetes.io/gce-pd"], source.GCEPersistentDisk.PDName
	case source.AzureDisk != nil:
		return migrated["kubernetes.io/azure-disk"], source.AzureDisk.DataDiskURI
	case source.Cinder != nil:
		return migrated["kubernetes.io/cinder"], source.Cinder.VolumeID
	}
	return "", ""
}

// DiskName returns what CSI calls an inline disk, or "" for one that it doesn't serve.
func DiskName(disk *corev1.VolumeSource) (driver, handle string) {
	switch {
	case disk.Cinder != nil:
		return migrated["kubernetes.io/cinder"], disk.Cinder.VolumeID
	case disk.PortworxVolume != nil:
		return "pxd.portworx.com", disk.PortworxVolume.VolumeID
	}
	return csiNameOf(&corev1.PersistentVolumeSource{
		AWSElasticBlockStore: disk.AWSElasticBlockStore, GCEPersistentDisk: disk.GCEPersistentDisk, AzureDisk: disk.AzureDisk,
	})
}

func driverOf(provisioner string) string {
	if provisioner == volumehelper.NotSupportedProvisioner {
		return ""
	}
	return intern(cmp.Or(migrated[provisioner], provisioner))
}

func isBlock(mode *corev1.PersistentVolumeMode) bool {
	return ptr.Deref(mode, corev1.PersistentVolumeFilesystem) == corev1.PersistentVolumeBlock
}
