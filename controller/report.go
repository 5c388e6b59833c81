package controller

import (
	"time"

	"k8s.io/klog/v2"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/telemetry"
)

// report is what the controller keeps only to tell people. No decision reads it.
type report struct {
	*telemetry.Recorder
	log klog.Logger
	// said are the messages that are logged only once.
	said map[string]bool

	// recent are the last moves that ended, and dryRunMoves the last that were only reported.
	recent, dryRunMoves []move.Record
	summary             Summary
	namespaces          namespaces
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

// appendRecent keeps the last state.MaxRecent records. It never overwrites one, so the store can share the slice.
func appendRecent(records []move.Record, record move.Record) []move.Record {
	return append(records[max(0, len(records)-state.MaxRecent+1):], record)
}
