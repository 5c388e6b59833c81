package watchers

import (
	"path"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// kinds is everything that is watched.
var kinds = []*kind{
	row(cluster.KindPod, core("pods"), cluster.ShrinkPod, required, unreadOfPod...),
	row(cluster.KindNode, core("nodes"), cluster.ShrinkNode, required, "Status.Conditions.Message", "Status.Addresses"),
	row(cluster.KindNamespace, core("namespaces"), cluster.ShrinkNamespace, required),
	row(cluster.KindBudget, policy("poddisruptionbudgets"), cluster.ShrinkBudget, required),

	row(cluster.KindDeployment, apps("deployments"), cluster.ShrinkDeployment,
		"no Deployment can surge", "Spec.Template", "Status.Conditions"),
	row(cluster.KindReplicaSet, apps("replicasets"), cluster.ShrinkReplicaSet,
		"their replica counts are taken from their pods, and default spreading is not predicted", unreadOfOwner...),
	row(cluster.KindStatefulSet, apps("statefulsets"), cluster.ShrinkStatefulSet,
		"their replica counts are taken from their pods, and their update strategy is unknown", unreadOfOwner...),
	row(cluster.KindReplicationController, core("replicationcontrollers"), cluster.ShrinkReplicationController,
		"their replica counts are taken from their pods", unreadOfOwner...),
	row(cluster.KindService, core("services"), cluster.ShrinkService,
		"the scheduler's default spreading is predicted without Services", "Spec.Ports"),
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

// These are most of a pod's bytes, and nothing reads them.
var (
	unreadOfContainer = []string{
		"Command", "Args", "Env", "EnvFrom", "VolumeMounts", "LivenessProbe", "ReadinessProbe", "StartupProbe",
		"Lifecycle", "SecurityContext", "TerminationMessagePath", "TerminationMessagePolicy", "ImagePullPolicy",
	}
	unreadOfSpec = slices.Concat(
		under("Containers", unreadOfContainer...), under("InitContainers", unreadOfContainer...),
		under("Volumes.VolumeSource", "Projected.Sources", "ConfigMap.Items", "Secret.Items", "DownwardAPI.Items"),
		[]string{"SecurityContext", "ImagePullSecrets", "DNSPolicy", "ServiceAccountName", "DeprecatedServiceAccount"},
	)
	unreadOfStatus = []string{"Image", "ImageID", "ContainerID", "VolumeMounts", "User", "Resources.Limits"}
	unreadOfPod    = slices.Concat(
		under("Spec", unreadOfSpec...), under("Status", "HostIP", "HostIPs", "PodIP", "PodIPs"),
		under("Status.ContainerStatuses", unreadOfStatus...), under("Status.InitContainerStatuses", unreadOfStatus...),
	)
	unreadOfOwner = under("Spec.Template.Spec", unreadOfSpec...)
)

func under(parent string, fields ...string) []string {
	paths := make([]string, len(fields))
	for i, field := range fields {
		paths[i] = parent + "." + field
	}
	return paths
}

// apiObject is a pointer to an API type, which can read itself from protobuf.
type apiObject interface {
	metav1.Object
	Unmarshal(data []byte) error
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
	empty  func() apiObject
	shrink func(apiObject) cluster.Object
}

func row[T any, P interface {
	*T
	apiObject
}, S cluster.Object](name cluster.Kind, resource schema.GroupVersionResource, shrink func(P) S, cost string, unread ...string) *kind {
	return &kind{
		name: name, resource: resource, cost: cost,
		unread: maskOf(reflect.TypeFor[T](), slices.Concat(unread, []string{"ObjectMeta.ManagedFields"})),
		empty:  func() apiObject { return P(new(T)) },
		shrink: func(object apiObject) cluster.Object {
			typed, _ := object.(P) // it came from empty
			return shrink(typed)
		},
	}
}

func (k *kind) in(namespace string) *kind {
	k.namespace = namespace
	return k
}

// largeReadAhead is for long answers, because HTTP/2 acknowledges each read with a write.
const largeReadAhead = 256 << 10

func (k *kind) readAhead() int {
	if k.name == cluster.KindPod {
		return largeReadAhead
	}
	return 16 << 10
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

func (k *kind) keyOf(object apiObject) cluster.Key {
	return cluster.Key{Kind: k.name, Namespace: object.GetNamespace(), Name: object.GetName()}
}
