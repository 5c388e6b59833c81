package app

import (
	"context"
	"os"
	"runtime/debug"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"k8s.io/klog/v2"
)

// limitShare leaves a fifth of the container's limit for what Go doesn't count,
// which is mostly the program's own code.
const limitShare = 0.8

// gcPercent trades a little CPU for memory. Go's default lets the heap double, and
// nearly all of reseat's is the model, which stays.
const gcPercent = 50

// respectMemoryLimit makes the garbage collector work harder near the
// container's memory limit, and follows a resize. GOMEMLIMIT and GOGC override it.
func respectMemoryLimit(ctx context.Context, container memlimit.Provider) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	limit, err := memlimit.Set(memlimit.WithProvider(container), memlimit.WithRatio(limitShare), memlimit.WithRefreshInterval(ctx, time.Minute))
	// Outside a container there is no cgroup to read, and that is no fault.
	klog.FromContext(ctx).V(2).Info("Looked for a memory limit", "bytes", limit, "err", err)
}
