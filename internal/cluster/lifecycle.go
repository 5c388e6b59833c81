package cluster

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Lifecycle is what a pod's spec declares about how it starts and stops.
type Lifecycle struct {
	// Grace is its terminationGracePeriodSeconds.
	Grace time.Duration
	// ProbeDelay is how long its probes may take to pass once its containers run.
	ProbeDelay time.Duration
	// Probed says that a readiness or startup probe, or a readiness gate, stands between running and Ready.
	Probed bool
}

// longestDelay bounds a declared delay, so that sums of them can't overflow.
const longestDelay = 24 * time.Hour

func secondsOf(seconds int64) time.Duration {
	return time.Duration(min(max(0, seconds), int64(longestDelay/time.Second))) * time.Second
}

func lifecycleOf(spec *corev1.PodSpec) Lifecycle {
	l := Lifecycle{Grace: secondsOf(ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)), Probed: len(spec.ReadinessGates) > 0}
	for i := range spec.Containers {
		container := &spec.Containers[i]
		l.ProbeDelay = max(l.ProbeDelay, probeDelayOf(container))
		l.Probed = l.Probed || container.ReadinessProbe != nil || container.StartupProbe != nil
	}
	// Sidecars start one after the other, and before the other containers.
	for i := range spec.InitContainers {
		l.ProbeDelay += probeDelayOf(&spec.InitContainers[i])
	}
	return l
}

// probeDelayOf uses the API server's defaults for the fields that are not set.
func probeDelayOf(container *corev1.Container) (delay time.Duration) {
	if probe := container.StartupProbe; probe != nil {
		delay = secondsOf(int64(probe.InitialDelaySeconds) + int64(cmp.Or(probe.PeriodSeconds, 10))*int64(cmp.Or(probe.FailureThreshold, 3)))
	}
	if probe := container.ReadinessProbe; probe != nil {
		delay += secondsOf(int64(probe.InitialDelaySeconds) + int64(cmp.Or(probe.PeriodSeconds, 10))*int64(cmp.Or(probe.SuccessThreshold, 1)))
	}
	return delay
}

// ReadyChanged returns when the pod last turned Ready or lost it, or zero if that is not recorded.
func (p *Pod) ReadyChanged() time.Time {
	for _, condition := range p.Conditions {
		if condition.State().Type == corev1.PodReady {
			return condition.Since()
		}
	}
	return time.Time{}
}

// longestStart is the most that is taken for a start. A pod that turned Ready later had lost Ready in between.
const longestStart = 15 * time.Minute

// TookToStart returns how long the pod took from its kubelet's first step to Ready, or zero if it doesn't show that.
func (p *Pod) TookToStart() time.Duration {
	if took := p.ReadyChanged().Sub(p.Started); p.Ready && !p.Started.IsZero() && took > 0 && took <= longestStart {
		return took
	}
	return 0
}

// crashMemory is how long after a crash the kubelet goes on doubling its restart back-off.
const crashMemory = 10 * time.Minute

// CrashedLately reports whether a container failed so recently that the pod may be in a crash loop.
func (p *Pod) CrashedLately(now time.Time) bool {
	return p.Detail != nil && p.Detail.LastCrash.Reason != "" && now.Sub(p.Detail.LastCrash.At) < crashMemory
}

// BackFromCrash reports whether the pod is Ready, and turned so soon after a crash.
func (p *Pod) BackFromCrash() bool {
	return p.Detail != nil && p.Ready && p.CrashedLately(p.ReadyChanged())
}

// StuckOn returns the error that keeps one of the pod's containers from running, or "".
func (p *Pod) StuckOn() string {
	for _, container := range p.Stopped() {
		switch reason := container.Reason; {
		case container.Kind == EphemeralContainer:
		case container.Terminated && (reason == "StartError" || reason == "ContainerCannotRun"):
			return reason
		// Every other reason for which a kubelet leaves a container waiting is an error.
		case !container.Terminated && reason != "" && reason != "ContainerCreating" && reason != "PodInitializing":
			return reason
		}
	}
	return ""
}

// AvailableAt returns when a Ready pod has been so for its owner's minReadySeconds. It is zero if the owner asks for none.
func AvailableAt(c *Cluster, pod *Pod) time.Time {
	if minReady := MinReady(c, pod); minReady > 0 && !pod.Assumed {
		return pod.ReadyChanged().Add(minReady)
	}
	return time.Time{}
}

// MinReady returns the minReadySeconds of the pod's owner, or zero if reseat can't read that.
func MinReady(c *Cluster, pod *Pod) time.Duration {
	if owner := cmp.Or(c.Owner(pod.Workload()), c.Owner(pod.OwnerKey())); owner != nil {
		return owner.MinReady
	}
	return 0
}

// Available reports whether the pod counts as a replica of its workload, as its owner counts them.
func Available(c *Cluster, pod *Pod, now time.Time) bool {
	return c.Serving(pod) && !now.Before(AvailableAt(c, pod))
}
