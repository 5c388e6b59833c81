package bed

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// History returns the states that a pod has shown so far, in order, even if it is gone. Each is its phase and the state
// of its first container, such as "Running: running, Ready" or "Running: waiting CrashLoopBackOff, 2 restarts after Error 1".
func (c *Cluster) History(pod *corev1.Pod) []string {
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	return slices.Clone(c.recorder.histories[pod.UID])
}

// AwaitHistory waits until a pod has shown these states in this order, with any others between them.
func (c *Cluster) AwaitHistory(pod *corev1.Pod, states ...string) {
	c.t.Helper()
	shown := false
	defer func() {
		if !shown {
			c.t.Logf("%s showed %q", pod.Name, c.History(pod))
		}
	}()
	c.Await(fmt.Sprintf("%s to show %q", pod.Name, states), func() bool {
		missing := states
		for _, state := range c.History(pod) {
			if len(missing) > 0 && state == missing[0] {
				missing = missing[1:]
			}
		}
		return len(missing) == 0
	})
	shown = true
}

func extendHistory(history []string, pod *corev1.Pod) []string {
	if len(pod.Status.ContainerStatuses) == 0 {
		return history
	}
	container := &pod.Status.ContainerStatuses[0]
	state := fmt.Sprintf("%s: running", pod.Status.Phase)
	if waiting := container.State.Waiting; waiting != nil {
		state = fmt.Sprintf("%s: waiting %s", pod.Status.Phase, waiting.Reason)
	} else if ended := container.State.Terminated; ended != nil {
		state = fmt.Sprintf("%s: terminated %s %d", pod.Status.Phase, ended.Reason, ended.ExitCode)
	}
	if container.Ready {
		state += ", Ready"
	}
	if last := container.LastTerminationState.Terminated; last != nil {
		state += fmt.Sprintf(", %d restarts after %s %d", container.RestartCount, last.Reason, last.ExitCode)
	}
	if len(history) > 0 && history[len(history)-1] == state {
		return history
	}
	return append(history, state)
}
