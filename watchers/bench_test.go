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

// replica is one pod of a typical Deployment.
func replica(name string) *corev1.Pod {
	pod := ct.Pod("web").On("node-of-"+name).Tolerates("spot").Avoids("web", corev1.LabelHostname).API
	pod.Name, pod.ManagedFields = name, []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(strings.Repeat(" ", 2500))}}
	token := corev1.Volume{Name: "kube-api-access-" + name, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}}
	container := &pod.Spec.Containers[0]
	pod.Spec.Volumes, container.VolumeMounts = []corev1.Volume{token}, []corev1.VolumeMount{{Name: token.Name, ReadOnly: true}}
	container.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz"}}}
	for i := range 12 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: "a value"})
	}
	pod.SetGroupVersionKind(kindOf("pods"))
	return pod
}

// BenchmarkReceivePod follows a pod from its bytes into the model, after a replica of it or after another pod.
func BenchmarkReceivePod(b *testing.B) {
	other := replica("b")
	other.Labels["track"] = "canary"
	for _, c := range []struct {
		name    string
		decoder runtime.Decoder
		second  *corev1.Pod
	}{{"replicas", maskedProtobuf, replica("b")}, {"unlike", maskedProtobuf, other}, {"unmasked", plainProtobuf, other}} {
		data := [...][]byte{must(runtime.Encode(plainProtobuf, replica("a"))), must(runtime.Encode(plainProtobuf, c.second))}
		b.Run(c.name, func(b *testing.B) {
			model, pods := cluster.New(), &shrinker{kind: kinds[0]}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				shrunk, _ := must(pods.transform(must(runtime.Decode(c.decoder, data[i%2])))).(*cached)
				Put(shrunk.Object).Apply(model, func(_, _ cluster.Object) {})
			}
		})
	}
}
