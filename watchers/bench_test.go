package watchers

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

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
	pod.SetGroupVersionKind(kindOf("pods"))
	data := must(runtime.Encode(plainProtobuf, pod))
	for name, decoder := range map[string]runtime.Decoder{"masked": maskedProtobuf, "unmasked": plainProtobuf} {
		b.Run(name, func(b *testing.B) {
			model := cluster.New()
			b.ReportAllocs()
			for b.Loop() {
				shrunk, _ := kinds[0].shrink(must(runtime.Decode(decoder, data)))
				Put(shrunk).Apply(model, func(_, _ cluster.Object) {})
			}
		})
	}
}
