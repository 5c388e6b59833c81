package strategies

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
)

// containers says which containers count besides the regular ones.
type containers struct{ init, ephemeral bool }

func (c containers) count(container cluster.StoppedContainer) bool {
	return container.Kind == cluster.RegularContainer ||
		container.Kind == cluster.InitContainer && c.init || container.Kind == cluster.EphemeralContainer && c.ephemeral
}

// stoppedFor reports whether a container is waiting or terminated for one of the reasons. A kubelet
// restarts an OOM-killed container within moments, so for that reason its last state counts too.
func (c containers) stoppedFor(pod *cluster.Pod, reasons []string) bool {
	matches := func(container cluster.StoppedContainer) bool {
		return c.count(container) && slices.Contains(reasons, container.Reason)
	}
	return pod.Detail != nil && (slices.ContainsFunc(pod.Detail.Stopped, matches) || slices.ContainsFunc(pod.Detail.OOMKilled, matches))
}

// exitedWith reports whether a container is terminated with one of the codes.
func (c containers) exitedWith(pod *cluster.Pod, codes []int32) bool {
	return slices.ContainsFunc(pod.Stopped(), func(container cluster.StoppedContainer) bool {
		return c.count(container) && container.Terminated && slices.Contains(codes, container.ExitCode)
	})
}

// reached reports whether a moment has come. If not, it asks for a run then.
func (v *View) reached(moment time.Time) bool {
	if v.Now.Before(moment) {
		v.LookAgainAt(moment)
		return false
	}
	return true
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }
