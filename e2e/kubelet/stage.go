package kubelet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A stage is one state of all a pod's containers. With neither waiting nor exit, they run.
type stage struct {
	phase     corev1.PodPhase
	readiness readiness
	waiting   string
	// exit is how the containers ended. For those that wait, it is their last state.
	exit exit
	// restarts is the least that the restart count shows.
	restarts int32
	lasts    time.Duration
}

type readiness int

const (
	notReady readiness = iota
	isReady
	readyUnlessProbed
)

type exit struct {
	reason string
	code   int32
}

var (
	completion = exit{"Completed", 0}
	crash      = exit{"Error", 1}
	startError = exit{"StartError", 128}
	sigkill    = exit{"Error", 137}
	sigterm    = exit{"Error", 143}
	neverRan   = exit{"ContainerStatusUnknown", 137}
	powerLoss  = exit{"Unknown", 255}
)

var (
	ready      = stage{phase: corev1.PodRunning, readiness: isReady}
	unready    = stage{phase: corev1.PodRunning}
	crashed    = stage{phase: corev1.PodRunning, exit: crash}
	backingOff = stage{phase: corev1.PodRunning, waiting: "CrashLoopBackOff", exit: crash}
	afterBoot  = stage{phase: corev1.PodRunning, exit: powerLoss}
)

func pending(reason string) stage { return stage{phase: corev1.PodPending, waiting: reason} }

func (s stage) lasting(d time.Duration) stage {
	s.lasts = d
	return s
}

// status returns the pod's status in this stage. What is already so keeps its timestamps.
func (s stage) status(pod *corev1.Pod) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase = s.phase
	if s.phase == corev1.PodRunning && s.exit != (exit{}) && pod.Spec.RestartPolicy == corev1.RestartPolicyNever && s.waiting == "" {
		status.Phase = corev1.PodFailed
	}
	if status.StartTime == nil {
		status.StartTime = new(metav1.Now())
	}
	allReady := true
	status.ContainerStatuses = make([]corev1.ContainerStatus, len(pod.Spec.Containers))
	for i := range pod.Spec.Containers {
		var before corev1.ContainerStatus
		if i < len(pod.Status.ContainerStatuses) {
			before = pod.Status.ContainerStatuses[i]
		}
		status.ContainerStatuses[i] = s.containerStatus(&pod.Spec.Containers[i], &before)
		allReady = allReady && status.ContainerStatuses[i].Ready
	}
	setCondition(&status, corev1.PodScheduled, true)
	setCondition(&status, corev1.PodInitialized, true)
	setCondition(&status, corev1.ContainersReady, allReady)
	setCondition(&status, corev1.PodReady, allReady)
	return status
}

func (s stage) containerStatus(container *corev1.Container, before *corev1.ContainerStatus) corev1.ContainerStatus {
	probed := container.ReadinessProbe != nil || container.StartupProbe != nil
	status := corev1.ContainerStatus{
		Name: container.Name, Image: container.Image,
		Ready:                s.readiness == isReady || s.readiness == readyUnlessProbed && !probed,
		RestartCount:         max(before.RestartCount, s.restarts),
		LastTerminationState: before.LastTerminationState,
	}
	switch ended := lastExit(before); {
	case s.waiting != "":
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: s.waiting}
		if s.exit != (exit{}) {
			ended = s.exit.of(before)
		}
		status.LastTerminationState.Terminated = ended
	case s.exit != (exit{}):
		status.State.Terminated = s.exit.of(before)
	case before.State.Running != nil:
		status.State = before.State
	default:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: metav1.Now()}
		if ended != nil {
			status.RestartCount++
			status.LastTerminationState.Terminated = ended
		}
	}
	status.Started = new(status.State.Running != nil)
	return status
}

// lastExit tells how a container last ended, or nil if it never has.
func lastExit(container *corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
}

// of describes this exit of a container. One that has already ended in this way keeps its timestamps.
func (e exit) of(container *corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	now := metav1.Now()
	ended := &corev1.ContainerStateTerminated{Reason: e.reason, ExitCode: e.code, StartedAt: now, FinishedAt: now}
	if running := container.State.Running; running != nil {
		ended.StartedAt = running.StartedAt
	} else if last := lastExit(container); last != nil && e == (exit{last.Reason, last.ExitCode}) {
		return last
	}
	return ended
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
