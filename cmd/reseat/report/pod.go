package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"reseat.dev/reseat/cmd/reseat/terminal"
	"reseat.dev/reseat/internal/advice"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// Pod says why one pod moves, moved or stays.
type Pod struct {
	Header
	move.Explanation
	// Planned is the pod's move in the plan, if it has one.
	Planned *Move `json:"planned,omitempty"`
	// Room is set for a Pending pod that moves would make room for.
	Room *advice.Placement `json:"room,omitempty"`
}

// Records returns the moves that the controller remembers.
func (s *Situation) Records() []move.Record { return slices.Concat(s.State.Recent, s.State.InFlight) }

// Pod explains a pod. It reports false if neither the cluster nor a record knows it.
func (s *Situation) Pod(namespace, name string) (*Pod, bool) {
	p := s.planner(s.settling())
	p.SetPaused(s.State.Paused)
	p.AdoptDownNodes(s.Time)
	session := p.Begin(s.Time)
	explanation, exists := session.ExplainPod(namespace, name)
	session.End()

	doc := &Pod{Header: s.header("PodExplanation"), Explanation: explanation}
	if !exists {
		doc.Explanation, exists = move.ExplainGone(namespace, name, s.Records())
		return doc, exists
	}
	doc.History = move.HistoryOf(namespace, name, s.Records())
	pod := s.Cluster.Pod(namespace, name)
	_, plan := s.plan()
	defer plan.End()
	if pod != nil && pod.Unschedulable() != "" {
		for _, room := range advice.Placements(s.setup(), []*cluster.Pod{pod}, plan) {
			doc.Room = &room
		}
	}
	for _, m := range movesOf(plan.Steps) {
		if m.Namespace == namespace && m.Pod == name {
			doc.Planned = &m
		}
	}
	return doc, true
}

// WriteText prints the explanation for people, the answer first.
func (doc *Pod) WriteText(p *terminal.Printer, wide bool) {
	doc.write(p, wide)
	var about string
	if doc.Node != "" {
		about = " on " + doc.Node
	}
	if doc.Workload.Kind != "Pod" {
		about += fmt.Sprintf(", of %s %s", doc.Workload.Kind, doc.Workload.Name)
	}
	p.Heading("Pod "+doc.Namespace+"/"+doc.Pod, about)
	doc.writeAnswer(p)
	doc.writeStrategies(p, wide)
	doc.writeRules(p)
	doc.writePlacement(p, wide)
	doc.writeHistory(p)
}

func (doc *Pod) writeAnswer(p *terminal.Printer) {
	style := map[move.Verdict]terminal.Style{move.PodHeld: warn, move.PodUnscheduled: warn, move.PodMovable: good, move.PodMoving: good}[doc.Verdict]
	p.Line(style.Text("  " + doc.Summary))
	var rows []terminal.Row
	add := func(label, text string) {
		if text != "" {
			rows = append(rows, terminal.Row{faint.Text(label), plain.Text(text)})
		}
	}
	if o := doc.Obstacle; o != nil {
		for _, opinion := range doc.Strategies {
			if opinion.Wants && opinion.Strategy == doc.Strategy && len(rows) == 0 {
				add("Wanted by:", opinion.Strategy+", because "+opinion.Why)
			}
		}
		add("Reason:", string(o.Reason))
		add("Waits for:", o.WaitsFor)
		if !o.Until.IsZero() {
			add("Until:", fmt.Sprintf("%s, in %s", o.Until.Format(time.RFC3339), span(seconds(o.Until.Sub(doc.Time)))))
		}
		add("Fix:", o.Fix)
	}
	switch m := doc.Planned; {
	case doc.Room != nil:
		add("In the plan:", "it "+placementText(doc.Room))
	case m != nil && doc.Verdict == move.PodMovable:
		add("In the plan:", m.sentence())
	case m != nil:
		add("In the plan:", fmt.Sprintf("%s later on, because %s (%s)", m.sentence(), m.Why, m.Strategy))
	case doc.Verdict == move.PodMovable:
		add("In the plan:", "it stays after all, because other pods go first")
	}
	p.Table(2, rows)
}

func (m *Move) sentence() string {
	text := "it leaves"
	if m.To != "" {
		text = "it moves to " + m.To
	}
	if how := m.how(); how != plainEviction {
		text += " (" + how + ")"
	}
	return text
}

func (doc *Pod) writeStrategies(p *terminal.Printer, wide bool) {
	if len(doc.Strategies) == 0 || doc.Verdict == move.PodUnscheduled && !wide {
		return
	}
	p.Heading("Strategies", "")
	profiles := slices.ContainsFunc(doc.Strategies, func(o move.StrategyOpinion) bool { return o.Profile != doc.Strategies[0].Profile })
	var rows []terminal.Row
	for _, o := range doc.Strategies {
		name, says := o.Strategy, faint.Text("sees no need")
		if profiles || wide {
			name = o.Profile + "/" + name
		}
		switch {
		case o.Wants && o.Obstacle == nil:
			says = good.Text("wants it moved: " + o.Why)
		case o.Wants:
			says = warn.Textf("wants it moved: %s (held: %s)", o.Why, cmp.Or(string(o.Obstacle.Reason), "out of scope"))
		case o.Obstacle != nil:
			says = faint.Text("doesn't apply: " + o.Obstacle.Detail)
		}
		rows = append(rows, terminal.Row{plain.Text(name), says})
	}
	p.Table(2, rows)
}

func (doc *Pod) writeRules(p *terminal.Printer) {
	if len(doc.Rules) == 0 {
		return
	}
	if doc.Strategy == "" {
		p.Heading("Rules", ", if a strategy did want it moved")
	} else {
		p.Heading("Rules", ", for the move that "+doc.Strategy+" wants")
	}
	var rows []terminal.Row
	for _, result := range doc.Rules {
		switch o := result.Obstacle; {
		case result.Skipped:
			rows = append(rows, terminal.Row{faint.Text("-"), faint.Text(result.Question)})
		case o == nil:
			rows = append(rows, terminal.Row{good.Text("yes"), plain.Text(result.Question)})
		default:
			rows = append(rows, terminal.Row{bad.Text("NO"), plain.Text(result.Question)}, terminal.Row{plain.Text(""), plain.Text("  why: " + o.Detail)})
			if o.Fix != "" {
				rows = append(rows, terminal.Row{plain.Text(""), faint.Text("  fix: " + o.Fix)})
			}
		}
	}
	p.Table(2, rows)
}

func (doc *Pod) writePlacement(p *terminal.Printer, wide bool) {
	placement := doc.Placement
	if placement == nil {
		return
	}
	if len(placement.Nodes) == 0 {
		p.Heading("Nodes", ": "+placement.Problem)
		return
	}
	subject := "its replacement"
	if doc.Node == "" {
		subject = "it"
	}
	p.Heading("Nodes", fmt.Sprintf(", as the scheduler would see them for %s: %d of %d fit", subject, placement.Fitting, placement.NodeCount))
	best := placement.Nodes[0].Scores
	// A score that is the same everywhere decides nothing.
	var telling []int
	header := terminal.Header("NODE", "SCORE")
	for i, score := range best {
		if wide || slices.ContainsFunc(placement.Nodes, func(n move.NodeResult) bool { return i < len(n.Scores) && n.Scores[i] != score }) {
			telling, header = append(telling, i), append(header, faint.Textf("%s×%d", score.Plugin, score.Weight))
		}
	}
	rows := []terminal.Row{append(header, faint.Text("VERDICT"))}
	for _, n := range placement.Nodes {
		name := n.Node
		if n.Current {
			name += " (now)"
		}
		row := terminal.Row{plain.Text(name), plain.Text("-")}
		if len(n.Scores) > 0 {
			row[1] = plain.Textf("%d", n.Total)
		}
		for _, i := range telling {
			if i < len(n.Scores) {
				row = append(row, plain.Textf("%d", n.Scores[i].Score))
			} else {
				row = append(row, plain.Text("-"))
			}
		}
		rows = append(rows, append(row, verdictOn(&n)))
	}
	if hidden := placement.NodeCount - len(placement.Nodes); hidden > 0 {
		rows = append(rows, terminal.Row{faint.Textf("… and %d more that score no higher, or fail the same filters", hidden)})
	}
	if len(telling) > 0 && len(telling) < len(best) {
		rows = append(rows, terminal.Row{faint.Text("Scores that are the same on all of them are left out (-o wide shows all).")})
	}
	p.Table(2, rows)
}

func verdictOn(n *move.NodeResult) terminal.Span {
	verdict, style := "fits", plain
	if n.CouldWin {
		verdict, style = "could win", good
	}
	switch {
	case n.Filter != "":
		return bad.Text(n.Filter + ": " + n.Refusal)
	case n.Drawback != "":
		return warn.Text(verdict + ", but " + n.Drawback)
	}
	return style.Text(verdict)
}

func (doc *Pod) writeHistory(p *terminal.Printer) {
	for i := range doc.History {
		r, title := &doc.History[i], "Its move"
		if r.Pod != doc.Pod {
			title = "It came from the move of " + r.Pod
		}
		p.Heading(title, fmt.Sprintf(", %s ago (%s)", span(seconds(doc.Time.Sub(r.Started))), r.Started.UTC().Format(time.RFC3339)))
		outcome := warn.Text(strings.TrimSuffix(cmp.Or(string(r.Outcome), "still in flight")+": "+r.Detail, ": "))
		if r.Outcome == move.Helped {
			outcome = good.Text(string(r.Outcome))
		}
		expected := "Predicted"
		if r.Pinned {
			expected = "Pinned to"
		}
		var rows []terminal.Row
		for _, field := range [][2]string{
			{"Trigger", r.Trigger}, {"Strategy", r.Strategy + ", because " + r.Why}, {"Method", string(r.Method)},
			{"Steered off", strings.Join(r.Steer, ", ")}, {"From", r.From},
			{"Asked for by", r.AskedBy}, {expected, r.Predicted}, {"Landed", r.Landed}, {"Replacement", r.Replacement}, {"Trace", r.TraceID},
		} {
			if field[1] != "" {
				rows = append(rows, terminal.Row{faint.Text(field[0] + ":"), plain.Text(field[1])})
			}
		}
		p.Table(2, append(rows, terminal.Row{faint.Text("Outcome:"), outcome}))
	}
}
