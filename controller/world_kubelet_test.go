package controller

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/watchers"
)

// fate is what becomes of a pod on its node. With the zero value it is Ready after startDelay, and stays so.
type fate struct {
	// mounts is how much longer it stays Pending, and boots how long it then runs before it is Ready.
	mounts, boots time.Duration
	// stuckOn is the reason for which its container waits, for as long as that is its fate.
	stuckOn string
	// crashesAfter is how long it is Ready after each start.
	crashesAfter time.Duration
	// stops is how long it takes to stop, in place of stopDelay.
	stops time.Duration
}

// A kubelet restarts a container at once after its first crash, and then after a wait that doubles.
const (
	firstRestartDelay   = 10 * time.Second
	longestRestartDelay = 5 * time.Minute
)

// doom gives a fate to the pods on a node, or for "" on all of them, from their next start or stop on.
func (w *world) doom(node string, doomed fate) {
	w.change(func() {
		w.quirks.fate = func(pod PodBuilder) fate {
			if node == "" || pod.API.Spec.NodeName == node {
				return doomed
			}
			return fate{}
		}
	})
}

func (w *world) fateOf(pod PodBuilder) fate {
	if w.quirks.fate == nil {
		return fate{}
	}
	return w.quirks.fate(pod)
}

// whileItRuns is after, for a step that a pod takes only if it has not been deleted by then.
func (w *world) whileItRuns(pod PodBuilder, d time.Duration, step func()) {
	w.after(d, func() {
		if pod.API.DeletionTimestamp == nil {
			step()
		}
	})
}

// admit starts a pod that has just been bound.
func (w *world) admit(pod PodBuilder) {
	w.whileItRuns(pod, startDelay+w.fateOf(pod).mounts, func() { w.start(pod) })
}

func (w *world) start(pod PodBuilder) {
	if w.quirks.start != nil {
		if started, odd := w.quirks.start(pod); odd {
			w.setPod(started)
			return
		}
	}
	switch fate := w.fateOf(pod); {
	case fate.stuckOn != "":
		w.setPod(pod.Waiting(fate.stuckOn))
		w.whileItRuns(pod, longestRestartDelay, func() { w.start(pod) })
	case fate.boots > 0:
		pod.API.Status.ContainerStatuses[0].State = corev1.ContainerState{}
		w.setPod(pod.Phase(corev1.PodRunning))
		w.whileItRuns(pod, fate.boots, func() { w.turnReady(pod) })
	default:
		w.turnReady(pod)
	}
}

func (w *world) turnReady(pod PodBuilder) {
	w.setPod(ready(pod))
	if name := pod.API.Labels["app"]; w.apps[name].kind() == cluster.KindStatefulSet {
		w.after(w.apps[name].minReady+createDelay, func() { w.reconcile(name) })
	}
	if lasts := w.fateOf(pod).crashesAfter; lasts > 0 {
		w.whileItRuns(pod, lasts, func() { w.crash(pod) })
	}
}

func (w *world) crash(pod PodBuilder) {
	now := metav1.NewTime(time.Now().Truncate(time.Second))
	w.apps[pod.API.Labels["app"]].lastCrash = time.Now()
	container, exit := &pod.API.Status.ContainerStatuses[0], corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1, FinishedAt: now}}
	container.State, pod.API.Status.Conditions[0].LastTransitionTime = exit, now
	w.setPod(pod.Unready())

	wait := time.Second
	if container.RestartCount > 0 {
		wait = min(firstRestartDelay<<min(container.RestartCount-1, 5), longestRestartDelay)
		w.whileItRuns(pod, firstRestartDelay/2, func() {
			container.State, container.LastTerminationState = corev1.ContainerState{}, exit
			w.setPod(pod.Waiting("CrashLoopBackOff"))
		})
	}
	w.whileItRuns(pod, wait, func() {
		container.LastTerminationState = exit
		w.start(pod.Restarts(container.RestartCount + 1))
	})
}

func ready(pod PodBuilder) PodBuilder {
	return pod.Edit(func(pod *corev1.Pod) {
		if pod.Status.Conditions[0].Status != corev1.ConditionTrue {
			pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(time.Now().Truncate(time.Second))
		}
		pod.Status.Phase, pod.Status.Conditions[0].Status = corev1.PodRunning, corev1.ConditionTrue
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{}
	})
}

// terminate deletes a pod. One that has a finalizer never goes.
func (w *world) terminate(pod PodBuilder) {
	name := pod.API.Labels["app"]
	w.setPod(pod.Terminating())
	w.after(createDelay, func() { w.reconcile(name) })
	if len(pod.API.Finalizers) > 0 {
		return
	}
	w.after(cmp.Or(w.fateOf(pod).stops, stopDelay), func() {
		delete(w.pods, pod.API.Name)
		w.send(cluster.KindPod, watchers.Delete(pod.Shrunk().Key()))
		if w.apps[name].kind() != cluster.KindReplicaSet {
			w.after(createDelay, func() { w.reconcile(name) })
		}
		w.schedule()
	})
}
