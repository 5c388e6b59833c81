package conformance

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	driver        = "disk.example.com"
	meteredDriver = "metered.example.com"

	zonalClass     = "zonal"
	meteredClass   = "metered"
	localClass     = "local"
	immediateClass = "immediate"
)

// storageKind is how the pods of a workload get a volume.
type storageKind int

const (
	noStorage storageKind = iota
	boundVolume
	zoneLabelledVolume
	sharedVolume
	provisionedVolume
	meteredVolume
	localVolume
	inlineDisk
	oddVolume

	storageKinds
)

func (s *scene) buildStorage() {
	storage := s.plane.Client.StorageV1()
	class := func(name, provisioner string, mode storagev1.VolumeBindingMode, topologies ...corev1.TopologySelectorTerm) {
		create(s, storage.StorageClasses(), &storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: provisioner, VolumeBindingMode: &mode, AllowedTopologies: topologies,
		})
	}
	class(immediateClass, driver, storagev1.VolumeBindingImmediate)
	class(localClass, "kubernetes.io/no-provisioner", storagev1.VolumeBindingWaitForFirstConsumer)
	class(meteredClass, meteredDriver, storagev1.VolumeBindingWaitForFirstConsumer)
	class(zonalClass, driver, storagev1.VolumeBindingWaitForFirstConsumer, corev1.TopologySelectorTerm{
		MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: corev1.LabelTopologyZone, Values: zones[:2]}},
	})
	create(s, storage.CSIDrivers(), &storagev1.CSIDriver{
		ObjectMeta: metav1.ObjectMeta{Name: meteredDriver}, Spec: storagev1.CSIDriverSpec{StorageCapacity: ptr.To(true)},
	})
	for _, zone := range zones {
		create(s, storage.CSIStorageCapacities("red"), &storagev1.CSIStorageCapacity{
			ObjectMeta: metav1.ObjectMeta{Name: zone}, StorageClassName: meteredClass, Capacity: ptr.To(s.quantity("1Gi", "3Gi", "50Gi")),
			NodeTopology: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelTopologyZone: zone}},
		})
	}
	for _, node := range s.nodes[:min(len(s.nodes), 40)] {
		s.equip(node)
	}
}

// equip may give a node an attach limit, a volume left attached, and a local disk.
func (s *scene) equip(node string) {
	storage, meta := s.plane.Client.StorageV1(), metav1.ObjectMeta{Name: node}
	if s.percent(85) {
		create(s, storage.CSINodes(), &storagev1.CSINode{ObjectMeta: meta, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{
			Name: driver, NodeID: node, Allocatable: pick(s.dice, nil, &storagev1.VolumeNodeResources{Count: ptr.To(1 + s.Int32N(2))}, &storagev1.VolumeNodeResources{Count: ptr.To[int32](1)}),
		}}}})
	}
	volumes := s.plane.Client.CoreV1().PersistentVolumes()
	if s.percent(20) {
		left := create(s, volumes, s.volume("left-on-"+node))
		create(s, storage.VolumeAttachments(), &storagev1.VolumeAttachment{ObjectMeta: meta, Spec: storagev1.VolumeAttachmentSpec{
			Attacher: driver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &left.Name},
		}})
	}
	if s.percent(40) {
		local := s.volume("local-to-" + node)
		local.Labels[corev1.LabelHostname], local.Spec.NodeAffinity = node, confinedTo(corev1.LabelHostname, node)
		local.Spec.StorageClassName = localClass
		local.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/disk"}}
		local = create(s, volumes, local)
		local.Status.Phase = corev1.VolumeAvailable
		updateStatus(s, volumes, local)
	}
}

func (s *scene) volume(name string) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: s.quantity("2Gi", "10Gi")},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}},
		},
	}
}

func confinedTo(key, value string) *corev1.VolumeNodeAffinity {
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}},
	}}}}
}

// volumesFor makes the claims that a new pod needs. A pod's own claim has its name.
func (s *scene) volumesFor(w *workload, pod *corev1.Pod) []corev1.VolumeSource {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: s.quantity("2Gi", "5Gi")}},
		},
	}
	volume := s.volume(pod.Name)
	switch w.storage {
	case noStorage, storageKinds:
		return nil
	case inlineDisk:
		return []corev1.VolumeSource{{ISCSI: &corev1.ISCSIVolumeSource{
			TargetPortal: "127.0.0.1:3260", IQN: "iqn.2001-04.com.example:" + pick(s.dice, "one", "two"), ReadOnly: s.percent(50),
		}}}
	case boundVolume:
		volume.Spec.NodeAffinity = pick(s.dice, nil,
			confinedTo(corev1.LabelTopologyZone, pick(s.dice, zones...)), confinedTo(corev1.LabelHostname, pick(s.dice, s.nodes...)))
	case zoneLabelledVolume:
		volume.Labels[pick(s.dice, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone)] = pick(s.dice, "a", "b__c", "d")
	case sharedVolume:
		claim.Name = s.name("shared", slices.Index(s.workloads, w))
		claim.Spec.AccessModes[0] = pick(s.dice, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)
	case provisionedVolume:
		claim.Spec.StorageClassName = ptr.To(zonalClass)
	case meteredVolume:
		claim.Spec.StorageClassName = ptr.To(meteredClass)
	case localVolume:
		claim.Spec.StorageClassName = ptr.To(localClass)
	case oddVolume:
		if claim.Spec.StorageClassName = ptr.To(pick(s.dice, immediateClass, "unknown")); s.percent(30) {
			return mounting("missing")
		}
	}
	if !w.claimed[claim.Name] {
		w.claimed[claim.Name] = true
		s.createClaim(pod.Namespace, claim, volume)
	}
	return mounting(claim.Name)
}

// createClaim binds a claim that has no class to the volume.
func (s *scene) createClaim(namespace string, claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) {
	core := s.plane.Client.CoreV1()
	if claim.Spec.StorageClassName == nil {
		volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: namespace, Name: claim.Name}
		claim.Spec.VolumeName, claim.Annotations = create(s, core.PersistentVolumes(), volume).Name, map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	}
	create(s, core.PersistentVolumeClaims(namespace), claim)
}

func mounting(claim string) []corev1.VolumeSource {
	return []corev1.VolumeSource{{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}
}
