package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The annotations in which a temporary write records its Undo.
const (
	// MarkReleased is on a pod that a surge has taken from its ReplicaSet. Such a
	// pod also has a label of this name, so that it can be listed.
	MarkReleased = "reseat.dev/released"
	// MarkSteered is on a node that has the SteerTaint.
	MarkSteered = "reseat.dev/steered"
)

// UndoVersion is the format of the Undo that this reseat writes.
const UndoVersion = 1

// ErrNewerUndo marks an Undo of which only the deadline and the writer can be trusted.
var ErrNewerUndo = errors.New("a newer reseat wrote it")

// Undo is how to take back a temporary write, and by when. Its JSON form is a
// stable format, and its first three fields are the same in every version.
type Undo struct {
	Version  int       `json:"version"`
	Deadline time.Time `json:"deadline"`
	// By is the state namespace of the installation that wrote it.
	By string `json:"by,omitempty"`
	// ReplicaSet is where a released pod came from.
	ReplicaSet Origin `json:"replicaSet,omitzero"`
	// Deployment controls a released pod meanwhile. Since is when it was released. Older marks have neither.
	Deployment Custodian `json:"deployment,omitzero"`
	Since      time.Time `json:"since,omitzero"`
}

// Origin is a released pod's ReplicaSet.
type Origin struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
	Hash string    `json:"podTemplateHash"`
}

// Custodian is a released pod's Deployment.
type Custodian struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// String returns the annotation's value.
func (u Undo) String() string {
	u.Deadline, u.Since = u.Deadline.UTC(), u.Since.UTC()
	text, _ := json.Marshal(u) // strings, a number and a time always marshal
	return string(text)
}

// Undo reads MarkReleased or MarkSteered. With an error it still returns the
// fields that it could read.
func (m Marks) Undo(key string) (Undo, error) {
	var undo Undo
	err := json.Unmarshal([]byte(m[key]), &undo)
	switch origin := undo.ReplicaSet; {
	case undo.Version > UndoVersion:
		err = ErrNewerUndo
	case err != nil:
	case undo.Version != UndoVersion:
		err = errors.New("it has no version")
	case key == MarkReleased && (origin.Name == "" || origin.UID == "" || origin.Hash == ""):
		err = errors.New("it names no ReplicaSet")
	}
	if err != nil {
		return undo, fmt.Errorf("the annotation %s can't be used: %w", key, err)
	}
	return undo, nil
}

// Released reports whether a surge has taken the pod from its ReplicaSet.
func (t *PodClass) Released() bool { return t.Marks.Has(MarkReleased) }

// Origin returns the ReplicaSet of a Deployment's pod.
func (t *PodClass) Origin() Origin { return Origin{t.Owner.Name, t.Owner.UID, t.Revision} }

// rejoin keeps a released pod in its workload. Its labels stay as the scheduler sees them.
func (t *PodClass) rejoin() {
	undo, _ := t.Marks.Undo(MarkReleased) // whatever can be read is better than a bare pod
	origin := undo.ReplicaSet
	if origin.Name == "" || origin.Hash == "" {
		return
	}
	t.Owner, t.Revision = OwnerRef{KindReplicaSet, origin.Name, origin.UID, true}, origin.Hash
	if !t.OwnedBy(string(KindReplicaSet)) {
		t.OwnerKinds = append(t.OwnerKinds, string(KindReplicaSet))
	}
	owned := *t
	owned.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: origin.Hash}
	t.workload = workloadOf(&owned)
}

// Unlabelled returns the pod as the scheduler will see it once it is released.
func (p *Pod) Unlabelled() *Pod {
	pod, class := *p, *p.PodClass
	class.Labels = maps.Clone(class.Labels)
	delete(class.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	pod.PodClass = &class
	return &pod
}

// IsSteerTaint reports whether a taint is reseat's own.
func IsSteerTaint(taint corev1.Taint) bool { return taint.Key == SteerTaint }

// WithSteerTaint returns a copy of the taints that has reseat's own once, or not at all.
func WithSteerTaint(taints []corev1.Taint, present bool) []corev1.Taint {
	taints = slices.DeleteFunc(slices.Clone(taints), IsSteerTaint)
	if present {
		return append(taints, corev1.Taint{Key: SteerTaint, Effect: corev1.TaintEffectPreferNoSchedule})
	}
	return taints
}

// Steered reports whether the node has the SteerTaint.
func (n *Node) Steered() bool { return slices.ContainsFunc(n.Taints, IsSteerTaint) }

// AsSteered returns the node with the SteerTaint, or without it.
func (n *Node) AsSteered(steered bool) *Node {
	node := *n
	node.Taints = WithSteerTaint(n.Taints, steered)
	return &node
}
