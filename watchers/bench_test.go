package watchers

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

// BenchmarkReceivePod follows one pod from its bytes into the model.
func BenchmarkReceivePod(b *testing.B) {
	pod := ct.Pod("web").On("n1").Tolerates("spot").Avoids("web", corev1.LabelHostname).API
	pod.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(strings.Repeat(" ", 2500))}}
	container := &pod.Spec.Containers[0]
	container.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz"}}}
	for i := range 12 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: "a value"})
	}
	message, err := pod.Marshal()
	if err != nil {
		b.Fatal(err)
	}
	unmasked := *kinds[0]
	unmasked.unread = nil
	for name, k := range map[string]*kind{"masked": kinds[0], "unmasked": &unmasked} {
		b.Run(name, func(b *testing.B) {
			d, model := decoder{kind: k}, cluster.New()
			b.ReportAllocs()
			for b.Loop() {
				object, err := d.fromProtobuf(message)
				if err != nil {
					b.Fatal(err)
				}
				Put(k.shrink(object)).Apply(model, func(_, _ cluster.Object) {})
			}
		})
	}
}
