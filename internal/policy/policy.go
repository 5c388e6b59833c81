// Package policy reads every accepted policy format into one validated model.
//
// It knows no strategy. Load is handed a Catalog, and decodes, checks and
// prints each strategy's arguments by reflection; see Args.
package policy

import (
	"cmp"
	"time"
)

// Format is the tool and version that a policy was written for.
type Format string

// The formats that Load reads. Plain is upstream's current format, which reseat extends.
const (
	Plain       Format = "descheduler/v1alpha2 DeschedulerPolicy"
	Legacy      Format = "descheduler/v1alpha1 DeschedulerPolicy"
	Koordinator Format = "Koordinator DeschedulerConfiguration"
)

// DefaultLimitWindow applies when neither the policy nor the flags name a period.
const DefaultLimitWindow = 2 * time.Minute

// Policy is a validated policy. Nothing changes it once it is loaded.
type Policy struct {
	Format Format
	// IsDefault is set on a preset by itself, which applies when no policy is named.
	IsDefault bool
	// Preset is the one that it goes on top of, or "".
	Preset Preset

	// NodeSelector restricts the nodes that every strategy sees.
	NodeSelector Selector
	Limits       Limits
	DryRun       bool
	// GracePeriodSeconds overrides the pod's own grace period when set.
	GracePeriodSeconds *int64
	// FailureEvents asks for a Warning Event on a pod whose eviction fails.
	FailureEvents bool
	Metrics       MetricsProviders

	// EvictWithoutRoom waives the need for room, one pod per workload at a
	// time, so that a Pending pod summons a new node.
	EvictWithoutRoom bool
	// AllowOtherArchitectures lets an optional move land on a CPU architecture
	// that its workload has no Ready pod on.
	AllowOtherArchitectures bool
	// Windows are the times at which optional moves may start.
	Windows Windows
	// WindowsHoldRequiredMoves extends every window, a namespace's too, to required moves.
	WindowsHoldRequiredMoves bool

	Profiles []Profile

	// Differences lists where reseat acts differently from the tool that the
	// policy was written for.
	Differences []string

	source source
}

// Limits cap the evictions of a policy or of one profile within a sliding window.
// Nil is no limit, and zero allows none.
type Limits struct {
	PerNode, PerNamespace, Total *int
	// Window is the period that the policy names, or zero. See WindowOr.
	Window time.Duration
}

// WindowOr returns the period that the limits apply to, given the value of
// --descheduling-interval.
func (l Limits) WindowOr(interval time.Duration) time.Duration {
	return cmp.Or(l.Window, interval, DefaultLimitWindow)
}

// Profile is a set of strategies that share an evictor.
type Profile struct {
	// Name is unique within the policy, and never empty.
	Name string
	// NodeSelector narrows the policy's own for this profile.
	NodeSelector Selector
	// DryRun makes this profile report its moves without making them.
	DryRun bool
	// Limits and Windows apply to this profile's moves, on top of the policy's.
	Limits  Limits
	Windows Windows
	Evictor Evictor
	// Strategies are in the catalog's order, each at most once.
	Strategies []Strategy
}

// Strategy is an enabled strategy.
type Strategy struct {
	Name string
	// Args is the value that the catalog's entry made, decoded and checked.
	Args Args
}

// Enables reports whether any profile runs the named strategy.
func (p *Policy) Enables(strategy string) bool {
	for i := range p.Profiles {
		for _, s := range p.Profiles[i].Strategies {
			if s.Name == strategy {
				return true
			}
		}
	}
	return false
}
