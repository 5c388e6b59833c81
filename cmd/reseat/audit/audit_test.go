package audit

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/move"
)

var began = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func logged(minute int, message, namespace, pod, more string) string {
	return fmt.Sprintf(`{"time":%q,"level":"INFO","msg":%q,"pod":{"name":%q,"namespace":%q},"workload":"Deployment/%s","strategy":"Rebalance"%s}`+"\n",
		began.Add(time.Duration(minute)*time.Minute).Format(time.RFC3339), message, pod, namespace, pod[:3], more)
}

func summary(r *Report) string {
	var parts []string
	for _, t := range r.Workloads {
		parts = append(parts, fmt.Sprintf("%s %s: %s, %s", t.Namespace, t.Workload, t.outcomes(), t.downtime()))
	}
	for _, hold := range r.Holds {
		parts = append(parts, fmt.Sprint(hold.Pods, " ", hold.Reason))
	}
	return strings.Join(append(parts, r.Incomplete...), "; ")
}

func TestALogIsSummedUp(t *testing.T) {
	start := `{"time":"2030-01-01T00:00:00Z","msg":"Watching the cluster","pods":3}` + "\n"
	moved := logged(1, "Moving pod", "shop", "web-1", "") + logged(2, "Move ended", "shop", "web-1", `,"outcome":"Helped","downtimeSeconds":40`)
	for name, tc := range map[string]struct {
		log    string
		filter Filter
		want   string
	}{
		"a move":            {start + moved, Filter{}, "shop Deployment/web: 1 Helped, 40s"},
		"a revised outcome": {start + moved + logged(3, "Move ended", "shop", "web-1", `,"outcome":"Crashed","revises":"Helped"`), Filter{}, "shop Deployment/web: 1 Crashed, 40s"},
		"logs that overlap": {start + moved + moved, Filter{}, "shop Deployment/web: 1 Helped, 40s"},
		"an end that is read first": {
			start + logged(2, "Move ended", "shop", "web-1", `,"outcome":"Helped"`) + logged(1, "Moving pod", "shop", "web-1", ""), Filter{}, "shop Deployment/web: 1 Helped, 0s",
		},
		"a second try":        {start + logged(0, "Eviction got no clear answer, so the pod will tell", "shop", "web-1", "") + moved, Filter{}, "shop Deployment/web: 1 Helped, 40s"},
		"a damaged end":       {start + logged(2, "Move ended", "shop", "web-1", `,"outcome":"Helped","downtimeSeconds":1e308`), Filter{}, "1 of 2 lines could not be read"},
		"one in flight":       {start + logged(1, "Moving pod", "shop", "web-1", ""), Filter{}, "shop Deployment/web: 1 Unfinished, 0s"},
		"a dry run's repeats": {start + strings.Repeat(logged(1, "Would move pod", "shop", "web-1", `,"downtimeSeconds":9`), 3), Filter{}, "shop Deployment/web: 1 WouldMove, 9s"},
		"lasting holds": {
			start + logged(1, "Holding pod", "shop", "web-1", `,"reason":"NoRoom"`) + logged(1, "Holding pod", "shop", "web-2", `,"reason":"Throttled"`), Filter{}, "1 NoRoom",
		},
		"another namespace":  {start + moved, Filter{Namespace: "blog"}, ""},
		"too long ago":       {start + moved, Filter{Since: began.Add(time.Hour)}, ""},
		"a prefix":           {start + "[pod/reseat-0/reseat] " + logged(1, "Would move pod", "shop", "web-1", ""), Filter{}, "shop Deployment/web: 1 WouldMove, 0s"},
		"a log that is cut":  {moved, Filter{}, "shop Deployment/web: 1 Helped, 40s; the log begins at 2030-01-01T00:01:00Z, when the controller was already running"},
		"one that is short":  {start, Filter{Since: began.Add(-time.Hour)}, "the log begins only at 2030-01-01T00:00:00Z"},
		"lines that are not": {start + strings.Repeat("x", longestLine+9) + "\n" + moved + `{"time":`, Filter{}, "shop Deployment/web: 1 Helped, 40s; 3 of 6 lines could not be read"},
	} {
		log := NewLog("a log", tc.filter)
		if err := log.Read(strings.NewReader(tc.log)); err != nil {
			t.Fatal(err)
		}
		if report, err := log.Report(); err != nil || summary(report) != tc.want {
			t.Errorf("%s: got %q and %v, want %q", name, summary(report), err, tc.want)
		}
	}
}

func TestATextLogIsRefused(t *testing.T) {
	log := NewLog("a log", Filter{})
	if err := log.Read(strings.NewReader(`I0101 00:00:00.0 1 x.go:1] "Moving pod" pod="a/b"`)); err != nil {
		t.Fatal(err)
	}
	if _, err := log.Report(); err == nil || !strings.Contains(err.Error(), "--logging-format=json") {
		t.Errorf("the error is %v", err)
	}
}

func TestTheStateSaysWhenItHasForgottenMoves(t *testing.T) {
	var s state.State
	for range move.MaxRecent {
		s.Recent = append(s.Recent, move.Record{Started: began, Outcome: move.Helped})
	}
	for since, forgot := range map[time.Time]bool{began.Add(-time.Hour): true, began: false} {
		if r := OfState("the state", &s, Filter{Since: since}); r.Moves != move.MaxRecent || strings.Contains(summary(r), "keeps only") != forgot {
			t.Errorf("since %s: %s", since, summary(r))
		}
	}
}
