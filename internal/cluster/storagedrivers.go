package cluster

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// StorageClass is a shrunk StorageClass.
type StorageClass struct {
	Name string
	// Driver makes the class's volumes. It is "" if they are made by hand.
	Driver string
	// Waits says that a claim is bound only once its pod has a node.
	Waits bool
	// Default marks a class for claims that name none. Of several, the newest wins.
	Default bool
	Created time.Time

	topologies []corev1.TopologySelectorTerm
}

// Key implements Object.
func (s *StorageClass) Key() Key { return Key{Kind: KindStorageClass, Name: s.Name} }

// Allows reports whether the node is within the class's allowedTopologies.
func (s *StorageClass) Allows(node *Node) bool {
	return len(s.topologies) == 0 || slices.ContainsFunc(s.topologies, func(term corev1.TopologySelectorTerm) bool {
		for _, required := range term.MatchLabelExpressions {
			if value, ok := node.Labels[required.Key]; !ok || !slices.Contains(required.Values, value) {
				return false
			}
		}
		return len(term.MatchLabelExpressions) > 0
	})
}

// ShrinkStorageClass keeps what reseat needs of a StorageClass.
func ShrinkStorageClass(class *storagev1.StorageClass) *StorageClass {
	return &StorageClass{
		Name: intern(class.Name), Driver: driverOf(class.Provisioner), Created: class.CreationTimestamp.Time,
		Waits: ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer,
		Default: class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
			class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true",
		topologies: class.AllowedTopologies,
	}
}

// CSINode is a shrunk CSINode: the storage drivers that run on a node.
type CSINode struct {
	Node string
	// Limits has how many volumes each driver can attach, or NoLimit.
	Limits map[string]int
}

// NoLimit marks a driver that attaches any number of volumes.
const NoLimit = -1

// Key implements Object.
func (n *CSINode) Key() Key { return Key{Kind: KindCSINode, Name: n.Node} }

// ShrinkCSINode keeps what reseat needs of a CSINode.
func ShrinkCSINode(node *storagev1.CSINode) *CSINode {
	n := &CSINode{Node: intern(node.Name), Limits: make(map[string]int, len(node.Spec.Drivers))}
	for _, driver := range node.Spec.Drivers {
		limit := NoLimit
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			limit = int(*driver.Allocatable.Count)
		}
		n.Limits[intern(driver.Name)] = limit
	}
	return n
}

// CSIDriver is a shrunk CSIDriver.
type CSIDriver struct {
	Name string
	// ReportsCapacity says that a volume is made only where a StorageCapacity has room.
	ReportsCapacity bool
}

// Key implements Object.
func (d *CSIDriver) Key() Key { return Key{Kind: KindCSIDriver, Name: d.Name} }

// ShrinkCSIDriver keeps what reseat needs of a CSIDriver.
func ShrinkCSIDriver(driver *storagev1.CSIDriver) *CSIDriver {
	return &CSIDriver{intern(driver.Name), ptr.Deref(driver.Spec.StorageCapacity, false)}
}

// StorageCapacity is a shrunk CSIStorageCapacity.
type StorageCapacity struct {
	Namespace, Name string
	StorageClass    string
	Nodes           labels.Selector
	// Largest is the size of the largest volume that can be made, or -1 if that is unknown.
	Largest int64
}

// Key implements Object.
func (s *StorageCapacity) Key() Key { return Key{KindStorageCapacity, s.Namespace, s.Name} }

// ShrinkStorageCapacity keeps what reseat needs of a CSIStorageCapacity.
func ShrinkStorageCapacity(capacity *storagev1.CSIStorageCapacity) *StorageCapacity {
	s := &StorageCapacity{intern(capacity.Namespace), capacity.Name, intern(capacity.StorageClassName), selectorOf(capacity.NodeTopology), -1}
	if largest := cmp.Or(capacity.MaximumVolumeSize, capacity.Capacity); largest != nil {
		s.Largest = largest.Value()
	}
	return s
}

// VolumeAttachment is a shrunk VolumeAttachment. It outlasts the pod that used the volume.
type VolumeAttachment struct {
	Name         string
	Node, Driver string
	// Volume is "" for an inline volume.
	Volume string
}

// Key implements Object.
func (a *VolumeAttachment) Key() Key { return Key{Kind: KindVolumeAttachment, Name: a.Name} }

// ShrinkVolumeAttachment keeps what reseat needs of a VolumeAttachment.
func ShrinkVolumeAttachment(attachment *storagev1.VolumeAttachment) *VolumeAttachment {
	spec := &attachment.Spec
	return &VolumeAttachment{attachment.Name, intern(spec.NodeName), intern(spec.Attacher), ptr.Deref(spec.Source.PersistentVolumeName, "")}
}
