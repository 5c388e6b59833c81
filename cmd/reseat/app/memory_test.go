package app

import (
	"errors"
	"math"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const gib = 1 << 30

// asAtStart gives the test the collector's defaults, and afterwards puts back what it had.
func asAtStart(t *testing.T) {
	t.Helper()
	t.Setenv("GOMEMLIMIT", "")
	t.Setenv("GOGC", "")
	limit, percent := debug.SetMemoryLimit(math.MaxInt64), debug.SetGCPercent(100)
	t.Cleanup(func() {
		debug.SetMemoryLimit(limit)
		debug.SetGCPercent(percent)
	})
}

func TestTheCollectorAimsBelowTheContainersLimit(t *testing.T) {
	for name, tc := range map[string]struct {
		container memlimit.Provider
		variable  string
		limit     int64
		percent   int
	}{
		"a limit":            {container: memlimit.Limit(10 * gib), limit: 8 * gib, percent: 60},
		"no limit":           {container: func() (uint64, error) { return 0, memlimit.ErrNoLimit }, limit: math.MaxInt64, percent: 60},
		"no cgroup":          {container: func() (uint64, error) { return 0, errors.ErrUnsupported }, limit: math.MaxInt64, percent: 60},
		"GOMEMLIMIT decides": {container: memlimit.Limit(10 * gib), variable: "GOMEMLIMIT", limit: math.MaxInt64, percent: 60},
		"GOGC decides":       {container: memlimit.Limit(10 * gib), variable: "GOGC", limit: 8 * gib, percent: 100},
	} {
		t.Run(name, func(t *testing.T) {
			asAtStart(t)
			if tc.variable != "" {
				t.Setenv(tc.variable, "off")
			}
			respectMemoryLimit(t.Context(), tc.container)
			if limit, percent := debug.SetMemoryLimit(-1), debug.SetGCPercent(100); limit != tc.limit || percent != tc.percent {
				t.Errorf("the limit is %d at GOGC=%d, want %d at %d", limit, percent, tc.limit, tc.percent)
			}
		})
	}
}

func TestTheCollectorFollowsAResize(t *testing.T) {
	asAtStart(t)
	synctest.Test(t, func(t *testing.T) {
		var container atomic.Uint64
		container.Store(10 * gib)
		respectMemoryLimit(t.Context(), func() (uint64, error) { return container.Load(), nil })
		container.Store(5 * gib)
		time.Sleep(time.Minute)
		synctest.Wait()
		if limit := debug.SetMemoryLimit(-1); limit != 4*gib {
			t.Errorf("the limit is %d, want 4 GiB", limit)
		}
	})
}
