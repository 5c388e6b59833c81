// Package planner turns the pods that strategies propose into moves and holds,
// and follows each move to its outcome. It does no I/O and reads no clock, so a
// real run, a dry run, plan and explain all take the same path.
package planner

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/ratelimit"
	"reseat.dev/reseat/strategies"
)

// Config holds what flags set.
type Config struct {
	ratelimit.Config
	NamespaceMode NamespaceMode
	DryRun        bool
	// Once keeps clean-up from taking its own replacements, so that it ends.
	Once bool
	// Surge lets the pods that ask for it be replaced before they are evicted.
	Surge bool
	// Steer lets nodes be tainted, where the scheduler would otherwise defeat a move.
	Steer bool
	// Installation tells this reseat's temporary writes from those of another.
	Installation string
	// Interval is --descheduling-interval, which is also the default limitWindow.
	Interval time.Duration
	// MoveTimeout is when a move that has not ended has failed.
	MoveTimeout time.Duration
	// DownGrace is how long a node that went down keeps its share of the pods.
	DownGrace time.Duration
	// CalmTime is how long nothing moves after many nodes were upset together.
	CalmTime time.Duration

	Scheduler   *placement.Config
	ServerMinor int
}

// DefaultConfig returns the flags' defaults.
func DefaultConfig() Config {
	return Config{
		Config:        ratelimit.Config{QPS: 1, Burst: 5, Backoff: time.Minute},
		NamespaceMode: OptIn, MoveTimeout: 5 * time.Minute, DownGrace: 10 * time.Minute, CalmTime: time.Minute,
		Scheduler: placement.DefaultConfig(),
	}
}

// Settling says what a node that has just opened is waiting for, or "".
type Settling func(*cluster.NodeState) string

// Planner decides. Only one goroutine may use it and its model.
type Planner struct {
	config    Config
	cluster   *cluster.Cluster
	predictor *placement.Predictor
	settling  Settling

	policy  *policy.Policy
	entries []*entry

	calm       calm
	real       *ledger
	rehearsed  *ledger
	pretences  []pretence
	flights    []*flight
	casualties []*flight
	// misses counts, by source node, the optional moves in a row that didn't help.
	misses   map[string]int
	moved    map[types.UID]arrival
	refusals map[types.UID]*refusal
	// temporaries are the released pods and the steered nodes.
	temporaries map[cluster.Key]*temporary
	// crowdedOut has the landings of the pods that wait for moves to one of them to end.
	crowdedOut map[crowd]cluster.NodeSet
	// homeless are the classes of Pending pods that were found to fit nowhere.
	homeless map[*cluster.PodClass]struct{}
}

// entry is one strategy of one profile.
type entry struct {
	strategies.Strategy
	name    string
	profile *policy.Profile
	dryRun  bool
	// inVain is charged for each prediction that finds its landing crowded.
	inVain *rate.Limiter
}

func (p *Planner) newEntry(strategy strategies.Strategy, name string, profile *policy.Profile) *entry {
	own, asks := strategy.(interface{ Rehearses() bool })
	return &entry{
		Strategy: strategy, name: name, profile: profile, dryRun: p.DryRun() || profile.DryRun || asks && own.Rehearses(),
		inVain: rate.NewLimiter(vainWork, vainWork),
	}
}

// ledger is what real moves and rehearsed ones each keep apart.
type ledger struct {
	limiter *ratelimit.Limiter
	efforts map[move.Key]*effort
	// unfinished is what the runs that yielded had found out.
	unfinished map[move.Key]*findings
}

func newLedger(limiter *ratelimit.Limiter) *ledger {
	return &ledger{limiter: limiter, efforts: map[move.Key]*effort{}, unfinished: map[move.Key]*findings{}}
}

// New returns a Planner over a model. Settling may be nil.
func New(c *cluster.Cluster, p *policy.Policy, config Config, settling Settling) *Planner {
	if settling == nil {
		settling = func(*cluster.NodeState) string { return "" }
	}
	planner := &Planner{
		config: config, cluster: c, settling: settling, predictor: placement.New(c, config.Scheduler, config.ServerMinor),
		calm: calm{upset: map[string]upset{}}, real: newLedger(ratelimit.New(config.Config)),
		misses: map[string]int{}, moved: map[types.UID]arrival{}, refusals: map[types.UID]*refusal{},
		temporaries: map[cluster.Key]*temporary{},
		homeless:    map[*cluster.PodClass]struct{}{}, crowdedOut: map[crowd]cluster.NodeSet{},
	}
	planner.SetPolicy(p)
	return planner
}

// SetPolicy changes the policy. Moves in flight, back-off and buckets carry over.
func (p *Planner) SetPolicy(next *policy.Policy) {
	p.policy, p.entries = next, nil
	for i := range next.Profiles {
		profile := &next.Profiles[i]
		for _, s := range profile.Strategies {
			if strategy, ok := s.Args.(strategies.Strategy); ok {
				p.entries = append(p.entries, p.newEntry(strategy, s.Name, profile))
			}
		}
	}
	p.addRequested()
	slices.SortStableFunc(p.entries, func(a, b *entry) int { return cmp.Compare(a.Rank(), b.Rank()) })
	clear(p.real.unfinished)
	p.rehearsed, p.pretences = newLedger(p.real.limiter.Unpaced()), nil
}

// Policy returns the policy in force.
func (p *Planner) Policy() *policy.Policy { return p.policy }

// DryRun reports whether the flags or the policy forbid every write.
func (p *Planner) DryRun() bool { return p.config.DryRun || p.policy.DryRun }

// Limiter returns the throttle of the real moves.
func (p *Planner) Limiter() *ratelimit.Limiter { return p.real.limiter }

// Keys returns the keys that have every strategy look at a scope.
func (p *Planner) Keys(scope move.Scope) []move.Key {
	keys := make([]move.Key, len(p.entries))
	for i, e := range p.entries {
		keys[i] = e.key(scope)
	}
	return keys
}

// Concerned returns the keys that a change may have given work.
func (p *Planner) Concerned(change move.Change) []move.Key {
	if namespace, ok := change.New.(*cluster.Namespace); ok && p.ModeOf(namespace.Name) != Off {
		return append(p.Keys(move.Scope{Namespace: namespace.Name}), p.asked(change)...)
	}
	return p.asked(change)
}

func (p *Planner) asked(change move.Change) []move.Key {
	var keys []move.Key
	r := &run{Session: &Session{Planner: p}}
	view := &strategies.View{Cluster: p.cluster, Planner: r}
	for _, r.entry = range p.entries {
		// A label may have brought the node within the policy's nodeSelector.
		if change.Is(move.NodeRelabelled) && !r.seesAll() {
			keys = append(keys, r.entry.key(move.Scope{Node: change.Node()}))
		}
		for _, scope := range r.entry.Concerns(view, change) {
			if !scope.Narrow() || p.ModeOf(scope.Workload.Namespace) != Off {
				keys = append(keys, r.entry.key(scope))
			}
		}
	}
	return keys
}

// Observe tells the planner of a change that the model has just taken.
func (p *Planner) Observe(change move.Change, now time.Time) {
	p.calm.observe(change, p.config.CalmTime, now)
	p.observePending(change)
	p.observePretences(change)
	p.observeTemporary(change)
	if pod := change.Pod(); pod != nil {
		if change.Is(move.PodCreated) {
			p.claim(pod)
		}
		if change.New == nil {
			delete(p.moved, pod.UID)
			delete(p.refusals, pod.UID)
			delete(p.crowdedOut, crowd{pod: pod.UID})
		}
	}
}

func (e *entry) key(scope move.Scope) move.Key {
	if _, whole := e.Strategy.(strategies.ClusterStrategy); whole {
		scope = move.Everything
	}
	return move.Key{Profile: e.profile.Name, Strategy: e.name, Rank: e.Rank(), Scope: scope}
}

// entryFor returns nil for a key that was queued under an earlier policy.
func (p *Planner) entryFor(key move.Key) *entry {
	for _, e := range p.entries {
		if e.name == key.Strategy && e.profile.Name == key.Profile {
			return e
		}
	}
	return nil
}

// current returns a pod as the model has it now, or nil if it is gone.
func (p *Planner) current(pod *cluster.Pod) *cluster.Pod {
	if pod == nil {
		return nil
	}
	if now := p.cluster.Pod(pod.Namespace, pod.Name); now != nil && now.UID == pod.UID {
		return now
	}
	return nil
}
