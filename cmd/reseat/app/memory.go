package app

import (
	"context"
	"os"
	"runtime/debug"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// limitShare leaves a fifth of the container's limit for what Go doesn't count,
// which is mostly the program's own code.
const limitShare = 0.8

// These trade a little CPU for memory. Go's default lets the heap double, and nearly all of reseat's is the model,
// which stays. Reading the cluster makes the most garbage, and the heap is at its largest only afterwards.
const (
	gcPercentAtStart = 60
	gcPercentSynced  = 40
)

// respectMemoryLimit makes the garbage collector work harder near the
// container's memory limit, and follows a resize. GOMEMLIMIT and GOGC override it.
func respectMemoryLimit(ctx context.Context, container memlimit.Provider) {
	setGCPercent(gcPercentAtStart)
	limit, err := memlimit.Set(memlimit.WithProvider(container), memlimit.WithRatio(limitShare), memlimit.WithRefreshInterval(ctx, time.Minute))
	// Outside a container there is no cgroup to read, and that is no fault.
	klog.FromContext(ctx).V(2).Info("Looked for a memory limit", "bytes", limit, "err", err)
}

func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// collectSoonerOnceSynced returns when synced is true, or ctx has ended.
func collectSoonerOnceSynced(ctx context.Context, synced func() bool) {
	if wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) { return synced(), nil }) == nil {
		setGCPercent(gcPercentSynced)
	}
}
