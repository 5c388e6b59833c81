package app

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/pflag"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/internal/policy"
)

// tuning is the flags that shape decisions. The controller publishes them, so
// that other commands can decide as it does.
type tuning struct {
	flags         *pflag.FlagSet
	config        planner.Config
	settleTime    time.Duration
	schedulerFile string
}

func (t *tuning) addFlags(parent *pflag.FlagSet) {
	t.config = planner.DefaultConfig()
	c, flags := &t.config, pflag.NewFlagSet("tuning", pflag.ContinueOnError)
	flags.Var(&c.NamespaceMode, "namespace-mode", `opt-in, or opt-out to take every namespace that is not annotated reseat.dev/enabled: "false"`)
	flags.Float64Var(&c.QPS, "eviction-qps", c.QPS, "evictions a second, for the whole cluster")
	flags.IntVar(&c.Burst, "eviction-burst", c.Burst, "evictions that may go at once")
	flags.DurationVar(&t.settleTime, "settle-time", 3*time.Second, "how long after the last node opened before pods move to it")
	flags.DurationVar(&c.Backoff, "backoff", c.Backoff, "a workload's first back-off after a move that went wrong; it doubles each time")
	flags.DurationVar(&c.MoveTimeout, "move-timeout", c.MoveTimeout, "when a move whose replacement is not available has failed")
	flags.DurationVar(&c.Probation, "probation", c.Probation, "how long a replacement is watched after it is available; a crash in that time fails the move")
	flags.DurationVar(&c.DownGrace, "down-node-grace", c.DownGrace, "how long a node that went down keeps its share of the pods")
	flags.DurationVar(&c.CalmTime, "calm-time", c.CalmTime, "how long nothing moves after many nodes went NotReady or gained a taint")
	flags.DurationVar(&c.Interval, "descheduling-interval", 0, "also make a full pass this often; events alone are enough")
	flags.BoolVar(&c.Surge, "surge", false, `start the replacement before evicting, where a pod or its namespace is annotated reseat.dev/surge: "true"`)
	flags.BoolVar(&c.Steer, "steer", false, "taint a node PreferNoSchedule while its pods leave, where the scheduler would send them back")
	flags.BoolVar(&c.Pin, "pin", false, "choose a replacement's node, where the scheduler's own choice would not help, and reserve its room")
	t.flags = flags
	parent.AddFlagSet(flags)
	parent.StringVar(&t.schedulerFile, "scheduler-config", "", "KubeSchedulerConfiguration file to predict with (default: kube-scheduler's defaults)")
}

func (t *tuning) validate() error {
	switch c := &t.config; {
	case !(c.QPS > 0) || math.IsInf(c.QPS, 0):
		return fmt.Errorf("--eviction-qps is %g, and must be a number above 0; to stop evictions use 'reseat pause' or --dry-run", c.QPS)
	case c.Burst < 1:
		return fmt.Errorf("--eviction-burst is %d, and must be at least 1", c.Burst)
	case c.Backoff <= 0 || c.Backoff > 24*time.Hour:
		return fmt.Errorf("--backoff is %s, and must be above 0 and at most 24h", c.Backoff)
	case c.MoveTimeout <= 0:
		return fmt.Errorf("--move-timeout is %s, and must be above 0", c.MoveTimeout)
	}
	var negative []error
	t.flags.VisitAll(func(flag *pflag.Flag) {
		if d, err := t.flags.GetDuration(flag.Name); err == nil && d < 0 {
			negative = append(negative, fmt.Errorf("--%s is %s, and can't be negative", flag.Name, d))
		}
	})
	return errors.Join(negative...)
}

// values returns each flag as text.
func (t *tuning) values() map[string]string {
	values := map[string]string{}
	t.flags.VisitAll(func(flag *pflag.Flag) { values[flag.Name] = flag.Value.String() })
	return values
}

// loadScheduler reads --scheduler-config into the planner's configuration. It
// returns the configuration's text, and what in it can't be modelled.
func (t *tuning) loadScheduler() (text string, warnings []string, err error) {
	if t.schedulerFile == "" {
		return "", nil, nil
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("--scheduler-config %s: %w", t.schedulerFile, err)
		}
	}()
	data, err := policy.ReadFile(t.schedulerFile)
	if err != nil {
		return "", nil, err
	}
	found, err := policy.FindSchedulerConfig(data)
	if err != nil {
		return "", nil, err
	}
	if data, err = found.YAML(); err != nil {
		return "", nil, err
	}
	t.config.Scheduler, warnings, err = placement.ParseConfig(data)
	return string(data), append(found.Strays(), warnings...), found.Explain(err)
}
