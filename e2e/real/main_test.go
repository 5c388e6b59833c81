//go:build real && linux

package real

import (
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/e2e/bed"
)

const retired = "retired:NoSchedule"

func TestMain(m *testing.M) { os.Exit(Main(m)) }

// small describes nodes that a machine with two cores can make.
func small(names ...string) (nodes []*bed.NodeSpec) {
	for _, name := range names {
		nodes = append(nodes, bed.Node(name).Size("2", "4Gi"))
	}
	return nodes
}

// app shapes a workload: its pods know their node, and run the program in the folder app with these flags.
func app(flags ...string) func(*bed.Workload) *bed.Workload {
	return func(w *bed.Workload) *bed.Workload {
		return w.Requests("75m", "150Mi").With(func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Containers[0].Args = flags
			pod.Spec.Containers[0].Env = []corev1.EnvVar{{
				Name: "NODE_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}},
			}}
		})
	}
}
