package cluster

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// fieldUse sorts the fields of one API type by what they mean for a pod's landing.
type fieldUse struct {
	// The scheduler reads the modelled fields, and so does reseat. The types inside them must be sorted too.
	modelled string
	// The scheduler reads the held fields, and a pod that has one is Unpredictable.
	held string
	// The scheduler doesn't read the unread fields, or only through what admission derives from them.
	unread string
}

var podSpecFields = map[string]fieldUse{
	"PodSpec": {
		modelled: `Volumes InitContainers Containers NodeSelector NodeName Affinity SchedulerName Tolerations Priority Overhead
			TopologySpreadConstraints Resources HostNetwork HostUsers`,
		held: "SchedulingGates ResourceClaims SchedulingGroup",
		// The scheduler reads PreemptionPolicy only once no node fits, and no move counts on that.
		unread: `EphemeralContainers RestartPolicy TerminationGracePeriodSeconds ActiveDeadlineSeconds DNSPolicy ServiceAccountName
			DeprecatedServiceAccount AutomountServiceAccountToken HostPID HostIPC ShareProcessNamespace SecurityContext ImagePullSecrets
			Hostname Subdomain HostAliases PriorityClassName DNSConfig ReadinessGates RuntimeClassName EnableServiceLinks PreemptionPolicy
			SetHostnameAsFQDN OS HostnameOverride EvictionResponders`,
	},
	"Container": {
		modelled: "Name Image Ports Resources RestartPolicy RestartPolicyRules VolumeMounts",
		unread: `Command Args WorkingDir EnvFrom Env ResizePolicy VolumeDevices LivenessProbe ReadinessProbe StartupProbe Lifecycle
			TerminationMessagePath TerminationMessagePolicy ImagePullPolicy SecurityContext Stdin StdinOnce TTY`,
	},
	"ContainerPort":        {modelled: "HostPort Protocol HostIP", unread: "Name ContainerPort"},
	"ContainerRestartRule": {modelled: "Action", unread: "ExitCodes"},
	"ResourceRequirements": {modelled: "Requests Limits", held: "Claims"},
	"VolumeMount":          {modelled: "BindMountOptions", unread: "Name ReadOnly RecursiveReadOnly MountPath SubPath MountPropagation SubPathExpr"},
	"Volume":               {modelled: "Name VolumeSource"},
	"VolumeSource": {
		modelled: "PersistentVolumeClaim Ephemeral Image GCEPersistentDisk AWSElasticBlockStore AzureDisk Cinder PortworxVolume ISCSI RBD",
		unread: `HostPath EmptyDir CSI GitRepo Secret NFS Glusterfs FlexVolume CephFS Flocker DownwardAPI FC AzureFile ConfigMap VsphereVolume
			Quobyte PhotonPersistentDisk Projected ScaleIO StorageOS`,
	},
	"Toleration":               {modelled: "Key Operator Value Effect", unread: "TolerationSeconds"},
	"TopologySpreadConstraint": {modelled: "MaxSkew TopologyKey WhenUnsatisfiable LabelSelector MinDomains NodeAffinityPolicy NodeTaintsPolicy MatchLabelKeys"},
	"Affinity":                 {modelled: "NodeAffinity PodAffinity PodAntiAffinity"},
	"NodeAffinity":             {modelled: "RequiredDuringSchedulingIgnoredDuringExecution PreferredDuringSchedulingIgnoredDuringExecution"},
	"PodAffinity":              {modelled: "RequiredDuringSchedulingIgnoredDuringExecution PreferredDuringSchedulingIgnoredDuringExecution"},
	"PodAntiAffinity":          {modelled: "RequiredDuringSchedulingIgnoredDuringExecution PreferredDuringSchedulingIgnoredDuringExecution"},
	"NodeSelector":             {modelled: "NodeSelectorTerms"},
	"NodeSelectorTerm":         {modelled: "MatchExpressions MatchFields"},
	"NodeSelectorRequirement":  {modelled: "Key Operator Values"},
	"PreferredSchedulingTerm":  {modelled: "Weight Preference"},
	"WeightedPodAffinityTerm":  {modelled: "Weight PodAffinityTerm"},
	"PodAffinityTerm":          {modelled: "LabelSelector Namespaces TopologyKey NamespaceSelector", unread: "MatchLabelKeys MismatchLabelKeys"},

	"PersistentVolumeClaimVolumeSource": {modelled: "ClaimName", unread: "ReadOnly"},
	"ImageVolumeSource":                 {modelled: "Reference", unread: "PullPolicy"},
	"EphemeralVolumeSource":             {modelled: "VolumeClaimTemplate"},
	"PersistentVolumeClaimTemplate":     {modelled: "Spec", unread: "ObjectMeta"},
	"PersistentVolumeClaimSpec": {
		modelled: "AccessModes Selector Resources VolumeName StorageClassName VolumeMode VolumeAttributesClassName",
		unread:   "DataSource DataSourceRef",
	},
	"VolumeResourceRequirements":       {modelled: "Requests", unread: "Limits"},
	"GCEPersistentDiskVolumeSource":    {modelled: "PDName ReadOnly", unread: "FSType Partition"},
	"AWSElasticBlockStoreVolumeSource": {modelled: "VolumeID", unread: "FSType Partition ReadOnly"},
	"AzureDiskVolumeSource":            {modelled: "DataDiskURI", unread: "DiskName CachingMode FSType ReadOnly Kind"},
	"CinderVolumeSource":               {modelled: "VolumeID", unread: "FSType ReadOnly SecretRef"},
	"PortworxVolumeSource":             {modelled: "VolumeID", unread: "FSType ReadOnly"},
	"RBDVolumeSource":                  {modelled: "CephMonitors RBDImage RBDPool ReadOnly", unread: "FSType RadosUser Keyring SecretRef"},
	"ISCSIVolumeSource": {
		modelled: "IQN ReadOnly",
		unread:   "TargetPortal Lun ISCSIInterface FSType Portals DiscoveryCHAPAuth SessionCHAPAuth SecretRef InitiatorName",
	},
}

// This fails when a newer k8s.io/api gives pods a field. Find out whether the scheduler reads it,
// model it or hold such pods if so, and then add it above.
func TestEveryFieldOfAPodSpecIsClassified(t *testing.T) {
	root := reflect.TypeFor[corev1.PodSpec]()
	for types := []reflect.Type{root}; len(types) > 0; types = types[1:] {
		name, use := types[0].Name(), podSpecFields[types[0].Name()]
		classified := strings.Fields(use.modelled + " " + use.held + " " + use.unread)
		for field := range types[0].Fields() {
			if !slices.Contains(classified, field.Name) {
				t.Errorf("%s.%s is not classified", name, field.Name)
			}
			inner := field.Type
			for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice {
				inner = inner.Elem()
			}
			if slices.Contains(strings.Fields(use.modelled), field.Name) && inner.Kind() == reflect.Struct && inner.PkgPath() == root.PkgPath() {
				types = append(types, inner)
			}
		}
		if len(classified) > types[0].NumField() {
			t.Errorf("%s has %d fields, but %d are classified", name, types[0].NumField(), len(classified))
		}
	}
}
