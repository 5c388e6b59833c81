package planner

import (
	"errors"
	"time"

	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/internal/tracker"
	"reseat.dev/reseat/ratelimit"
)

// Config holds what flags set.
type Config struct {
	ratelimit.Config
	NamespaceMode NamespaceMode
	DryRun        bool
	// Once keeps clean-up from taking its own replacements, so that it ends.
	Once bool
	// Surge lets the pods that ask for it be replaced before they are evicted.
	Surge bool
	// Steer lets nodes be tainted, where the scheduler would otherwise defeat a move.
	Steer bool
	// Pin lets reseat choose a replacement's node, and reserve room there.
	Pin bool
	// Installation tells this reseat's temporary writes from those of another.
	Installation string
	// Interval is --descheduling-interval, which is also the default limitWindow.
	Interval time.Duration
	// MoveTimeout is when a move that has not ended has failed.
	MoveTimeout time.Duration
	// Probation is how long a replacement is watched once it is available.
	Probation time.Duration
	// DownGrace is how long a node that went down keeps its share of the pods.
	DownGrace time.Duration
	// CalmTime is how long nothing moves after many nodes were disrupted together.
	CalmTime time.Duration

	Scheduler   *placement.Config
	ServerMinor int
}

// DefaultConfig returns the flags' defaults.
func DefaultConfig() Config {
	return Config{
		Config:        ratelimit.Config{QPS: 1, Burst: 5, Backoff: time.Minute},
		NamespaceMode: OptIn, MoveTimeout: 5 * time.Minute, Probation: 2 * time.Minute, DownGrace: 10 * time.Minute, CalmTime: time.Minute,
		Scheduler: placement.DefaultConfig(),
	}
}

func (c *Config) forRules() rules.Flags {
	return rules.Flags{
		OptOut: c.NamespaceMode == OptOut, Once: c.Once, Surge: c.Surge, Steer: c.Steer, Pin: c.Pin,
		Interval: c.Interval, DownGrace: c.DownGrace, MoveTimeout: c.MoveTimeout, RateLimits: c.Config,
	}
}

func (c *Config) forTracker() tracker.Config {
	return tracker.Config{Config: c.Config, MoveTimeout: c.MoveTimeout, Probation: c.Probation, Steer: c.Steer, Pin: c.Pin, Installation: c.Installation}
}

// NamespaceMode says what a namespace with no annotation means.
type NamespaceMode string

// The namespace modes.
const (
	OptIn  NamespaceMode = "opt-in"
	OptOut NamespaceMode = "opt-out"
)

func (m *NamespaceMode) String() string { return string(*m) }

// Type implements pflag.Value.
func (*NamespaceMode) Type() string { return "mode" }

// Set implements pflag.Value.
func (m *NamespaceMode) Set(text string) error {
	if mode := NamespaceMode(text); mode == OptIn || mode == OptOut {
		*m = mode
		return nil
	}
	return errors.New("use opt-in or opt-out")
}

// Mode is what reseat may do with a namespace's pods.
type Mode rules.Mode

// The modes.
const (
	Off    = Mode(rules.Off)
	DryRun = Mode(rules.DryRun)
	Live   = Mode(rules.Live)
)
