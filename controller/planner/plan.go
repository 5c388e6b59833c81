package planner

import (
	"maps"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// windowsPlanned bounds the work under a policy that allows few evictions in each limitWindow.
const windowsPlanned = 100

// Plan is every move that a run would make if nothing else changed. Until End
// the model shows them all as made.
type Plan struct {
	Steps []Step
	// Held is what remains once the moves are made.
	Held  []move.Held
	Notes []string
	// Duration estimates how long the moves take, to the last Ready replacement.
	Duration time.Duration

	session *Session
	// earlier are the moves that count against the sliding limits.
	earlier []move.Record
	// inherited counts those of them, at the front, that were really made.
	inherited int
	// sidelined says that the namespaces of the plan proper have been turned off.
	sidelined bool
}

// Step is one move of a Plan.
type Step struct {
	*move.Move
	// DryRun says that its namespace, its profile or the policy only reports it.
	DryRun bool
	// After estimates when it starts.
	After time.Duration
}

// Plan rehearses to the end. The planner must have Config.DryRun, and is of no
// other use afterwards. Recent are the moves that an earlier run has made.
func (p *Planner) Plan(recent []move.Record, now time.Time) *Plan {
	plan := &Plan{session: p.Begin(now), earlier: slices.Clone(recent), inherited: len(recent)}
	s := plan.session
	s.showRehearsed(true)

	// A real move never counts on a rehearsed one, so the real ones are decided alone.
	rehearsing, entries := s.namespacesIn(DryRun), s.entries
	s.entries = slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return e.profile.DryRun })
	mixed := len(rehearsing) > 0 || len(s.entries) < len(entries)
	s.annotate("false", rehearsing...)
	plan.rehearse(move.Everything, s.policy.DryRun)
	s.entries = entries
	if mixed {
		s.annotate("dry-run", rehearsing...)
		plan.rehearse(move.Everything, true)
	}
	plan.Duration = s.schedule(plan.Steps, recent)
	return plan
}

// End undoes the plan's moves in the model.
func (plan *Plan) End() { plan.session.End() }

// rehearse goes on past the policy's limits for one window, which only slow a run down.
func (plan *Plan) rehearse(scope move.Scope, dryRun bool) {
	s := plan.session
	window := s.policy.Limits.WindowOr(s.config.Interval)
	s.rehearsed = newLedger(nil)
	s.resumeEfforts(s.rehearsed, plan.earlier[:plan.inherited], s.now)
	for round := range windowsPlanned {
		s.rehearsed.limiter = s.real.limiter.Unpaced()
		s.rehearsed.limiter.Restore(nil, plan.earlier, s.now)
		decision := s.exhaust(scope)
		for _, m := range decision.Rehearsed {
			plan.Steps = append(plan.Steps, Step{Move: m, DryRun: dryRun})
			plan.earlier = append(plan.earlier, m.Record())
		}
		plan.Held, plan.Notes = decision.Held, slices.Compact(slices.Sorted(slices.Values(append(plan.Notes, decision.Notes...))))
		limited := slices.ContainsFunc(plan.Held, func(held move.Held) bool { return held.Reason == move.PolicyLimit && !held.Until.IsZero() })
		if !limited || round > 0 && len(decision.Rehearsed) == 0 {
			return
		}
		// The clock stands still, so that no pod ages. The past recedes instead.
		for i := range plan.earlier {
			plan.earlier[i].Started = plan.earlier[i].Started.Add(-window)
		}
	}
}

// Outsiders returns the namespaces that have pods, and could opt in but have not.
func (p *Planner) Outsiders() []string {
	return slices.DeleteFunc(p.namespacesIn(Off), func(name string) bool {
		for range p.cluster.Workloads(name) {
			return p.cluster.Namespace(name).Terminating
		}
		return true
	})
}

// IfOptedIn returns the further moves and holds that one of the Outsiders would bring.
func (plan *Plan) IfOptedIn(namespace string) ([]Step, []move.Held) {
	s := plan.session
	if !plan.sidelined {
		plan.sidelined = true
		s.annotate("false", slices.Concat(s.namespacesIn(Live), s.namespacesIn(DryRun))...)
	}
	defer s.cluster.Try()()
	defer func(pretences []pretence) { s.pretences = pretences }(s.pretences)
	s.annotate("true", namespace)
	further := &Plan{session: s, earlier: slices.Clone(plan.earlier)}
	further.rehearse(move.Scope{Namespace: namespace}, false)
	return further.Steps, further.Held
}

func (p *Planner) namespacesIn(mode Mode) []string {
	var names []string
	for namespace := range cluster.List[*cluster.Namespace](p.cluster, cluster.KindNamespace, "") {
		if p.ModeOf(namespace.Name) == mode {
			names = append(names, namespace.Name)
		}
	}
	slices.Sort(names)
	return names
}

// annotate sets the namespaces' opt-in annotation, in the model alone.
func (s *Session) annotate(value string, names ...string) {
	for _, name := range names {
		namespace := *s.cluster.Namespace(name)
		marks := cluster.Marks{}
		maps.Copy(marks, namespace.Marks)
		marks[cluster.MarkEnabled] = value
		namespace.Marks = marks
		s.cluster.Put(&namespace)
	}
}
