package cluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// PinGate is the scheduling gate that keeps a move's replacement from the scheduler until it is nominated to its node.
const PinGate = "reseat.dev/pin"

// HasGate reports whether the pod has a scheduling gate.
func HasGate(pod *corev1.Pod, name string) bool {
	return slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: name})
}

// OldestPinGate returns when the oldest pod that has the PinGate was created, or zero if none has it.
func OldestPinGate(c *Cluster) (created time.Time) {
	for pod := range c.Unscheduled() {
		if pod.PinGated && pod.Live() && (created.IsZero() || pod.Created.Before(created)) {
			created = pod.Created
		}
	}
	return created
}
