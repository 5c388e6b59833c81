package explain

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/strategies"
)

// windowsPlanned bounds the work under a policy that allows few evictions in each limitWindow.
const windowsPlanned = 100

// DryRun is a planner's session whose moves are only shown in the model.
type DryRun interface {
	// Restart forgets the efforts under way, and carries on those that the records show.
	Restart(made []move.Record)
	// Exhaust runs the strategies until none has a move left. The earlier moves count against the limits.
	Exhaust(scope move.Scope, earlier []move.Record) (moves []*move.Move, held []move.Held, notes []string)
	// End undoes the moves in the model.
	End()
}

// Plan is every move that a run would make if nothing else changed. Until End
// the model shows them all as made.
type Plan struct {
	Steps []Step
	// Held is what remains once the moves are made.
	Held  []move.Held
	Notes []string
	// Duration estimates how long the moves take, to the last Ready replacement.
	Duration time.Duration
	// Outlook is of the cluster before the moves. It is nil unless the policy consolidates.
	Outlook *strategies.Outlook

	env    *rules.Environment
	dryRun DryRun
	// earlier are the moves that count against the sliding limits, and made counts those at the front that were real.
	earlier []move.Record
	made    int
	// othersOff says that IfOptedIn has turned off the namespaces whose moves are in Steps.
	othersOff bool
}

// Step is one move of a Plan.
type Step struct {
	*move.Move
	// DryRun says that its namespace, its profile or the policy only reports it.
	DryRun bool
	// After estimates when it starts.
	After time.Duration
}

// NewPlan plays a dry run to its end. Recent are the moves that an earlier run has made.
func NewPlan(env *rules.Environment, dryRun DryRun, recent []move.Record) *Plan {
	plan := &Plan{env: env, dryRun: dryRun, earlier: slices.Clone(recent), made: len(recent)}

	for _, strategy := range env.Strategies {
		if consolidate, ok := strategy.Strategy.(*strategies.Consolidate); ok && plan.Outlook == nil {
			plan.Outlook = new(consolidate.Outlook(rules.Observer{Context: env.For(strategy), Requests: &rules.Requests{}}.View()))
		}
	}
	// A real move never counts on one that is only reported, so the real ones are decided first and alone.
	reporting, all := namespacesIn(env, rules.DryRun), env.Strategies
	env.Strategies = slices.DeleteFunc(slices.Clone(all), func(s *rules.Strategy) bool { return s.Profile.DryRun })
	mixed := len(reporting) > 0 || len(env.Strategies) < len(all)
	plan.annotate("false", reporting...)
	plan.extend(move.Everything, env.Policy.DryRun)
	env.Strategies = all
	if mixed {
		plan.annotate("dry-run", reporting...)
		plan.extend(move.Everything, true)
	}
	plan.Duration = schedule(env, plan.Steps, recent)
	if len(plan.Steps) == 0 && len(reporting)+len(namespacesIn(env, rules.Live)) > 0 {
		plan.sayWhyIdle()
	}
	return plan
}

// sayWhyIdle asks the strategies that have neither a move nor a hold.
func (plan *Plan) sayWhyIdle() {
	for _, strategy := range plan.env.Strategies {
		idler, ok := strategy.Strategy.(strategies.Idler)
		if ok && strategy.Lead() == strategy && !slices.ContainsFunc(plan.Held, func(held move.Held) bool { return held.Strategy == strategy.Name }) {
			if why := idler.WhyIdle(rules.Observer{Context: plan.env.For(strategy), Requests: &rules.Requests{}}.View()); why != "" {
				plan.Notes = append(plan.Notes, why)
			}
		}
	}
}

// End undoes the plan's moves in the model.
func (plan *Plan) End() { plan.dryRun.End() }

// extend adds the moves within a scope. It goes on past the policy's limits for
// one limitWindow, because those only slow a real run down.
func (plan *Plan) extend(scope move.Scope, onlyReported bool) {
	window := plan.env.Policy.Limits.WindowOr(plan.env.Flags.Interval)
	plan.dryRun.Restart(plan.earlier[:plan.made])
	for round := range windowsPlanned {
		moves, held, notes := plan.dryRun.Exhaust(scope, plan.earlier)
		for _, m := range moves {
			plan.Steps = append(plan.Steps, Step{Move: m, DryRun: onlyReported})
			plan.earlier = append(plan.earlier, m.Record())
		}
		plan.Held, plan.Notes = held, slices.Compact(slices.Sorted(slices.Values(append(plan.Notes, notes...))))
		limited := slices.ContainsFunc(held, func(held move.Held) bool { return held.Reason == move.PolicyLimit && !held.Until.IsZero() })
		if !limited || round > 0 && len(moves) == 0 {
			return
		}
		// Advancing the clock to the next window would age the pods, so the earlier moves are backdated instead.
		for i := range plan.earlier {
			plan.earlier[i].Started = plan.earlier[i].Started.Add(-window)
		}
	}
}

// Outsiders returns the namespaces that have pods, and could opt in but have not.
func Outsiders(env *rules.Environment) []string {
	return slices.DeleteFunc(namespacesIn(env, rules.Off), func(name string) bool {
		for range env.Cluster.Workloads(name) {
			return env.Cluster.Namespace(name).Terminating
		}
		return true
	})
}

// IfOptedIn returns the further moves and holds that one of the Outsiders would bring.
func (plan *Plan) IfOptedIn(namespace string) ([]Step, []move.Held) {
	// A goal may need the pods of the others too.
	shared := slices.ContainsFunc(plan.env.Strategies, func(s *rules.Strategy) bool { return s.Rank().FreesRoom() })
	if !plan.othersOff && !shared {
		plan.othersOff = true
		plan.annotate("false", slices.Concat(namespacesIn(plan.env, rules.Live), namespacesIn(plan.env, rules.DryRun))...)
	}
	defer plan.env.Cluster.Try()()
	plan.annotate("true", namespace)
	further := &Plan{env: plan.env, dryRun: plan.dryRun, earlier: slices.Clone(plan.earlier)}
	further.extend(move.Scope{Namespace: namespace}, false)
	return further.Steps, slices.DeleteFunc(further.Held, func(held move.Held) bool { return held.Pod.Namespace != namespace })
}

func namespacesIn(env *rules.Environment, mode rules.Mode) []string {
	var names []string
	for namespace := range cluster.List[*cluster.Namespace](env.Cluster, cluster.KindNamespace, "") {
		if env.ModeOf(namespace.Name) == mode {
			names = append(names, namespace.Name)
		}
	}
	slices.Sort(names)
	return names
}

// annotate sets the namespaces' opt-in annotation, in the model alone.
func (plan *Plan) annotate(value string, names ...string) {
	for _, name := range names {
		plan.env.Cluster.Put(plan.env.Cluster.Namespace(name).Marked(cluster.MarkEnabled, value))
	}
}
