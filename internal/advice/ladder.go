// Package advice works out what a cluster would gain from settings that are off, by planning with them.
package advice

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

// Setup is what a plan is made from. Planning leaves the Cluster as it was.
type Setup struct {
	Cluster *cluster.Cluster
	Policy  *policy.Policy
	Catalog policy.Catalog
	Config  planner.Config
	Now     time.Time
	// volumes stands for the annotation cluster.MarkVolumes on every namespace.
	volumes bool
}

// Rung is what more settings would unlock, on top of those of the rungs before it. Its JSON form is a stable format.
type Rung struct {
	Settings []string `json:"settings"`
	// Lifts is the largest group of holds that the settings would shrink, if there is one.
	Lifts move.CauseCount `json:"lifts,omitzero"`
	// Moves and DowntimeSeconds are those of the whole plan.
	Moves           int `json:"moves"`
	DowntimeSeconds int `json:"downtimeSeconds"`
	// Loads are the open nodes' at the end of the plan, in the order of their names. They run from 0 to 1, as Gap does.
	Loads []float64 `json:"loads"`
	Gap   float64   `json:"gap"`
	// Summary is for people, and may be reworded.
	Summary string `json:"summary"`

	causes []move.CauseCount
	goals  map[move.GoalKind]int
}

// A setting turns something on, and reports false if there is nothing to turn on.
type setting struct {
	name string
	turn func(*Setup, *Rung) bool
}

var settings = []setting{
	{"--namespace-mode opt-out", func(s *Setup, _ *Rung) bool {
		off := len(planner.New(s.Cluster, s.Policy, s.Config, nil).Outsiders()) > 0 && s.Config.NamespaceMode != planner.OptOut
		s.Config.NamespaceMode = planner.OptOut
		return off
	}},
	{"--preset homelab", func(s *Setup, _ *Rung) bool {
		if !s.Policy.IsDefault || s.Policy.Preset != policy.DefaultPreset {
			return false
		}
		s.Policy = policy.Homelab.Policy(s.Catalog)
		return true
	}},
	{cluster.MarkVolumes + "=true on the namespaces", func(s *Setup, last *Rung) bool {
		off := !s.volumes && last.holds(func(c move.CauseCount) bool { return c.Reason == move.Protected && c.Cause == move.ForClaims })
		s.volumes = true
		return off
	}},
	{"--pin", func(s *Setup, last *Rung) bool {
		off := !s.Config.Pin && len(last.causes) > 0
		s.Config.Pin = true
		return off
	}},
	{"allowOtherArchitectures: true", func(s *Setup, last *Rung) bool {
		allowing := *s.Policy
		s.Policy, allowing.AllowOtherArchitectures = &allowing, true
		return last.holds(func(c move.CauseCount) bool { return c.Reason == move.OtherArchitecture })
	}},
}

func (r *Rung) holds(matches func(move.CauseCount) bool) bool {
	return slices.ContainsFunc(r.causes, matches)
}

// Ladder tries the settings one on top of the other, and returns a rung for each that would let more pods move.
func Ladder(s Setup) (rungs []Rung) {
	reached := s.play()
	last := reached
	// waiting are the settings that changed why pods are held, and freed none. A later setting may need them.
	var waiting []string
	for _, setting := range settings {
		trial := s
		if !setting.turn(&trial, &last) {
			continue
		}
		switch next := trial.play(); {
		case next.Moves > reached.Moves:
			next.Settings, waiting = slices.Concat(waiting, []string{setting.name}), nil
			next.describe(&reached)
			s, last, reached, rungs = trial, next, next, append(rungs, next)
		case !slices.Equal(next.causes, last.causes):
			s, last, waiting = trial, next, append(waiting, setting.name)
		}
	}
	return rungs
}

// plan plays a dry run to its end. The caller must call end.
func (s *Setup) plan() (plan *planner.Plan, end func()) {
	undo := s.Cluster.Try()
	if s.volumes {
		for _, namespace := range slices.Collect(cluster.List[*cluster.Namespace](s.Cluster, cluster.KindNamespace, "")) {
			s.Cluster.Put(namespace.Marked(cluster.MarkVolumes, "true"))
		}
	}
	config := s.Config
	config.DryRun = true
	plan = planner.New(s.Cluster, s.Policy, config, nil).Plan(nil, s.Now)
	return plan, func() { plan.End(); undo() }
}

func (s *Setup) play() Rung {
	plan, end := s.plan()
	defer end()
	rung := Rung{Moves: len(plan.Steps), Gap: rounded(strategies.Gap(s.Cluster)), causes: move.CountByCause(plan.Held)}
	rung.goals = map[move.GoalKind]int{}
	seen := map[move.Goal]bool{}
	for _, step := range plan.Steps {
		rung.DowntimeSeconds += int(step.Downtime.Seconds())
		if !seen[step.Goal] {
			seen[step.Goal] = true
			rung.goals[step.Goal.Kind]++
		}
	}
	for _, node := range s.Cluster.Nodes() {
		if node.Open() {
			rung.Loads = append(rung.Loads, rounded(strategies.Load(node)))
		}
	}
	return rung
}

func rounded(share float64) float64 { return math.Round(1e4*share) / 1e4 }

// mostLoadsNamed is how many nodes' loads fit in a sentence.
const mostLoadsNamed = 8

func (r *Rung) describe(before *Rung) {
	most := 0
	for _, cause := range before.causes {
		freed := cause.Pods
		if i := slices.IndexFunc(r.causes, func(c move.CauseCount) bool { return c.Cause == cause.Cause }); i >= 0 {
			freed -= r.causes[i].Pods
		}
		if freed > most {
			most, r.Lifts = freed, cause
		}
	}
	if most > 0 {
		r.Summary = r.Lifts.String() + ". "
	}
	r.Summary += "With " + strings.Join(r.Settings, " and ")
	if len(before.Settings) > 0 {
		r.Summary += " as well,"
	}
	if len(r.Loads) <= mostLoadsNamed {
		percents := make([]string, len(r.Loads))
		for i, load := range r.Loads {
			percents[i] = fmt.Sprintf("%.0f", 100*load)
		}
		r.Summary += " the nodes end at " + strings.Join(percents, "/") + "%"
	} else {
		r.Summary += fmt.Sprintf(" the gap in load ends at %.0f points", 100*r.Gap)
	}
	r.Summary += " ("
	if placed := r.goals[move.PlacePod]; placed > 0 {
		r.Summary += fmt.Sprintf("Pending pods placed: %d, ", placed)
	}
	if emptied := r.goals[move.EmptyNode]; emptied > 0 {
		r.Summary += fmt.Sprintf("nodes emptied: %d, ", emptied)
	}
	r.Summary += fmt.Sprintf("moves: %d, downtime: %ds).", r.Moves, r.DowntimeSeconds)
}
