package rules

import (
	"cmp"
	"time"

	"reseat.dev/reseat/internal/cluster"
)

const (
	// usualStart stands in for the start-up time of a pod that doesn't show its own.
	usualStart = 10 * time.Second
	// usualAttach is added to that for a pod whose volume must be detached and attached.
	usualAttach = 30 * time.Second
)

// StartTime expects a replacement to take as long to turn Ready as its pod once did.
func StartTime(pod *cluster.Pod) time.Duration {
	usual := usualStart
	if len(pod.Volumes.Claims)+len(pod.Volumes.Disks) > 0 {
		usual += usualAttach
	}
	if pod.Ready && !pod.Started.IsZero() && pod.ReadyChanged().Equal(pod.Started) {
		return time.Second // times are stored in whole seconds
	}
	return cmp.Or(pod.TookToStart(), usual)
}

// Downtime estimates for how long moving the pod would leave its workload with no Ready pod.
func (ctx *Context) Downtime(pod *cluster.Pod) time.Duration {
	workload := ctx.Cluster.Workload(pod.Workload())
	if !pod.Ready || !pod.Live() || workload == nil || ctx.Flags.Surge && wantsSurge(ctx, pod) {
		return 0
	}
	for _, other := range workload.Pods {
		if other.UID != pod.UID && ctx.Cluster.Serving(other) {
			return 0
		}
	}
	return StartTime(pod)
}
