package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"reseat.dev/reseat/cmd/reseat/terminal"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// mostNodesShown is about a screenful.
const mostNodesShown = 30

// WriteText prints the plan for people.
func (doc *Plan) WriteText(p *terminal.Printer, wide bool) {
	doc.write(p, wide)
	doc.writeMoves(p, wide)
	doc.writeGoals(p, wide)
	writeHolds(p, doc.Holds, wide)
	doc.writeNodes(p, wide)
	doc.writeLadder(p)
	doc.writeProspects(p, wide)
	if len(doc.Notes) > 0 {
		p.Heading("Notes", "")
		for _, note := range doc.Notes {
			p.Line(plain.Text("  " + note))
		}
	}
}

func (doc *Plan) writeMoves(p *terminal.Printer, wide bool) {
	within := ""
	if doc.Namespace != "" {
		within = " in " + doc.Namespace
	}
	switch {
	case len(doc.Moves) == 0 && doc.OptedIn == 0:
		p.Heading("No moves", ": no namespace has opted in.")
	case len(doc.Moves) == 0 && len(doc.Holds) > 0:
		p.Heading("No moves"+within, ": every pod that a strategy would move is held.")
	case len(doc.Moves) == 0 && doc.Namespace != "" && len(doc.OptIn) > 0:
		p.Heading("No moves"+within, ": it has not opted in.")
	case len(doc.Moves) == 0:
		p.Heading("No moves"+within, ": no strategy finds a pod that would be better off elsewhere.")
	default:
		remark := ", done in about " + span(doc.EstimatedSeconds)
		if doc.Namespace != "" {
			remark = "; the whole plan is done in about " + span(doc.EstimatedSeconds)
		}
		if doc.Paused {
			remark += " once reseat is resumed"
		}
		if doc.DowntimeSeconds > 0 {
			remark += fmt.Sprintf(", with about %s of downtime in all", span(doc.DowntimeSeconds))
		}
		p.Heading(terminal.Count(len(doc.Moves), "move")+within, remark)
		writeMoveTable(p, 2, doc.Moves, wide)
	}
}

func span(seconds int) string {
	return duration.HumanDuration(time.Duration(max(1, seconds)) * time.Second)
}

func writeMoveTable(p *terminal.Printer, indent int, moves []Move, wide bool) {
	showHow := wide || slices.ContainsFunc(moves, func(m Move) bool { return m.how() != plainEviction })
	rows := make([]terminal.Row, 0, len(moves)+1)
	add := func(row, extra terminal.Row) {
		if !showHow {
			row = slices.Delete(row, 3, 4)
		}
		if wide {
			row = slices.Insert(row, len(row)-1, extra...)
		}
		rows = append(rows, row)
	}
	add(terminal.Header("POD", "FROM", "TO", "HOW", "STRATEGY", "WHY"), terminal.Header("PROFILE", "WORKLOAD", "AFTER", "DOWNTIME"))
	ties := false
	for i := range moves {
		m := &moves[i]
		to := orDash(m.To)
		if len(m.Alternatives) > 0 && wide {
			to += "|" + strings.Join(m.Alternatives, "|")
		} else if len(m.Alternatives) > 0 {
			to, ties = to+"*", true
		}
		add(terminal.Row{plain.Text(m.name()), plain.Text(orDash(m.From)), good.Text(to), plain.Text(m.how()), plain.Text(m.Strategy), plain.Text(m.Why)},
			terminal.Row{plain.Text(m.Profile), plain.Textf("%s/%s", m.Workload.Kind, m.Workload.Name), plain.Textf("%ds", m.StartAfterSeconds), plain.Textf("%ds", m.DowntimeSeconds)})
	}
	p.Table(indent, rows)
	if ties {
		p.Line(faint.Text(strings.Repeat(" ", indent) + "* or a node that the scheduler scores alike, where the move helps too"))
	}
}

func (w *Wish) name() string { return w.Namespace + "/" + w.Pod }

// plainEviction is the usual way to move, which goes without saying.
const plainEviction = "evict"

func (m *Move) how() string {
	how := strings.ToLower(string(m.Method))
	if len(m.Steer) > 0 {
		how += ", steered"
	}
	if m.Pinned {
		how += ", pinned"
	}
	if m.Reserved {
		how += ", reserved"
	}
	if m.DryRun {
		how += ", dry run"
	}
	return how
}

// writeHolds groups the holds by cause, the largest group first. They come sorted by it.
func writeHolds(p *terminal.Printer, holds []Hold, wide bool) {
	if len(holds) == 0 {
		return
	}
	p.Heading(terminal.Count(len(holds), "hold"), "")
	var groups [][]Hold
	for i := range holds {
		if i == 0 || holds[i].Reason != holds[i-1].Reason || holds[i].Cause != holds[i-1].Cause {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], holds[i])
	}
	slices.SortStableFunc(groups, func(a, b []Hold) int { return cmp.Compare(len(b), len(a)) })
	for _, group := range groups {
		p.Line(warn.Textf("  %s", group[0].Reason), plain.Text(": "+move.CauseCount{Cause: group[0].Cause, Pods: len(group)}.String()))
		shown, hidden := first(group, mostShown, wide)
		var rows []terminal.Row
		for i := range shown {
			h := &shown[i]
			rows = append(rows, terminal.Row{plain.Text(h.name()), plain.Text(orDash(h.From)), plain.Text(h.Strategy), plain.Text(h.Detail)})
			none := plain.Text("")
			if wide {
				rows = append(rows, terminal.Row{none, none, none, faint.Text("wanted because " + h.Why)})
			}
			if h.Fix != "" && (i == len(shown)-1 || shown[i+1].Fix != h.Fix) {
				rows = append(rows, terminal.Row{faint.Text("fix: " + h.Fix)})
			}
		}
		if hidden > 0 {
			rows = append(rows, terminal.Row{more(hidden)})
		}
		p.Table(4, rows)
	}
}

func (doc *Plan) writeLadder(p *terminal.Printer) {
	if len(doc.Ladder) > 0 {
		p.Heading("What stands in the way", "")
	}
	for i := range doc.Ladder {
		p.Line(plain.Text("  " + doc.Ladder[i].Summary))
	}
}

func (doc *Plan) writeNodes(p *terminal.Printer, wide bool) {
	nodes := slices.Clone(doc.Nodes)
	title, bar := "the larger of each node's CPU and memory requests", func(l *Load) terminal.Span { return terminal.Bar(l.Load) }
	measures := slices.ContainsFunc(nodes, func(n NodeChange) bool { return n.Before.Measured != nil })
	if measures {
		title, bar = "as measured, and as expected after the moves", measuredBar
	}
	change := func(n *NodeChange) float64 { return math.Abs(n.After.Load - n.Before.Load) }
	slices.SortStableFunc(nodes, func(a, b NodeChange) int {
		return cmp.Or(cmp.Compare(change(&b), change(&a)), cmp.Compare(b.Before.Load, a.Before.Load))
	})
	nodes, hidden := first(nodes, mostNodesShown, wide)
	slices.SortFunc(nodes, func(a, b NodeChange) int { return cmp.Compare(a.Name, b.Name) })
	changes := slices.ContainsFunc(nodes, func(n NodeChange) bool { return n.Before.Pods != n.After.Pods || change(&n) > 0 })

	p.Heading("Load", ", "+title)
	header := terminal.Header("NODE", "BEFORE", "AFTER", "PODS")
	if !changes {
		header = terminal.Header("NODE", "NOW", "PODS")
	}
	if measures {
		header = append(header, faint.Text("REQUESTED"))
	}
	if wide {
		header = append(header, terminal.Header("CPU", "MEMORY", "ZONE")...)
	}
	rows := []terminal.Row{header}
	for i := range nodes {
		n := &nodes[i]
		row := terminal.Row{plain.Text(n.Name), bar(&n.Before)}
		if n.Status != statusReady {
			row[0] = warn.Textf("%s (%s)", n.Name, n.Status)
		}
		if changes {
			row = append(row, bar(&n.After))
		}
		row = append(row, fromTo(fmt.Sprint(n.Before.Pods), fmt.Sprint(n.After.Pods)))
		if measures {
			row = append(row, fromTo(percent(n.Before.Load), percent(n.After.Load)))
		}
		if wide {
			row = append(row, fromTo(percent(n.Before.CPU), percent(n.After.CPU)), fromTo(percent(n.Before.Memory), percent(n.After.Memory)), plain.Text(orDash(n.Zone)))
		}
		rows = append(rows, row)
	}
	if hidden > 0 {
		rows = append(rows, terminal.Row{faint.Textf("… and %d more that change less (-o wide shows all)", hidden)})
	}
	p.Table(2, rows)
}

func measuredBar(l *Load) terminal.Span {
	if l.Measured == nil {
		return faint.Text("no sample")
	}
	return terminal.Bar(*l.Measured)
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func fromTo(before, after string) terminal.Span {
	if before == after {
		return plain.Text(before)
	}
	return plain.Text(before + " → " + after)
}

func (doc *Plan) writeProspects(p *terminal.Printer, wide bool) {
	if len(doc.OptIn) == 0 {
		return
	}
	var busy []Prospect
	var idle, skipped []string
	for _, prospect := range doc.OptIn {
		switch {
		case prospect.Skipped:
			skipped = append(skipped, prospect.Namespace)
		case len(prospect.Moves)+len(prospect.Holds) == 0:
			idle = append(idle, prospect.Namespace)
		default:
			busy = append(busy, prospect)
		}
	}
	slices.SortStableFunc(busy, func(a, b Prospect) int { return cmp.Compare(len(b.Moves), len(a.Moves)) })

	p.Heading("If one more namespace opted in", "")
	var rows []terminal.Row
	for _, prospect := range busy {
		row := terminal.Row{plain.Text(prospect.Namespace), plain.Text(prospect.tally())}
		if (wide || doc.Namespace != "") && len(prospect.Moves) > 0 {
			p.Table(2, append(rows, row))
			writeMoveTable(p, 4, prospect.Moves, wide)
			rows = nil
		} else {
			rows = append(rows, row)
		}
	}
	if len(idle) > 0 {
		rows = append(rows, terminal.Row{plain.Text("Nothing would move in " + list(idle, wide) + ".")})
	}
	if len(skipped) > 0 {
		rows = append(rows, terminal.Row{plain.Text("Not tried, for lack of time: " + list(skipped, wide) + ". Name one with -n.")})
	}
	name := "NAME"
	if len(busy) == 1 {
		name = busy[0].Namespace
	}
	if len(busy) > 0 || doc.OptedIn == 0 {
		rows = append(rows, terminal.Row{faint.Textf("To opt in: kubectl annotate --overwrite namespace %s %s=true", name, cluster.MarkEnabled)})
	}
	p.Table(2, rows)
}

// tally reads like "3 moves (Rebalance), 1 hold (Protected)".
func (p *Prospect) tally() string {
	var strategies, reasons []string
	for i := range p.Moves {
		strategies = append(strategies, p.Moves[i].Strategy)
	}
	for i := range p.Holds {
		reasons = append(reasons, string(p.Holds[i].Reason))
	}
	var parts []string
	for i, names := range [][]string{strategies, reasons} {
		if len(names) > 0 {
			kinds := slices.Compact(slices.Sorted(slices.Values(names)))
			parts = append(parts, fmt.Sprintf("%s (%s)", terminal.Count(len(names), []string{"move", "hold"}[i]), strings.Join(kinds, ", ")))
		}
	}
	return strings.Join(parts, ", ")
}

func list(names []string, wide bool) string {
	shown, hidden := first(names, mostShown, wide)
	if hidden > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), hidden)
	}
	return strings.Join(shown, ", ")
}
