package controller

import (
	"time"

	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/telemetry"
)

// report is what the controller keeps only to tell people. No decision reads it.
type report struct {
	*telemetry.Recorder
	log klog.Logger
	// said are the messages that are logged only once.
	said map[string]bool

	// dryRunMoves are the last moves that were only reported.
	dryRunMoves []move.Record
	summary     Summary
	namespaces  namespaces
	advice      adviceState
	// policyProblems is what is wrong with the last edit of the policy, or "".
	policyProblems string

	// publishedAt is when the gauges were last set, and gaugesStale says that they may have changed since.
	publishedAt time.Time
	gaugesStale bool
}

// say logs a message the first time that it comes up.
func (r *report) say(messages ...string) {
	for _, message := range messages {
		if !r.said[message] {
			r.said[message] = true
			r.log.Info(message)
		}
	}
}
