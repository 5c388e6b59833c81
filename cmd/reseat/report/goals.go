package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"reseat.dev/reseat/cmd/reseat/terminal"
	"reseat.dev/reseat/internal/advice"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/strategies"
)

// consolidation is what a plan's emptying of nodes comes to.
type consolidation struct {
	Emptied []string `json:"emptied"`
	// AtBest is how many nodes could be emptied, if pods could be cut to fit and none had to stay.
	AtBest int `json:"atBest"`
	// HourlySaving is nil unless some node has a price.
	HourlySaving *float64 `json:"hourlySaving,omitempty"`
}

// consolidationOf returns nil if there is no outlook. The model must show the plan as made.
func consolidationOf(c *cluster.Cluster, outlook *strategies.Outlook) *consolidation {
	if outlook == nil {
		return nil
	}
	result, saving := &consolidation{Emptied: []string{}}, 0.0
	for _, name := range slices.Sorted(maps.Keys(outlook.InUse)) {
		if len(c.Node(name).Pools) == 0 {
			result.Emptied, saving = append(result.Emptied, name), saving+outlook.InUse[name]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(outlook.Spare)) {
		if len(c.Node(name).Pools) > 0 {
			saving -= outlook.Spare[name]
		}
	}
	if result.AtBest = max(outlook.AtBest, len(result.Emptied)); outlook.Priced {
		result.HourlySaving = new(math.Round(1e6*saving) / 1e6)
	}
	return result
}

// noteUnplaced names the unschedulable pods that the plan has no room for.
func (doc *Plan) noteUnplaced(pending []*cluster.Pod) {
	placed := map[string]bool{}
	for _, p := range doc.Pending {
		placed[p.Namespace+"/"+p.Pod] = true
	}
	var names []string
	for _, pod := range pending {
		if !placed[pod.String()] && (doc.Namespace == "" || pod.Namespace == doc.Namespace) {
			names = append(names, pod.String())
		}
	}
	if len(names) > 0 {
		doc.Notes = append(doc.Notes, "The plan makes no room for these Pending pods: "+list(names, false)+
			". That takes their namespace's opt-in, and pods in their way that may move and have no higher priority.")
	}
}

func (doc *Plan) writeGoals(p *terminal.Printer, wide bool) {
	if c := doc.Consolidation; c != nil {
		remark := fmt.Sprintf(", of at most %d by total requests", c.AtBest)
		if c.HourlySaving != nil && len(c.Emptied) > 0 {
			remark += fmt.Sprintf(", which saves %g an hour", *c.HourlySaving)
		}
		if p.Heading(terminal.Count(len(c.Emptied), "node")+" emptied", remark); len(c.Emptied) > 0 {
			p.Line(plain.Text("  " + list(c.Emptied, wide)))
		}
	}
	if len(doc.Pending) == 0 {
		return
	}
	p.Heading("Room for "+terminal.Count(len(doc.Pending), "Pending pod"), "")
	shown, hidden := first(doc.Pending, 4*mostShown, wide)
	var rows []terminal.Row
	for i := range shown {
		rows = append(rows, terminal.Row{plain.Text(shown[i].Namespace + "/" + shown[i].Pod), plain.Text(placementText(&shown[i]))})
	}
	if hidden > 0 {
		rows = append(rows, terminal.Row{more(hidden)})
	}
	p.Table(2, rows)
}

func placementText(p *advice.Placement) string {
	if len(p.Needs) == 0 {
		return fmt.Sprintf("runs on %s after %s", p.Node, terminal.Count(p.Moves, "move"))
	}
	return fmt.Sprintf("would run on %s after %s, with %s", p.Node, terminal.Count(p.Moves, "move"), strings.Join(p.Needs, " and "))
}
