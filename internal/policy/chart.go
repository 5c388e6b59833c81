package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// chartInterval is the deschedulingInterval of upstream's chart.
const chartInterval = 5 * time.Minute

// readChart takes from the Helm values around a policy the few that bear on evictions.
func (l *loader) readChart(values *node) {
	for _, n := range values.entries() {
		switch {
		case n.is(nullNode):
		case isLimit(n):
			l.refuse(n, n.key+" is outside deschedulerPolicy, where it limits nothing", "indent it under deschedulerPolicy")
		case n.key == "profiles", n.key == "strategies", slices.Contains(legacyEvictorKeys, n.key):
			l.warn(n, n.key+" is outside deschedulerPolicy, and is ignored", "move it into deschedulerPolicy")
		case n.key == "suspend" && isTrue(n):
			l.warn(n, "suspend stops the chart's CronJob, but reseat will evict", "run reseat pause, or set dryRun: true in the policy")
		}
	}
	for _, n := range []*node{values.get("dryRun"), values.get("cmdOptions").get("dry-run")} {
		// The chart passes a null option as a bare flag.
		if isTrue(n) || n != nil && n.value() == "" {
			l.warn(n, "this dry run is an option of the chart, not of the policy, so reseat will evict", "start reseat with --dry-run, or set dryRun: true in the policy")
		}
	}
	if l.policy.Limits.Window == 0 {
		l.policy.Limits.Window = l.chartPeriod(values)
	}
}

// chartPeriod returns the time between the runs that the chart would make, or zero.
func (l *loader) chartPeriod(values *node) time.Duration {
	const fix = "set limitWindow in the policy"
	schedule, interval := values.get("schedule"), values.get("deschedulingInterval")
	if interval.value() != "" && (values.get("kind").value() == "Deployment" || schedule.value() == "") {
		period, err := time.ParseDuration(interval.text)
		if err != nil || period < 0 {
			l.warn(interval, "deschedulingInterval is not a duration, so it does not set limitWindow", fix)
			return 0
		}
		return period
	}
	if values.get("kind").value() == "Deployment" {
		return chartInterval
	}
	if schedule.value() == "" {
		return 0
	}
	gaps := gapsBetweenRuns(schedule.text)
	if len(gaps) == 0 {
		l.warn(schedule, "schedule is not a cron schedule, so it does not set limitWindow", fix)
		return 0
	}
	usual, longest := gaps[len(gaps)/2], gaps[len(gaps)-1]
	if longest > 2*usual || longest >= day {
		l.warn(schedule, fmt.Sprintf("the schedule sets limitWindow to %s, but reseat moves pods at any time of day", FormatDuration(usual)), "to keep to certain hours, set windows in the policy")
	}
	return usual
}

// gapsBetweenRuns samples a cron schedule for at least a week, and returns the gaps sorted.
func gapsBetweenRuns(spec string) []time.Duration {
	if strings.Contains(spec, "TZ=") { // a zone changes no gap, and the parser panics on some
		_, spec, _ = strings.Cut(spec, " ")
	}
	if strings.Contains(spec, "TZ=") {
		return nil
	}
	schedule, err := cron.ParseStandard(spec)
	if err != nil {
		return nil
	}
	const enough = 7 * 24 * 60
	var gaps []time.Duration
	first := schedule.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC))
	for at := first; !at.IsZero() && len(gaps) < enough && at.Sub(first) < 7*day; {
		next := schedule.Next(at)
		if !next.IsZero() {
			gaps = append(gaps, next.Sub(at))
		}
		at = next
	}
	slices.Sort(gaps)
	return gaps
}
