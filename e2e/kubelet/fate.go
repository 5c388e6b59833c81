package kubelet

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A real kubelet restarts a container at once after its first crash. After that it waits, twice as long each time.
const (
	firstBackOff = 10 * time.Second
	// doublings stops the wait growing at about five minutes.
	doublings = 5
)

// A Fate is what becomes of a pod once it is bound: a series of stages, of which the last goes on for ever.
type Fate struct {
	stages []stage
	// loop is set for a fate with no last stage. It follows the stages, round after round.
	loop *crashLoop
}

// The fates that need no detail.
var (
	Runs        = through(ready)
	NeverReady  = through(unready)
	NeverStarts = through(pending("ContainerCreating"))
	CannotPull  = through(pending("ImagePullBackOff"))
	// LacksImage is the fate of a pod that may not pull its image, on a node that doesn't have it.
	LacksImage = through(pending("ErrImageNeverPull"))
	// CannotRun is the fate of a pod whose command the runtime can't start.
	CannotRun = through(stage{phase: corev1.PodRunning, waiting: "RunContainerError", exit: startError})
	Fails     = through(stage{phase: corev1.PodFailed, exit: crash})
	Succeeds  = through(stage{phase: corev1.PodSucceeded, exit: completion})
)

// StartsAfter is the fate of a pod that is slow to get its image or its volumes, and is Ready as soon as it has them.
func StartsAfter(d time.Duration) Fate {
	return through(pending("ContainerCreating").lasting(d), ready)
}

// ReadyAfter is the fate of a pod that runs at once, and is slow to pass its probe.
func ReadyAfter(d time.Duration) Fate { return through(unready.lasting(d), ready) }

// UnreadyAfter is the fate of a pod that is Ready for a while, and then fails its probe for good. It never restarts.
func UnreadyAfter(d time.Duration) Fate { return through(ready.lasting(d), unready) }

// CrashesOnceAfter is the fate of a pod that is Ready for a while, crashes, and is healthy after one restart.
func CrashesOnceAfter(d time.Duration) Fate {
	return through(ready.lasting(d), crashed.lasting(firstBackOff/10), ready)
}

// CrashesAfter is the fate of a pod that is Ready for a while and then crashes, and does so again after each restart.
// It cycles through running, terminated and CrashLoopBackOff. With no probe it is Ready whenever it runs. With one, it
// is Ready only the first time.
func CrashesAfter(d time.Duration) Fate { return CrashesAndBacksOff(d, firstBackOff) }

// CrashesAndBacksOff is CrashesAfter with another first back-off than the kubelet's 10 s, for a quicker loop.
func CrashesAndBacksOff(after, backOff time.Duration) Fate {
	return Fate{
		stages: []stage{ready.lasting(after), crashed.lasting(backOff / 10)},
		loop:   &crashLoop{runs: after, backOff: backOff},
	}
}

// CrashLoops is the fate of a pod whose containers have each restarted so many times, and wait to do so again.
func CrashLoops(restarts int32) Fate {
	waiting := backingOff
	waiting.restarts = restarts
	return through(waiting)
}

func through(stages ...stage) Fate { return Fate{stages: stages} }

// stage returns the nth stage, counted from 0, and whether it is the last.
func (f Fate) stage(n int) (s stage, last bool) {
	if f.loop != nil && n >= len(f.stages) {
		return f.loop.stage(n - len(f.stages)), false
	}
	return f.stages[n], f.loop == nil && n == len(f.stages)-1
}

type crashLoop struct{ runs, backOff time.Duration }

func (l *crashLoop) stage(n int) stage {
	const perRound = 3
	// A kubelet reports the back-off only when it next looks at the pod, so the exit shows for most of the first one.
	exitShows := l.backOff * 4 / 5
	return [perRound]stage{
		{phase: corev1.PodRunning, readiness: readyUnlessProbed, lasts: l.runs},
		crashed.lasting(exitShows),
		backingOff.lasting(l.backOff<<min(n/perRound, doublings) - exitShows),
	}[n%perRound]
}

// stopped is the stage in which a deleted pod ends. It succeeds only if it was running and stopped when asked to.
func stopped(pod *corev1.Pod, killed bool) stage {
	statuses := pod.Status.ContainerStatuses
	switch {
	case len(statuses) == 0 || statuses[0].State.Running == nil:
		last := neverRan
		if len(statuses) > 0 {
			if ended := lastExit(&statuses[0]); ended != nil {
				last = exit{ended.Reason, ended.ExitCode}
			}
		}
		return stage{phase: corev1.PodFailed, exit: last}
	case killed:
		return stage{phase: corev1.PodFailed, exit: sigkill}
	case pod.Spec.RestartPolicy != corev1.RestartPolicyAlways:
		// A Job would take a clean exit for finished work.
		return stage{phase: corev1.PodFailed, exit: sigterm}
	}
	return stage{phase: corev1.PodSucceeded, exit: completion}
}
