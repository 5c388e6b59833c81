//go:build real && linux

package real

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/e2e/bed"
)

// The simulated kubelets are tested for the same states, so this shows when a release of Kubernetes departs from them.
func TestKubeletShowsTheSimulatedStates(t *testing.T) {
	t.Parallel()
	c := New(t)
	c.AddNodes(small("n1", "n2")...)
	c.Deploy(
		bed.Pod("deleted").On("n1"),
		bed.Pod("survivor").On("n2").Tolerates(corev1.TaintNodeUnreachable).Tolerates(corev1.TaintNodeNotReady),
		app("--crash-after=2s")(bed.Pod("loop")).On("n1").Unready(),
		bed.Pod("no-image").On("n1").Unready().With(func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Containers[0].Image, pod.Spec.Containers[0].ImagePullPolicy = "localhost/missing:1", corev1.PullNever
		}),
		bed.Pod("no-command").On("n1").Unready().With(func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Containers[0].Command = []string{"/missing"}
		}),
	)
	deleted := c.Pods("deleted")[0]

	c.Delete(deleted)
	c.PowerOff("n2")
	c.PowerOn("n2")

	c.AwaitHistory(deleted, "Succeeded: terminated Completed 0")
	c.AwaitHistory(c.Pods("survivor")[0], "Running: terminated Unknown 255", "Running: running, Ready, 1 restarts after Unknown 255")
	c.AwaitHistory(c.Pods("loop")[0], "Running: running, Ready", "Running: terminated Error 1", "Running: running, Ready, 1 restarts after Error 1")
	c.AwaitHistory(c.Pods("no-image")[0], "Pending: waiting ErrImageNeverPull")
	c.AwaitHistory(c.Pods("no-command")[0], "Running: waiting RunContainerError, 0 restarts after StartError 128")
}
