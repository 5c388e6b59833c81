// Package clustertest builds small clusters for tests. Its builders make real
// API objects, default whatever a case is not about, and shrink them as the
// watchers would.
package clustertest

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
)

// Namespace is where pods are unless a case says otherwise. It has opted in.
const Namespace = "apps"

// Now is the moment at which cases take place, and where testing/synctest's
// clock starts. Nodes and pods were made an hour before it.
var Now = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

var longAgo = metav1.NewTime(Now.Add(-time.Hour))

// Part is a piece of a cluster.
type Part interface {
	Objects() []cluster.Object
}

// Objects is a Part made of objects that are already shrunk.
type Objects []cluster.Object

// Objects implements Part.
func (o Objects) Objects() []cluster.Object { return o }

// Cluster builds a model.
func Cluster(parts ...Part) *cluster.Cluster {
	c := cluster.New()
	Put(c, NamespaceWith(Namespace, cluster.MarkEnabled, "true"))
	Put(c, parts...)
	return c
}

// Put adds parts to a model, or replaces them.
func Put(c *cluster.Cluster, parts ...Part) {
	for _, part := range parts {
		for _, object := range part.Objects() {
			c.Put(object)
		}
	}
}

// NamespaceWith builds a namespace with annotations, given as keys and values.
func NamespaceWith(name string, annotations ...string) Objects {
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}, Annotations: pairs(annotations)}
	return Objects{cluster.ShrinkNamespace(&corev1.Namespace{ObjectMeta: meta})}
}

// Budget builds a PodDisruptionBudget over the pods labelled app.
func Budget(name, app string, status policyv1.PodDisruptionBudgetStatus) Objects {
	return Objects{cluster.ShrinkBudget(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: App(app)},
		Status:     status,
	})}
}

// App selects the pods of one Deployment.
func App(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func pairs(keysAndValues []string) map[string]string {
	m := map[string]string{}
	for i := 0; i+1 < len(keysAndValues); i += 2 {
		m[keysAndValues[i]] = keysAndValues[i+1]
	}
	return m
}

// NetworkVolume is a ReadWriteOnce claim, bound to a volume that every node can reach.
func NetworkVolume(claim string) Objects {
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	return Objects{
		&cluster.Claim{Namespace: Namespace, Name: claim, AccessModes: modes, Bound: true, Volume: "pv-" + claim},
		cluster.ShrinkPersistentVolume(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pv-" + claim}, Spec: corev1.PersistentVolumeSpec{AccessModes: modes}}),
	}
}
