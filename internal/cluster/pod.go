package cluster

import (
	"cmp"
	"slices"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Pod is a shrunk Pod. What replicas have in common is in the shared PodClass.
type Pod struct {
	*PodClass
	Name string
	UID  types.UID
	// Node is "" until the pod is bound.
	Node string
	// Nominated is the node that an unscheduled pod is headed for: the one it has
	// preempted on, or its DaemonSet's choice.
	Nominated string

	Created time.Time
	// Started is zero until a kubelet has taken the pod.
	Started    time.Time
	Phase      corev1.PodPhase
	Conditions []Condition
	// Detail is nil for a pod that has had no trouble.
	Detail       *Detail
	Restarts     int32
	InitRestarts int32

	Ready       bool
	Terminating bool
	// Assumed marks a pod that is on its node only in a what-if.
	Assumed bool
	// createdBound marks a pod that its creator gave a nodeName.
	createdBound bool
	// resize is nil unless its requests may have been changed in place.
	resize *resize
	// standsFor is set only in a StandIn.
	standsFor *Pod
}

// Condition is a pod condition, in sixteen bytes.
type Condition struct {
	state unique.Handle[ConditionState]
	since int64
}

// ConditionState is what a Condition says.
type ConditionState struct {
	Type   corev1.PodConditionType
	Status corev1.ConditionStatus
	Reason string
}

// State returns what the condition says.
func (c Condition) State() ConditionState { return c.state.Value() }

// Since returns the time of the last transition, or zero if none is recorded.
func (c Condition) Since() time.Time {
	if c.since == 0 {
		return time.Time{}
	}
	return time.Unix(c.since, 0)
}

// Detail is the part of a pod's status that only troubled or finished pods have.
type Detail struct {
	// Reason is status.reason.
	Reason string
	// Unschedulable is the scheduler's account of why no node fits.
	Unschedulable string
	// Stopped are the containers that are waiting or have terminated.
	Stopped []StoppedContainer
	// LastCrash is the latest failure from which a container was restarted, or zero.
	LastCrash Crash
	// OOMKilled are the containers whose last run, before the present one, ended for want of memory.
	OOMKilled []StoppedContainer
	// Finalizers are kept only for a pod that is terminating.
	Finalizers []string
}

// OOMKilled is the reason for which a container ends when it runs out of memory.
const OOMKilled = "OOMKilled"

// Crash is the end of a container that failed by itself, and not because its node went down.
type Crash struct {
	Reason   string
	ExitCode int32
	At       time.Time
}

// ContainerKind tells regular, init and ephemeral containers apart.
type ContainerKind uint8

// The kinds of container. Sidecars are init containers.
const (
	RegularContainer ContainerKind = iota
	InitContainer
	EphemeralContainer
)

// StoppedContainer is the current state of a container that isn't running.
type StoppedContainer struct {
	Reason     string
	ExitCode   int32
	Kind       ContainerKind
	Terminated bool
}

// Key implements Object.
func (p *Pod) Key() Key { return Key{KindPod, p.Namespace, p.Name} }

func (p *Pod) String() string { return p.Namespace + "/" + p.Name }

// Finished reports whether the pod has succeeded or failed.
func (p *Pod) Finished() bool { return p.Phase == corev1.PodSucceeded || p.Phase == corev1.PodFailed }

// Live reports whether the pod has neither finished nor begun to terminate.
func (p *Pod) Live() bool { return !p.Terminating && !p.Finished() }

// AllRestarts counts the restarts of its containers, init containers included.
func (p *Pod) AllRestarts() int32 { return p.Restarts + p.InitRestarts }

// Stopped returns the containers that are waiting or have terminated.
func (p *Pod) Stopped() []StoppedContainer {
	if p.Detail == nil {
		return nil
	}
	return p.Detail.Stopped
}

// Finalizers returns those of a pod that is terminating.
func (p *Pod) Finalizers() []string {
	if p.Detail == nil {
		return nil
	}
	return p.Detail.Finalizers
}

// StatusReason returns status.reason.
func (p *Pod) StatusReason() string {
	if p.Detail == nil {
		return ""
	}
	return p.Detail.Reason
}

// Unschedulable returns why the scheduler last found no node, or "".
func (p *Pod) Unschedulable() string {
	if p.Detail == nil {
		return ""
	}
	return p.Detail.Unschedulable
}

// SameState reports whether two versions of a pod have the same phase,
// conditions and container states.
func (p *Pod) SameState(other *Pod) bool {
	return p.Phase == other.Phase && p.StatusReason() == other.StatusReason() && p.Started.Equal(other.Started) &&
		slices.Equal(p.Conditions, other.Conditions) && slices.Equal(p.Stopped(), other.Stopped())
}

// Serving reports whether the pod counts as a Ready replica: it is Ready, it is
// staying, and its node is alive.
func (c *Cluster) Serving(pod *Pod) bool {
	if !pod.Ready || !pod.Live() {
		return false
	}
	node := c.Node(pod.Node)
	return node != nil && node.Up()
}

// ShrinkPod keeps what reseat needs of a pod. It is safe for concurrent use.
func ShrinkPod(pod *corev1.Pod) *Pod {
	p := &Pod{
		PodClass: classOf(pod), Name: pod.Name, UID: pod.UID, Node: intern(pod.Spec.NodeName),
		Created: pod.CreationTimestamp.Time, Phase: corev1.PodPhase(intern(string(pod.Status.Phase))),
		Terminating: pod.DeletionTimestamp != nil, createdBound: createdBound(pod), resize: resizeOf(pod),
	}
	if p.Node == "" {
		p.Nominated = pod.Status.NominatedNodeName
		if p.Owner.Kind == KindDaemonSet {
			p.Nominated = daemonNode(pod.Spec.Affinity)
		}
	}
	if pod.Status.StartTime != nil {
		p.Started = pod.Status.StartTime.Time
	}

	detail := Detail{Reason: pod.Status.Reason}
	p.Conditions = make([]Condition, len(pod.Status.Conditions))
	for i := range pod.Status.Conditions {
		c := &pod.Status.Conditions[i]
		p.Conditions[i].state = unique.Make(ConditionState{c.Type, c.Status, c.Reason})
		if !c.LastTransitionTime.IsZero() {
			p.Conditions[i].since = c.LastTransitionTime.Unix()
		}
		switch {
		case c.Type == corev1.PodReady:
			p.Ready = c.Status == corev1.ConditionTrue
		case c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable && p.Node == "":
			detail.Unschedulable = intern(cmp.Or(c.Message, "the scheduler found no node that fits"))
		}
	}
	p.Restarts = detail.read(pod.Status.ContainerStatuses, RegularContainer)
	p.InitRestarts = detail.read(pod.Status.InitContainerStatuses, InitContainer)
	detail.read(pod.Status.EphemeralContainerStatuses, EphemeralContainer)
	if p.Terminating {
		detail.Finalizers = pod.Finalizers
	}
	if detail.Reason != "" || detail.Unschedulable != "" || detail.Stopped != nil || detail.LastCrash.Reason != "" || len(detail.Finalizers) > 0 {
		kept := detail
		p.Detail = &kept
	}
	return p
}

func (d *Detail) read(statuses []corev1.ContainerStatus, kind ContainerKind) (restarts int32) {
	for i := range statuses {
		restarts += statuses[i].RestartCount
		// After a boot, the kubelet gives Unknown as the reason for which every container ended.
		if last := statuses[i].LastTerminationState.Terminated; last != nil && last.Reason != "Unknown" && !last.FinishedAt.Time.Before(d.LastCrash.At) {
			d.LastCrash = Crash{intern(cmp.Or(last.Reason, "Error")), last.ExitCode, last.FinishedAt.Time}
		}
		if last := statuses[i].LastTerminationState.Terminated; last != nil && last.Reason == OOMKilled {
			d.OOMKilled = append(d.OOMKilled, StoppedContainer{Kind: kind, Reason: OOMKilled, Terminated: true, ExitCode: last.ExitCode})
		}
		switch state := &statuses[i].State; {
		case state.Waiting != nil:
			d.Stopped = append(d.Stopped, StoppedContainer{Kind: kind, Reason: intern(state.Waiting.Reason)})
		case state.Terminated != nil:
			d.Stopped = append(d.Stopped, StoppedContainer{
				Kind: kind, Reason: intern(state.Terminated.Reason), Terminated: true, ExitCode: state.Terminated.ExitCode,
			})
		}
	}
	return restarts
}

// daemonNode reads the node that the DaemonSet controller made a pod for.
func daemonNode(affinity *corev1.Affinity) string {
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return ""
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}
