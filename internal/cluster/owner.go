package cluster

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Owner is a shrunk Deployment, ReplicaSet, StatefulSet or ReplicationController.
type Owner struct {
	key      Key
	UID      types.UID
	Replicas int
	// selector is in protobuf, a fifth of its parsed size, since few are ever read.
	selector string
	// hash is the pod-template-hash that the selector asks for, or "".
	hash string

	// PinnedTo and Demand are what the owner's template gives the next pod.
	PinnedTo string
	Demand   *Demand
	template *ownerTemplate

	// MinReady is how long a new pod must be Ready before it counts.
	MinReady time.Duration
	Deleting bool
	// CanSurge marks a RollingUpdate Deployment with maxSurge above zero.
	CanSurge bool
	// Restless marks an owner whose template asks for a move.
	Restless bool
	// OnDelete marks a StatefulSet that upgrades a pod only when it is deleted.
	OnDelete bool
	// Ordered marks a StatefulSet that makes a pod only when those before it are Ready.
	Ordered bool
	// partition is the first ordinal that a StatefulSet's rollout updates.
	partition      int32
	UpdateRevision string
}

// ownerTemplate is what tells a pod's later changes from the way that it was made.
type ownerTemplate struct {
	sizes  []size
	labels bindingValues
}

// Key implements Object.
func (o *Owner) Key() Key { return o.key }

// Owner returns the named owner, or nil if it is gone, unreadable or of another kind.
func (c *Cluster) Owner(key Key) *Owner { return Get[*Owner](c, key) }

// Workload names the workload that this owner's pods belong to.
func (o *Owner) Workload() Key {
	if o.key.Kind == KindReplicaSet && o.hash != "" {
		return Key{KindDeployment, o.key.Namespace, strings.TrimSuffix(o.key.Name, "-"+o.hash)}
	}
	return o.key
}

// MakesPods is false for a Deployment and for an owner with no replicas. They have no Selector or Demand.
func (o *Owner) MakesPods() bool { return o.Demand != nil }

// Selector feeds the scheduler's default spread. It parses anew each time.
func (o *Owner) Selector() labels.Selector {
	var selector metav1.LabelSelector
	if selector.Unmarshal([]byte(o.selector)) != nil {
		return labels.Nothing()
	}
	return selectorOf(&selector)
}

func newOwner(kind Kind, meta *metav1.ObjectMeta, replicas *int32) *Owner {
	return &Owner{
		key: Key{kind, intern(meta.Namespace), meta.Name}, UID: meta.UID,
		Replicas: int(ptr.Deref(replicas, 1)), Deleting: meta.DeletionTimestamp != nil,
	}
}

// makes records what the owner's pods are like. Old ReplicaSets far outnumber
// live ones, and make none.
func (o *Owner) makes(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) *Owner {
	if o.Replicas > 0 && template != nil {
		demand := demandOf(&corev1.Pod{Spec: template.Spec}, false)
		o.PinnedTo, o.Demand = template.Spec.NodeName, &demand
		o.template = &ownerTemplate{sizesOf(&template.Spec), bindingValuesOf(template.Labels)}
		o.Restless = Marks(template.Annotations).Is(MarkMove, "true")
		if selector != nil {
			packed, _ := selector.Marshal() // strings always encode
			o.selector, o.hash = string(packed), selector.MatchLabels[appsv1.DefaultDeploymentUniqueLabelKey]
		}
	}
	return o
}

// ShrinkDeployment keeps what reseat needs of a Deployment.
func ShrinkDeployment(d *appsv1.Deployment) *Owner {
	owner := newOwner(KindDeployment, &d.ObjectMeta, d.Spec.Replicas)
	owner.MinReady = secondsOf(int64(d.Spec.MinReadySeconds))
	owner.CanSurge = d.Spec.Strategy.Type != appsv1.RecreateDeploymentStrategyType
	if update := d.Spec.Strategy.RollingUpdate; update != nil && update.MaxSurge != nil {
		surge, err := intstr.GetScaledValueFromIntOrPercent(update.MaxSurge, max(1, owner.Replicas), true)
		owner.CanSurge = owner.CanSurge && err == nil && surge > 0
	}
	return owner
}

// ShrinkReplicaSet keeps what reseat needs of a ReplicaSet.
func ShrinkReplicaSet(rs *appsv1.ReplicaSet) *Owner {
	owner := newOwner(KindReplicaSet, &rs.ObjectMeta, rs.Spec.Replicas).makes(rs.Spec.Selector, &rs.Spec.Template)
	owner.MinReady = secondsOf(int64(rs.Spec.MinReadySeconds))
	return owner
}

// ShrinkStatefulSet keeps what reseat needs of a StatefulSet.
func ShrinkStatefulSet(set *appsv1.StatefulSet) *Owner {
	owner := newOwner(KindStatefulSet, &set.ObjectMeta, set.Spec.Replicas).makes(set.Spec.Selector, &set.Spec.Template)
	owner.MinReady = secondsOf(int64(set.Spec.MinReadySeconds))
	owner.OnDelete = set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	owner.Ordered = set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	owner.UpdateRevision = set.Status.UpdateRevision
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil && update.Partition != nil {
		owner.partition = ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start + *update.Partition
	}
	return owner
}

// ShrinkReplicationController keeps what reseat needs of a ReplicationController.
func ShrinkReplicationController(rc *corev1.ReplicationController) *Owner {
	selector := &metav1.LabelSelector{MatchLabels: rc.Spec.Selector}
	owner := newOwner(KindReplicationController, &rc.ObjectMeta, rc.Spec.Replicas).makes(selector, rc.Spec.Template)
	owner.MinReady = secondsOf(int64(rc.Spec.MinReadySeconds))
	return owner
}

// ReusesName reports whether the pod's replacement is made only once the pod
// itself is gone.
func (t *PodClass) ReusesName() bool {
	return slices.Contains([]Kind{KindStatefulSet, KindDaemonSet}, t.Owner.Kind)
}

// BelongsToNode reports whether the pod is part of its node, and would not run elsewhere.
func (t *PodClass) BelongsToNode() bool { return t.Static || t.Owner.Kind == KindDaemonSet }
