package strategies

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
)

func withInit(pod PodBuilder, status corev1.ContainerStatus) PodBuilder {
	return pod.Edit(func(pod *corev1.Pod) {
		pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, status)
	})
}

func exited(code int32, reason string) corev1.ContainerStatus {
	return corev1.ContainerStatus{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason}}}
}

func alone(pods ...Part) *cluster.Cluster { return Cluster(append(pods, Node("a"))...) }

func TestRestarts(t *testing.T) {
	web := func() PodBuilder { return Pod("web").On("a") }
	split := withInit(web().Restarts(3), corev1.ContainerStatus{RestartCount: 2})
	moveCases{
		"below the threshold":           {"podRestartThreshold: 5", alone(web().Restarts(4)), nil},
		"at it":                         {"podRestartThreshold: 5", alone(web().Restarts(5)), moves("web")},
		"init containers don't count":   {"podRestartThreshold: 5", alone(split), nil},
		"unless they are asked for":     {"podRestartThreshold: 5, includingInitContainers: true", alone(split), moves("web")},
		"a state must match":            {"podRestartThreshold: 5, states: [CrashLoopBackOff]", alone(web().Restarts(5)), nil},
		"and does":                      {"podRestartThreshold: 5, states: [CrashLoopBackOff]", alone(web().Restarts(5).Waiting("CrashLoopBackOff")), moves("web")},
		"the most restarts go first":    {"podRestartThreshold: 5", alone(web().Restarts(5), web().Copy("worse").Restarts(9)), moves("worse", "web")},
		"a terminating pod has no need": {"podRestartThreshold: 5", alone(web().Restarts(5).Terminating()), nil},
	}.check(t, "RemovePodsHavingTooManyRestarts")
}

func TestFailedPods(t *testing.T) {
	failed := func() PodBuilder { return Pod("job").On("a").OwnedBy(cluster.KindJob, "job").Phase(corev1.PodFailed) }
	evicted := failed().Edit(func(pod *corev1.Pod) { pod.Status.Reason = "Evicted" })
	moveCases{
		"an hour-old failed pod goes": {"", alone(failed()), moves("job")},
		"a younger one stays":         {"", alone(failed().Created(Now.Add(-time.Minute))), nil},
		"so does one that succeeded":  {"", alone(failed().Phase(corev1.PodSucceeded)), nil},
		"an owner kind is excluded":   {"excludeOwnerKinds: [Job]", alone(failed()), nil},
		"the pod's reason matches":    {"reasons: [Evicted]", alone(evicted), moves("job")},
		"another reason doesn't":      {"reasons: [OOMKilled]", alone(evicted), nil},
		"an init container's code":    {"exitCodes: [3]", alone(withInit(failed(), exited(3, "Error"))), nil},
		"counts if that is asked for": {"exitCodes: [3], includingInitContainers: true", alone(withInit(failed(), exited(3, "Error"))), moves("job")},
	}.check(t, "RemoveFailedPods")
}

func TestLifetime(t *testing.T) {
	aged := func(seconds int) PodBuilder {
		return Pod("web").On("a").Created(Now.Add(-time.Duration(seconds) * time.Second))
	}
	const unreadyFor = "conditions: [{type: Ready, status: 'False', minTimeSinceLastTransitionSeconds: "
	moveCases{
		"at the limit a pod stays":       {"maxPodLifeTimeSeconds: 300", alone(aged(300)), nil},
		"above it the pod goes":          {"maxPodLifeTimeSeconds: 300", alone(aged(301)), moves("web")},
		"the oldest goes first":          {"maxPodLifeTimeSeconds: 300", alone(aged(301), aged(999).Copy("zed")), moves("zed", "web")},
		"every filter must hold":         {"maxPodLifeTimeSeconds: 300, states: [Pending]", alone(aged(301)), nil},
		"an unscheduled pod is reached":  {"maxPodLifeTimeSeconds: 300, states: [Pending]", alone(aged(301).On("")), moves("web")},
		"a waiting reason is a state":    {"states: [ImagePullBackOff]", alone(aged(1).Waiting("ImagePullBackOff")), moves("web")},
		"an exit code matches":           {"exitCodes: [1], includingInitContainers: true", alone(withInit(aged(1), exited(1, "Error"))), moves("web")},
		"an owner kind is required":      {"maxPodLifeTimeSeconds: 1, ownerKinds: {include: [Job]}", alone(aged(9)), nil},
		"a condition has held that long": {unreadyFor + "3600}]", alone(aged(9).Unready()), moves("web")},
		"or has not":                     {unreadyFor + "3601}]", alone(aged(9).Unready()), nil},
		"or says something else":         {unreadyFor + "1}]", alone(aged(9)), nil},
	}.check(t, "PodLifeTime")
}

func TestLifetimeAsksForARunWhenThePodIsDue(t *testing.T) {
	w := newWilling(t, "PodLifeTime: {maxPodLifeTimeSeconds: 300}", alone(Pod("web").On("a").Created(Now))).run()
	if want := Now.Add(301 * time.Second); !w.again.Equal(want) {
		t.Errorf("it asks for a run at %s, want %s", w.again, want)
	}
}
