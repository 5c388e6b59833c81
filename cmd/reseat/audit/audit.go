// Package audit sums up what reseat has moved, or would have, from its state or from its log.
package audit

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"reseat.dev/reseat/internal/move"
)

// The outcomes that only a report has.
const (
	wouldMove move.Outcome = "WouldMove"
	// unfinished is a move that is in flight, or whose end is not in the record.
	unfinished move.Outcome = "Unfinished"
)

// Report is the sum. Its JSON form is a stable format.
type Report struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Source     string `json:"source"`
	// From and To are the times of the first and the last entry that was counted.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Incomplete says in what ways the record falls short of what was asked for.
	Incomplete []string `json:"incomplete,omitempty"`

	Total
	Namespaces []Total `json:"namespaces"`
	Workloads  []Total `json:"workloads"`
	Strategies []Total `json:"strategies"`
	Holds      []Hold  `json:"holds"`
}

// Total counts the moves that share what it names.
type Total struct {
	Namespace string `json:"namespace,omitempty"`
	Workload  string `json:"workload,omitempty"`
	Strategy  string `json:"strategy,omitempty"`

	Moves    int                  `json:"moves"`
	Outcomes map[move.Outcome]int `json:"outcomes"`
	// DowntimeSeconds is measured, and for a dry run estimated.
	DowntimeSeconds float64 `json:"downtimeSeconds"`
}

// Hold counts the pods that became held for one reason in one namespace.
type Hold struct {
	Reason    move.Reason `json:"reason"`
	Namespace string      `json:"namespace"`
	Pods      int         `json:"pods"`
	// Example is the detail of the first of them.
	Example string `json:"example"`
}

// Filter limits a report. Its zero value takes everything.
type Filter struct {
	Namespace string
	Since     time.Time
}

// subject is what moves are counted by.
type subject struct{ namespace, workload, strategy string }

// ledger grows with the number of workloads, and not with the length of the record.
type ledger struct {
	Filter
	report Report
	moves  map[subject]*Total
	holds  map[[2]string]*Hold
}

func newLedger(source string, filter Filter) *ledger {
	return &ledger{
		Filter: filter, report: Report{APIVersion: "reseat.dev/v1", Kind: "Report", Source: source},
		moves: map[subject]*Total{}, holds: map[[2]string]*Hold{},
	}
}

// takes reports whether an entry counts, and notes its time if so.
func (l *ledger) takes(namespace string, at time.Time) bool {
	if l.Namespace != "" && namespace != l.Namespace || at.Before(l.Since) {
		return false
	}
	if l.report.From = move.Earliest(l.report.From, at.UTC()); at.After(l.report.To) {
		l.report.To = at.UTC()
	}
	return true
}

// count adds a move. If it was counted before under the outcome was, it only changes the outcome.
func (l *ledger) count(of subject, was, outcome move.Outcome, downtime float64) {
	total := l.moves[of]
	if total == nil {
		total = &Total{Outcomes: map[move.Outcome]int{}}
		l.moves[of] = total
	}
	if total.Outcomes[was] > 0 {
		total.Outcomes[was]--
	} else {
		total.Moves++
	}
	total.Outcomes[outcome]++
	total.DowntimeSeconds += downtime
}

func (l *ledger) hold(namespace string, reason move.Reason, detail string) {
	key := [2]string{namespace, string(reason)}
	if l.holds[key] == nil {
		l.holds[key] = &Hold{Reason: reason, Namespace: namespace, Example: detail}
	}
	l.holds[key].Pods++
}

func (l *ledger) close() *Report {
	r := &l.report
	r.Namespaces = l.sum(func(s subject) subject { return subject{namespace: s.namespace} })
	r.Workloads = l.sum(func(s subject) subject { return subject{namespace: s.namespace, workload: s.workload} })
	r.Strategies = l.sum(func(s subject) subject { return subject{strategy: s.strategy} })
	r.Total, r.Holds = append(l.sum(func(subject) subject { return subject{} }), Total{Outcomes: map[move.Outcome]int{}})[0], []Hold{}
	for _, hold := range l.holds {
		r.Holds = append(r.Holds, *hold)
	}
	slices.SortFunc(r.Holds, func(a, b Hold) int {
		return cmp.Or(b.Pods-a.Pods, cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Reason, b.Reason))
	})
	return r
}

// sum returns the totals by some of the fields, the largest first.
func (l *ledger) sum(by func(subject) subject) []Total {
	sums := map[subject]*Total{}
	for of, part := range l.moves {
		key := by(of)
		if sums[key] == nil {
			sums[key] = &Total{Namespace: key.namespace, Workload: key.workload, Strategy: key.strategy, Outcomes: map[move.Outcome]int{}}
		}
		sum := sums[key]
		sum.Moves, sum.DowntimeSeconds = sum.Moves+part.Moves, sum.DowntimeSeconds+part.DowntimeSeconds
		for outcome, count := range part.Outcomes {
			sum.Outcomes[outcome] += count
		}
	}
	totals := []Total{}
	for _, sum := range sums {
		maps.DeleteFunc(sum.Outcomes, func(_ move.Outcome, count int) bool { return count == 0 })
		sum.DowntimeSeconds = math.Round(10*sum.DowntimeSeconds) / 10
		totals = append(totals, *sum)
	}
	slices.SortFunc(totals, func(a, b Total) int {
		return cmp.Or(b.Moves-a.Moves, cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.Strategy, b.Strategy))
	})
	return totals
}
