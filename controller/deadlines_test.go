package controller

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

func probed(pod PodBuilder, delay int32) PodBuilder {
	return pod.Edit(func(pod *corev1.Pod) {
		pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{InitialDelaySeconds: delay}
	})
}

func graced(pod PodBuilder, seconds int64) PodBuilder {
	return pod.Edit(func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = &seconds })
}

func tookToStart(pod PodBuilder, took time.Duration) PodBuilder {
	return pod.Edit(func(pod *corev1.Pod) {
		pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(pod.Status.StartTime.Add(took))
	})
}

func TestSlowIsNotFailed(t *testing.T) {
	for name, tc := range map[string]struct {
		shape func(PodBuilder) PodBuilder
		fate  fate
	}{
		"as its probe declares":         {func(pod PodBuilder) PodBuilder { return probed(pod, 120) }, fate{boots: 125 * time.Second}},
		"for longer than a move may be": {func(pod PodBuilder) PodBuilder { return probed(pod, 600) }, fate{boots: 605 * time.Second}},
		"as the old pod was":            {func(pod PodBuilder) PodBuilder { return tookToStart(pod, 90*time.Second) }, fate{mounts: 100 * time.Second}},
		"to attach a volume": {func(pod PodBuilder) PodBuilder {
			return pod.Volume(corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{IQN: pod.API.Name}})
		}, fate{mounts: 40 * time.Second}},
		"for an operator's pod to stop": {func(pod PodBuilder) PodBuilder {
			return graced(pod, 600).OwnedBy(operator, pod.API.Name)
		}, fate{stops: 8 * time.Minute}},
		"for a StatefulSet's pod to stop": {func(pod PodBuilder) PodBuilder {
			return graced(pod, 600).OwnedBy(cluster.KindStatefulSet, pod.API.Name)
		}, fate{stops: 8 * time.Minute}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.setNodes(Node("n1").Taint(retired), Node("n2"))
				for i := range 7 {
					w.deploy(tc.shape(Pod(fmt.Sprint("app", i))), "n1")
				}
				w.doom("", tc.fate)
				p := w.run(under(t, taints))
				w.pass(time.Hour)
				p.expectLogged(7, "Move ended", "Helped")
				p.expectLogged(0, "overdue")
			})
		})
	}
}

func TestAReplacementMayWaitForTheOldPodsHostPort(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.plainNodes("n1")
		for i := range int32(4) {
			w.deploy(Pod(fmt.Sprint("app", i)).HostPort(8000+i), "n1")
			w.editPods(fmt.Sprint("app", i), func(pod PodBuilder) PodBuilder { return pod.Restarts(5) })
		}
		w.doom("", fate{stops: 30 * time.Second})
		p := w.run(under(t, restarts))
		w.pass(time.Hour)
		p.expectLogged(4, "Move ended", "Helped")
		p.expectLogged(0, "overdue")
	})
}

func TestASetsNextPodWaitsUntilTheLastIsAvailable(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("db").OwnedBy(cluster.KindStatefulSet, "db"), "n1", "n1", "n1")
		w.setMinReady("db", 10*time.Minute)
		p := w.run(under(t, taints))
		w.pass(time.Hour)
		expectFloorKept(t, w.expectEvictions(3), nil)
		p.expectLogged(3, "Move ended", "Helped")
		p.expectLogged(0, "overdue")
	})
}

func TestAStuckFinalizerIsNamed(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.setNodes(Node("n1").Taint(retired), Node("n2"))
		w.deploy(Pod("db").OwnedBy(cluster.KindStatefulSet, "db").Edit(func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/backup"} }), "n1")
		p := w.run(under(t, taints))
		w.pass(time.Minute)
		p.expectLogged(1, "overdue", "the finalizer example.com/backup")
		w.pass(time.Hour)
		p.expectLogged(0, "quota")
	})
}

func TestASurgeWaitsOutALongMinReadySeconds(t *testing.T) {
	simulate(t, 1, func(w *world) {
		surging(w)
		w.setMinReady("web", 10*time.Minute)
		p := w.run(withSurge)
		w.pass(10 * time.Minute)
		w.expectEvictions(0)
		w.pass(time.Minute)
		w.expectEvictions(1)
		p.expectLogged(1, "Released pod")
	})
}

func TestASurgesOldPodStaysAFewSecondsMore(t *testing.T) {
	for name, tc := range map[string]struct {
		pod      PodBuilder
		warnings int
	}{"with a probe": {probed(Pod("web"), 0), 0}, "without": {Pod("web"), 1}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.setNodes(Node("n1").Taint(retired), Node("n2"))
				w.deploy(tc.pod.Annotate(cluster.MarkSurge, "true"), "n1")
				p := w.run(withSurge)
				w.pass(time.Minute)
				if overlap := w.expectEvictions(1)[0].at - startDelay; overlap < 5*time.Second || overlap > 6*time.Second {
					t.Errorf("both pods were Ready for %s", overlap)
				}
				p.expectLogged(tc.warnings, "Warning", "no readiness probe")
			})
		})
	}
}

func TestAnOldSoftEvictionTakesNoPlaceInFlight(t *testing.T) {
	for age, want := range map[time.Duration]int{time.Minute: 0, 3 * 365 * 24 * time.Hour: 1} {
		t.Run(age.String(), func(t *testing.T) {
			simulate(t, 1, func(w *world) {
				w.setNodes(Node("n1").Taint(retired), Node("n2"), Node("n3"))
				mark := fmt.Sprintf(`{"timestamp":%q}`, Now.Add(-age).Format(time.RFC3339))
				w.deploySingles(Pod("marked").Annotate(cluster.MarkSoftEviction, mark), 20, "n3")
				w.deploy(Pod("web"), "n1")
				p := w.run(under(t, taints))
				w.pass(time.Minute)
				if w.expectEvictions(want); want == 0 {
					p.expectHeld(move.Throttled)
				}
			})
		})
	}
}
