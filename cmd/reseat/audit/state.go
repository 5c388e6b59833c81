package audit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/move"
)

// OfState sums up the moves that the state remembers.
func OfState(source string, s *state.State, filter Filter) *Report {
	l := newLedger(source, filter)
	var oldest time.Time
	for _, r := range slices.Concat(s.Recent, s.InFlight) {
		if oldest = move.Earliest(oldest, r.Started); l.takes(r.Namespace, r.Started) {
			l.count(subject{r.Namespace, string(r.Workload.Kind) + "/" + r.Workload.Name, r.Strategy}, "", cmp.Or(r.Outcome, unfinished), r.DowntimeSeconds)
		}
	}
	if len(s.Recent) >= move.MaxRecent && oldest.After(filter.Since) {
		l.report.Incomplete = append(l.report.Incomplete, fmt.Sprintf("the state keeps only the last %d moves, back to %s", move.MaxRecent, oldest.UTC().Format(time.RFC3339)))
	}
	l.report.Incomplete = append(l.report.Incomplete, "the state has no holds, and no moves of a dry run: pass --from the controller's JSON log for those")
	return l.close()
}
