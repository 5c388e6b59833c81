package watchers

import (
	"bytes"
	"path"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"reseat.dev/reseat/internal/cluster"
)

// required stands in the table for the cost of a kind that reseat can't do without.
const required = ""

const volumesUnknown = "pods whose volumes can't be placed without them are held"

var (
	core       = corev1.SchemeGroupVersion.WithResource
	apps       = appsv1.SchemeGroupVersion.WithResource
	policy     = policyv1.SchemeGroupVersion.WithResource
	storage    = storagev1.SchemeGroupVersion.WithResource
	scheduling = schedulingv1.SchemeGroupVersion.WithResource
)

// kinds is everything that is watched. A row ends with the fields that are skipped
// when it is decoded. If it names none, only managedFields is.
var kinds = []*kind{
	row(cluster.KindPod, core("pods"), cluster.ShrinkPod, required, unreadOfPod...).
		reading(managedFields+".FieldsV1", namesNodeName).reading("Spec.Volumes", volumeMatters).
		reading("Spec.Containers.VolumeMounts", mountMatters).reading("Spec.InitContainers.VolumeMounts", mountMatters),
	row(cluster.KindNode, core("nodes"), cluster.ShrinkNode, required),
	row(cluster.KindNamespace, core("namespaces"), cluster.ShrinkNamespace, required),
	row(cluster.KindBudget, policy("poddisruptionbudgets"), cluster.ShrinkBudget, required),

	row(cluster.KindDeployment, apps("deployments"), cluster.ShrinkDeployment,
		"no Deployment can surge", managedFields, "Spec.Template", "Status.Conditions"),
	row(cluster.KindReplicaSet, apps("replicasets"), cluster.ShrinkReplicaSet,
		"their replica counts are taken from their pods, and default spreading is not predicted", unreadOfOwner...),
	row(cluster.KindStatefulSet, apps("statefulsets"), cluster.ShrinkStatefulSet,
		"their replica counts are taken from their pods, and their update strategy is unknown", unreadOfOwner...),
	row(cluster.KindReplicationController, core("replicationcontrollers"), cluster.ShrinkReplicationController,
		"their replica counts are taken from their pods", unreadOfOwner...),
	row(cluster.KindService, core("services"), cluster.ShrinkService,
		"the scheduler's default spreading is predicted without Services", managedFields, "Spec.Ports"),
	row(cluster.KindPriorityClass, scheduling("priorityclasses"), cluster.ShrinkPriorityClass,
		"a priority threshold can't be given by class name"),

	row(cluster.KindClaim, core("persistentvolumeclaims"), cluster.ShrinkClaim, "pods with claims are held"),
	row(cluster.KindPersistentVolume, core("persistentvolumes"), cluster.ShrinkPersistentVolume, "pods with bound claims are held"),
	row(cluster.KindStorageClass, storage("storageclasses"), cluster.ShrinkStorageClass, volumesUnknown),
	row(cluster.KindCSINode, storage("csinodes"), cluster.ShrinkCSINode, volumesUnknown),
	row(cluster.KindCSIDriver, storage("csidrivers"), cluster.ShrinkCSIDriver, volumesUnknown),
	row(cluster.KindStorageCapacity, storage("csistoragecapacities"), cluster.ShrinkStorageCapacity, volumesUnknown),
	row(cluster.KindVolumeAttachment, storage("volumeattachments"), cluster.ShrinkVolumeAttachment, volumesUnknown),
}

const managedFields = "ObjectMeta.ManagedFields"

// These are most of a pod's bytes, and nothing reads them. To read one, take it off its list.
var (
	unreadOfContainer = []string{
		"Command", "Args", "Env", "EnvFrom", "VolumeMounts", "LivenessProbe", "ReadinessProbe.ProbeHandler", "StartupProbe.ProbeHandler",
		"Lifecycle", "SecurityContext", "TerminationMessagePath", "TerminationMessagePolicy", "ImagePullPolicy",
	}
	unreadOfSpec = slices.Concat(
		under("Containers", unreadOfContainer...), under("InitContainers", unreadOfContainer...),
		under("Volumes.VolumeSource", "Projected.Sources", "ConfigMap.Items", "Secret.Items", "DownwardAPI.Items"),
		[]string{"SecurityContext", "ImagePullSecrets", "DNSPolicy", "ServiceAccountName", "DeprecatedServiceAccount"},
	)
	unreadOfStatus = []string{"Image", "ImageID", "ContainerID", "VolumeMounts", "User", "Resources.Limits"}
	unreadOfPod    = slices.Concat(
		under(managedFields, "Manager", "Operation", "APIVersion", "Time", "FieldsType", "FieldsV1"),
		// The API server has copied a pod's limits to the requests that it lacked. A template still needs them.
		under("Spec", "Containers.Resources.Limits", "InitContainers.Resources.Limits"),
		under("Spec", unreadOfSpec...), under("Status", "HostIP", "HostIPs", "PodIP", "PodIPs"),
		under("Status.ContainerStatuses", unreadOfStatus...), under("Status.InitContainerStatuses", unreadOfStatus...),
	)
	unreadOfOwner = append(under("Spec.Template.Spec", unreadOfSpec...), managedFields)
)

// namesNodeName looks for the end of the field's name, which starts with a letter that is rare in managedFields.
// That is several times as fast as looking for the whole.
func namesNodeName(fields []byte) bool {
	const end = "Name"
	for piece := range bytes.SplitAfterSeq(fields, []byte(end)) {
		if bytes.HasSuffix(piece, []byte(cluster.NodeNameField)) {
			return true
		}
	}
	return false
}

var (
	bindMountOptions, _ = protobufField(reflect.TypeFor[corev1.VolumeMount](), "BindMountOptions")
	readOnly, _         = protobufField(reflect.TypeFor[corev1.VolumeMount](), "ReadOnly")
	volumeSource, _     = protobufField(reflect.TypeFor[corev1.Volume](), "VolumeSource")
	projected, _        = protobufField(reflect.TypeFor[corev1.VolumeSource](), "Projected")
)

// volumeMatters leaves out a volume that is only projected. That of the token has another name in every pod, and
// would hide what replicas have in common.
func volumeMatters(volume []byte) bool {
	source, _ := fieldOf(volume, volumeSource)
	number, _, rest, err := nextField(source)
	return err != nil || number != projected || len(rest) > 0
}

// mountMatters leaves out the plain read-only mounts, of which nearly every container has one for its token.
func mountMatters(mount []byte) bool {
	option, err := fieldOf(mount, bindMountOptions)
	flag, _ := fieldOf(mount, readOnly)
	return option != nil || err != nil || !bytes.Equal(flag, []byte{1})
}

func under(parent string, fields ...string) []string {
	paths := make([]string, len(fields))
	for i, field := range fields {
		paths[i] = parent + "." + field
	}
	return paths
}

// kind is how to read one kind of object.
type kind struct {
	name     cluster.Kind
	resource schema.GroupVersionResource
	// namespace is "" for all of them.
	namespace string
	// cost says what is lost if the kind can't be read.
	cost   string
	unread mask
	empty  func() runtime.Object
	// shrink reports false for an object of another type.
	shrink func(runtime.Object) (cluster.Object, bool)
}

func row[T any, P interface {
	*T
	runtime.Object
}, S cluster.Object](name cluster.Kind, resource schema.GroupVersionResource, shrink func(P) S, cost string, unread ...string) *kind {
	if len(unread) == 0 {
		unread = []string{managedFields}
	}
	return &kind{
		name: name, resource: resource, cost: cost, unread: maskOf(reflect.TypeFor[T](), unread),
		empty: func() runtime.Object { return P(new(T)) },
		shrink: func(object runtime.Object) (cluster.Object, bool) {
			typed, ok := object.(P)
			if !ok {
				return nil, false
			}
			return shrink(typed), true
		},
	}
}

// reading has an unread field decoded after all, in the few objects where its bytes show that it matters.
func (k *kind) reading(path string, matters func(value []byte) bool) *kind {
	k.unread = k.unread.with(reflect.TypeOf(k.empty()), strings.Split(path, "."), matters)
	return k
}

func (k *kind) in(namespace string) *kind {
	k.namespace = namespace
	return k
}

func (k *kind) String() string { return k.resource.GroupResource().String() }

func (k *kind) path() string {
	root := "/apis"
	if k.resource.Group == "" {
		root = "/api"
	}
	root = path.Join(root, k.resource.Group, k.resource.Version)
	if k.namespace != "" {
		root = path.Join(root, "namespaces", k.namespace)
	}
	return path.Join(root, k.resource.Resource)
}
