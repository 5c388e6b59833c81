package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"reseat.dev/reseat/cmd/reseat/terminal"
)

// mostRows is how much of a table is printed without -o wide.
const mostRows = 15

// WriteText prints the report for people.
func (r *Report) WriteText(p *terminal.Printer, wide bool) {
	plain, faint := terminal.Plain, terminal.Faint
	head := []terminal.Row{{faint.Text("Record:"), plain.Text(r.Source)}}
	if !r.From.IsZero() {
		head = append(head, terminal.Row{faint.Text("Covers:"), plain.Textf("%s to %s", r.From.Format(time.RFC3339), r.To.Format(time.RFC3339))})
	}
	for _, lack := range r.Incomplete {
		head = append(head, terminal.Row{terminal.Warn.Text("Incomplete:"), plain.Text(lack)})
	}
	p.Table(0, head)
	if r.Moves == 0 {
		p.Heading("No moves", "")
	} else {
		p.Heading(terminal.Count(r.Moves, "move"), fmt.Sprintf(": %s, with %s of downtime", r.outcomes(), r.downtime()))
	}
	table := func(title string, rows []terminal.Row) {
		if len(rows) == 1 {
			return
		}
		if hidden := len(rows) - 1 - mostRows; hidden > 0 && !wide {
			rows = append(rows[:1+mostRows], terminal.Row{faint.Textf("… and %d more (-o wide shows all)", hidden)})
		}
		p.Heading(title, "")
		p.Table(2, rows)
	}
	for i, totals := range [][]Total{r.Namespaces, r.Workloads, r.Strategies} {
		by := []string{"namespace", "workload", "strategy"}[i]
		rows := []terminal.Row{terminal.Header(strings.ToUpper(by), "MOVES", "DOWNTIME", "OUTCOMES")}
		for _, t := range totals {
			name := strings.Join(strings.Fields(t.Namespace+" "+t.Workload+" "+t.Strategy), " ")
			rows = append(rows, terminal.Row{plain.Text(name), plain.Textf("%d", t.Moves), plain.Text(t.downtime()), plain.Text(t.outcomes())})
		}
		table("By "+by, rows)
	}
	rows := []terminal.Row{terminal.Header("REASON", "NAMESPACE", "TIMES", "FOR EXAMPLE")}
	for _, hold := range r.Holds {
		rows = append(rows, terminal.Row{terminal.Warn.Text(string(hold.Reason)), plain.Text(hold.Namespace), plain.Textf("%d", hold.Pods), plain.Text(hold.Example)})
	}
	table("The commonest holds", rows)
}

func (t *Total) downtime() string {
	return time.Duration(t.DowntimeSeconds * float64(time.Second)).Round(time.Second).String()
}

func (t *Total) outcomes() string {
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(t.Outcomes)) {
		parts = append(parts, fmt.Sprint(t.Outcomes[outcome], " ", outcome))
	}
	return strings.Join(parts, ", ")
}
