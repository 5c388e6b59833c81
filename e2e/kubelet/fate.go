package kubelet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Fate is what becomes of a pod once it is bound.
type Fate struct {
	phase    corev1.PodPhase
	ready    bool
	waiting  string // why the containers are not running
	restarts int32
}

// The fates that need no detail.
var (
	Runs        = Fate{phase: corev1.PodRunning, ready: true}
	NeverReady  = Fate{phase: corev1.PodRunning}
	NeverStarts = Fate{phase: corev1.PodPending, waiting: "ContainerCreating"}
	CannotPull  = Fate{phase: corev1.PodPending, waiting: "ImagePullBackOff"}
	Fails       = Fate{phase: corev1.PodFailed}
	Succeeds    = Fate{phase: corev1.PodSucceeded}
)

// CrashLoops is the fate of a pod whose containers have each restarted so many times, and wait to do so again.
func CrashLoops(restarts int32) Fate {
	return Fate{phase: corev1.PodRunning, waiting: "CrashLoopBackOff", restarts: restarts}
}

// Status returns the pod's status under this fate. What is already so keeps its timestamps.
func (f Fate) Status(pod *corev1.Pod) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase = f.phase
	if status.StartTime == nil {
		status.StartTime = new(metav1.Now())
	}
	setCondition(&status, corev1.PodScheduled, true)
	setCondition(&status, corev1.PodInitialized, true)
	setCondition(&status, corev1.ContainersReady, f.ready)
	setCondition(&status, corev1.PodReady, f.ready)

	var state corev1.ContainerState
	switch {
	case f.phase == corev1.PodFailed:
		state.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}
	case f.phase == corev1.PodSucceeded:
		state.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed"}
	case f.waiting != "":
		state.Waiting = &corev1.ContainerStateWaiting{Reason: f.waiting}
	default:
		state.Running = &corev1.ContainerStateRunning{StartedAt: *status.StartTime}
	}
	status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, State: state, Ready: f.ready, RestartCount: f.restarts,
		})
	}
	return status
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	want := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		want.Status = corev1.ConditionTrue
	}
	switch i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); {
	case i < 0:
		status.Conditions = append(status.Conditions, want)
	case status.Conditions[i].Status != want.Status:
		status.Conditions[i] = want
	}
}

// IsReady reports whether a pod is Ready and not on its way out.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
