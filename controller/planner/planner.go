// Package planner decides. It runs the strategies, checks each pod that they propose against
// the rules, and hands the moves to the tracker. It does no I/O and reads no clock, so a real
// run, a dry run, plan and explain all take the same path.
package planner

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/internal/rules"
	"reseat.dev/reseat/internal/search"
	"reseat.dev/reseat/internal/stability"
	"reseat.dev/reseat/internal/tracker"
	"reseat.dev/reseat/strategies"
)

// Settling says what a node that has just opened is waiting for, or "".
type Settling func(*cluster.NodeState) string

// Memory is what one leader hands to the next.
type Memory tracker.Memory

// Planner decides. Only one goroutine may use it and its model.
type Planner struct {
	config Config
	// env is what every session's rules see. A session copies it, and adds the time and its reservations.
	env       rules.Environment
	stability *stability.Monitor
	tracker   *tracker.Tracker
	budget    *search.Budget

	live, dryRun *modeState
	dryRunMoves  []dryRunMove
	// unschedulable are the classes of Pending pods that were found to fit nowhere.
	unschedulable map[*cluster.PodClass]struct{}
}

// New returns a Planner over a model, with a tracker of its own. Settling may be nil.
func New(c *cluster.Cluster, p *policy.Policy, config Config, settling Settling) *Planner {
	if settling == nil {
		settling = func(*cluster.NodeState) string { return "" }
	}
	planner := &Planner{config: config, stability: stability.New(c, config.CalmTime), budget: search.NewBudget(), unschedulable: map[*cluster.PodClass]struct{}{}}
	planner.tracker = tracker.New(c, config.forTracker(), planner.stability, consent{planner})
	planner.live = newModeState(planner.tracker.Limiter(), &planner.tracker.Goals)
	planner.env = rules.Environment{
		Flags: config.forRules(), Cluster: c, Predictor: placement.New(c, config.Scheduler, config.ServerMinor),
		Moves: planner.tracker, Stability: planner.stability, Settling: settling,
	}
	planner.SetPolicy(p)
	return planner
}

// Tracker returns the owner of the moves that the planner has decided.
func (p *Planner) Tracker() *tracker.Tracker { return p.tracker }

// noProfile stands in for the profile of a policy that has none.
var noProfile = policy.Profile{Name: "default", Evictor: policy.Evictor{Protect: policy.Protections{
	EmptyDir: true, HostPath: true, NodeFiles: true, DaemonSetPods: true, SystemCriticalPods: true, BarePods: true, FailedBarePods: true,
}}}

// SetPolicy changes the policy. Moves in flight, back-off and rate limits carry over.
func (p *Planner) SetPolicy(next *policy.Policy) {
	p.env.Policy, p.env.Strategies = next, nil
	enable := func(strategy strategies.Strategy, name string, profile *policy.Profile) {
		own, hasOwn := strategy.(interface{ IsDryRun() bool })
		dryRun := p.DryRun() || profile.DryRun || hasOwn && own.IsDryRun()
		p.env.Strategies = append(p.env.Strategies, &rules.Strategy{Strategy: strategy, Name: name, Profile: profile, DryRun: dryRun})
	}
	for i := range next.Profiles {
		for _, s := range next.Profiles[i].Strategies {
			if strategy, ok := s.Args.(strategies.Strategy); ok {
				enable(strategy, s.Name, &next.Profiles[i])
			}
		}
	}
	joinPeers(p.env.Strategies)
	// A move can be asked for by hand, and taken back, under any policy.
	profiles := next.Profiles
	if len(profiles) == 0 {
		profiles = []policy.Profile{noProfile}
	}
	for i := range profiles {
		enable(strategies.Requested{}, move.Requested, &profiles[i])
		if p.config.Steer || p.config.Pin {
			enable(takeBack{p.tracker, profiles[i].Name}, move.TakeBack, &profiles[i])
		}
	}
	slices.SortStableFunc(p.env.Strategies, func(a, b *rules.Strategy) int { return cmp.Compare(a.Rank(), b.Rank()) })
	clear(p.live.unfinished)
	p.dryRun, p.dryRunMoves = p.newDryRunState(), nil
}

// Policy returns the policy in force.
func (p *Planner) Policy() *policy.Policy { return p.env.Policy }

// DryRun reports whether the flags or the policy forbid every write.
func (p *Planner) DryRun() bool { return p.config.DryRun || p.env.Policy.DryRun }

// ModeOf reads a namespace's annotation. A value that reseat doesn't know means Off.
func (p *Planner) ModeOf(name string) Mode { return Mode(p.env.ModeOf(name)) }

// SetPaused stops or allows every eviction.
func (p *Planner) SetPaused(paused bool) {
	if p.stability.Pause = stability.NotPaused; paused {
		p.stability.Pause = stability.Paused
	}
}

// DoubtPause stops every eviction until the next SetPaused, because a pause may have been missed.
// Doubt is stability.PauseUnknown or stability.PauseForbidden.
func (p *Planner) DoubtPause(doubt stability.Pause) {
	if !p.Paused() {
		p.stability.Pause = doubt
	}
}

// Paused reports whether reseat is known to be paused.
func (p *Planner) Paused() bool { return p.stability.Pause == stability.Paused }

// SetWatching says whether the model is in step with the cluster.
func (p *Planner) SetWatching(current bool) { p.stability.CacheStale = !current }

// AdoptDownNodes counts the nodes that went down shortly before reseat started.
func (p *Planner) AdoptDownNodes(now time.Time) { p.stability.AdoptDownNodes(now) }

// Observe tells the planner, and its tracker, of a change that the model has just taken.
func (p *Planner) Observe(change move.Change, now time.Time) {
	p.stability.Observe(change, now)
	p.budget.Observe(change)
	p.tracker.Observe(change, now)
	p.observePending(change)
	p.observeForDryRun(change)
}

// joinPeers lets one goal move the pods of several teams, since a node is shared by them all.
func joinPeers(all []*rules.Strategy) {
	for _, s := range all {
		if !s.Rank().FreesRoom() {
			continue
		}
		peers := slices.DeleteFunc(slices.Clone(all), func(other *rules.Strategy) bool {
			return other.DryRun != s.DryRun || !reflect.DeepEqual(other.Strategy, s.Strategy) || other.Profile.NodeSelector.String() != s.Profile.NodeSelector.String()
		})
		if len(peers) > 1 {
			s.Peers = peers
		}
	}
}

// Restore has the planner, and its tracker, take over from an earlier leader. The model must be synced.
func (p *Planner) Restore(memory Memory, now time.Time) {
	p.resumeEfforts(p.live, slices.Concat(memory.InFlight, memory.Recent), now)
	p.tracker.Restore(tracker.Memory(memory), now)
}

// Keys returns the keys that have every strategy look at a scope.
func (p *Planner) Keys(scope move.Scope) []move.Key { return keysOf(p.env.Strategies, scope) }

func keysOf(all []*rules.Strategy, scope move.Scope) []move.Key {
	keys := make([]move.Key, len(all))
	for i, strategy := range all {
		keys[i] = strategy.Key(scope)
	}
	return keys
}

// Concerned returns the keys that a change may have given work.
func (p *Planner) Concerned(change move.Change) (keys []move.Key) {
	if namespace, ok := change.New.(*cluster.Namespace); ok && p.ModeOf(namespace.Name) != Off {
		keys = p.Keys(move.Scope{Namespace: namespace.Name})
	}
	ctx := p.env.For(nil)
	view := rules.Observer{Context: ctx, Requests: &rules.Requests{}}.View()
	for _, ctx.Strategy = range p.env.Strategies {
		// A label may have brought the node within the policy's nodeSelector.
		if change.Is(move.NodeRelabelled) && !ctx.SeesAllNodes() {
			keys = append(keys, ctx.Strategy.Key(move.Scope{Node: change.Node()}))
		}
		for _, scope := range ctx.Strategy.Concerns(view, change) {
			if !scope.Narrow() || p.ModeOf(scope.Workload.Namespace) != Off {
				keys = append(keys, ctx.Strategy.Key(scope))
			}
		}
	}
	return keys
}
