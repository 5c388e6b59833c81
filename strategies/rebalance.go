package strategies

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// Rebalance evens out load among the nodes that a pod could run on.
type Rebalance struct {
	policy.Scope
	// StartGap is the difference in load, in points, that starts a rebalance. Zero lets reseat choose.
	StartGap float64 `json:"startGap"`
	// StopGap is the difference at which it ends. Zero lets reseat choose.
	StopGap float64 `json:"stopGap"`
	// MetricsUtilization balances measured usage in place of requests.
	MetricsUtilization policy.MetricsUtilization `json:"metricsUtilization"`
	// SkipAutoscaledNodes leaves alone the nodes that an autoscaler consolidates.
	SkipAutoscaledNodes bool `json:"skipAutoscaledNodes"`
}

// Check implements policy.Args.
func (s *Rebalance) Check(r *policy.Report) {
	s.MetricsUtilization.Check(r)
	switch {
	case s.StartGap > 100:
		r.Refuse("startGap", "startGap is above 100 points", "use a gap such as 25")
	case s.StopGap > 0 && s.StopGap >= s.StartGap:
		r.Refuse("stopGap", "stopGap needs a startGap above it", "set both, such as startGap: 25 and stopGap: 5")
	}
	if r.Enabled("HighNodeUtilization") {
		r.Warn("", "Rebalance spreads pods and HighNodeUtilization packs them, so on nodes that both see each holds back the other", "keep one of them, or give their profiles different nodeSelectors")
	}
}

const (
	// By default a rebalance starts at a gap in load of clearGap. In a lightly loaded cluster it starts sooner, at
	// half the mean load or the load of clearPods typical pods, whichever is more. It stops at stopShare of its
	// start gap.
	clearGap  = 0.25
	clearPods = 10
	stopShare = 0.2
	// targetsTried bounds the search for a node that a pod's move would help.
	targetsTried = 32
)

// Rank implements Strategy.
func (*Rebalance) Rank() move.Rank { return move.Load }

// Concerns implements Strategy.
func (s *Rebalance) Concerns(_ *View, change move.Change) []move.Scope {
	return usageConcerns(s, change)
}

func (s *Rebalance) usageNeed() (cluster.UsageNeed, bool) { return needOf(&s.MetricsUtilization) }

// Balance implements ClusterStrategy.
func (s *Rebalance) Balance(v *View) {
	r := s.begin(v)
	defer rankings.Put(r.ranking)
	r.noteUnmeasured("Rebalance")
	v.relieve(r.sources, r.propose)
}

// WhyIdle implements Idler.
func (s *Rebalance) WhyIdle(v *View) string {
	r := s.begin(v)
	nodes := r.fullestFirst()
	if len(nodes) < 2 {
		return "Rebalance has fewer than two open nodes to weigh."
	}
	fullest, emptiest := nodes[0], nodes[len(nodes)-1]
	var mean float64
	if len(fullest.Pools) > 0 {
		mean = r.meanOf(&pool{}, fullest.Pools[0].Rules)
	}
	gap := r.lead(fullest, emptiest)
	if start, _ := r.gaps(fullest, mean); gap < start {
		return fmt.Sprintf("Rebalance starts at a gap of %.0f points, and %s is %.0f above %s; startGap changes that.", 100*start, fullest.Name, 100*gap, emptiest.Name)
	}
	return fmt.Sprintf("Rebalance sees %s %.0f points above %s, and no movable pod that could run on an emptier node and would even them out.", fullest.Name, 100*gap, emptiest.Name)
}

func (s *Rebalance) begin(v *View) *rebalancing {
	r := &rebalancing{Rebalance: s, v: v, meter: v.meterFor(s)}
	r.ranking, _ = rankings.Get().(*ranking)
	r.nodes = r.nodes[:0]
	r.pools, r.emptiest = map[*cluster.NodeRules]*pool{}, map[*cluster.NodeRules]*cluster.NodeState{}
	for _, node := range v.Nodes() {
		if node.Open() && s.weighs(v, node) && r.measures(node) {
			r.nodes = append(r.nodes, node)
		} else if s.SkipAutoscaledNodes && node.Autoscaled {
			v.Note("Rebalance leaves alone the nodes that an autoscaler consolidates, since the two would undo each other's work")
		}
	}
	return r
}

// Guard implements Guard.
func (s *Rebalance) Guard(v *View, pod *cluster.Pod) Objection {
	from, m := v.Node(pod.Node), v.meterFor(s)
	return func(to *cluster.NodeState) (string, move.Rank) {
		if s.weighs(v, from) && s.weighs(v, to) && m.measures(from) && m.measures(to) && m.load(to, pod, 1) > m.load(from, pod, 0)+tolerance {
			return "it would make the load less even", move.Load
		}
		return "", 0
	}
}

func (s *Rebalance) weighs(v *View, node *cluster.NodeState) bool {
	return v.Sees(node) && node.Size.MilliCPU > 0 && node.Size.Memory > 0 && (!s.SkipAutoscaledNodes || !node.Autoscaled)
}

// rebalancing is one run of Rebalance.
type rebalancing struct {
	*Rebalance
	*meter
	v *View
	*ranking
	pools map[*cluster.NodeRules]*pool
	// emptiest caches the emptiest node that pods with given rules could run on, or nil if there is none.
	emptiest map[*cluster.NodeRules]*cluster.NodeState
}

// ranking has the open nodes, fullest first. It is reused once the run has ended, so no proposal may read it.
type ranking struct {
	nodes []*cluster.NodeState
	loads []nodeLoad
}

type nodeLoad struct {
	index int
	load  float64
}

// rankings are kept because in a busy cluster Rebalance runs all the time, and most often finds nothing.
var rankings = sync.Pool{New: func() any { return &ranking{} }}

// pool is the nodes that pods with the same rules could run on.
type pool struct {
	// emptiest is nil until it is needed, and again after each move.
	emptiest []*cluster.NodeState
	// mean is the pool's mean load, counting the nodes that are down but expected back. It is zero until it is
	// needed.
	mean float64
	down returning
}

func (r *rebalancing) fullestFirst() []*cluster.NodeState {
	// Sorting the nodes themselves would follow two pointers for each comparison.
	r.loads = r.loads[:0]
	for _, node := range r.nodes {
		r.loads = append(r.loads, nodeLoad{node.Index, r.load(node, nil, 0)})
	}
	slices.SortFunc(r.loads, func(a, b nodeLoad) int { return cmp.Or(cmp.Compare(b.load, a.load), a.index-b.index) })
	for i, ranked := range r.loads {
		r.nodes[i] = r.v.Nodes()[ranked.index]
	}
	for _, p := range r.pools {
		p.emptiest = nil
	}
	clear(r.emptiest)
	return r.nodes
}

// sources are the nodes, fullest first, down to the last that is far enough above the emptiest to give up a pod.
func (r *rebalancing) sources() []*cluster.NodeState {
	nodes := r.fullestFirst()
	for last, source := range slices.Backward(nodes) {
		if _, stop := r.gaps(source, 0); r.lead(source, nodes[len(nodes)-1]) > stop {
			return nodes[:last+1]
		}
	}
	return nil
}

func (r *rebalancing) emptiestFor(rules *cluster.NodeRules) *cluster.NodeState {
	node, known := r.emptiest[rules]
	if !known {
		for i := len(r.nodes) - 1; i >= 0 && node == nil; i-- {
			if r.v.Admits(rules, r.nodes[i]) {
				node = r.nodes[i]
			}
		}
		r.emptiest[rules] = node
	}
	return node
}

func (r *rebalancing) poolOf(rules *cluster.NodeRules) *pool {
	p := r.pools[rules]
	if p == nil {
		p = &pool{}
		r.pools[rules] = p
	}
	if p.emptiest == nil {
		p.emptiest = []*cluster.NodeState{}
		matches := r.v.NodeMatches(rules)
		for i := len(r.nodes) - 1; i >= 0 && len(p.emptiest) < targetsTried; i-- {
			if matches.Admits(r.nodes[i]) {
				p.emptiest = append(p.emptiest, r.nodes[i])
			}
		}
	}
	return p
}

func (r *rebalancing) meanOf(p *pool, rules *cluster.NodeRules) float64 {
	if p.mean > 0 {
		return p.mean
	}
	var used, size cluster.Amount
	matches := r.v.NodeMatches(rules)
	for _, node := range r.v.Nodes() {
		if r.weighs(r.v, node) && (r.v.takes(matches, node) && r.measures(node) || r.v.expect(&p.down, rules, node)) {
			used = used.Plus(r.used(node, likely), 1)
			size = size.Plus(node.Size, 1)
		}
	}
	p.mean = max(tolerance, ratio(used.MilliCPU, size.MilliCPU), ratio(used.Memory, size.Memory))
	return p.mean
}

// gaps returns the gaps at which a rebalance from this source starts and stops.
func (r *rebalancing) gaps(source *cluster.NodeState, mean float64) (start, stop float64) {
	typicalPod := r.load(source, nil, 0) / float64(max(1, source.Staying.NonZero.Pods))
	start = cmp.Or(r.StartGap/100, min(clearGap, max(mean/2, clearPods*typicalPod)))
	return start, cmp.Or(r.StopGap/100, stopShare*start)
}

// due reports whether the gap between two nodes calls for a move. Passing a mean of zero gives the lowest start
// gap possible, so a no is then final and saves working out the mean.
func (r *rebalancing) due(source, target *cluster.NodeState, mean float64) bool {
	start, stop := r.gaps(source, mean)
	gap := r.lead(source, target)
	return gap >= start-tolerance || gap > stop+tolerance && (r.v.Effort.Sources[source.Name] || r.v.Effort.Targets[target.Name])
}

// anyDue reports whether any of the source's pods could have a target, without looking at each pod. It goes by
// pool, because the emptiest node of all is often one that none of them could run on.
func (r *rebalancing) anyDue(source *cluster.NodeState) bool {
	if len(r.v.Effort.Targets) == 0 && !r.due(source, r.nodes[len(r.nodes)-1], 0) {
		return false
	}
	return slices.ContainsFunc(source.Pools, func(pool cluster.Pool) bool {
		target := r.emptiestFor(pool.Rules)
		return target != nil && r.due(source, target, 0)
	})
}

func (r *rebalancing) propose(source *cluster.NodeState, behind bool) []Proposal {
	if !r.anyDue(source) {
		return nil
	}
	var proposals []Proposal
	for _, pod := range source.Pods {
		// A single replica that this rebalance has brought here is not taken down a second time.
		if !pod.Live() || pod.BelongsToNode() || r.v.Effort.Targets[source.Name] && r.v.Moved(pod) && r.v.alone(pod) {
			continue
		}
		if target, relief := r.targetFor(pod, source, behind); target != nil {
			proposals = append(proposals, r.proposal(pod, r.poolOf(pod.Rules), source, target, relief/r.v.interruption(pod)))
		}
	}
	return proposals
}

// targetFor returns the emptiest node that the pod's move would help, or nil. It returns one of an
// architecture that is new to the pod only if there is no other, so that the hold says so.
func (r *rebalancing) targetFor(pod *cluster.Pod, source *cluster.NodeState, behind bool) (found *cluster.NodeState, gain float64) {
	p := r.poolOf(pod.Rules)
	for _, target := range p.emptiest {
		if found == nil && (!r.due(source, target, 0) || !r.v.Eligible(pod) || !r.due(source, target, r.meanOf(p, pod.Rules))) {
			break
		}
		// If a fuller source is waiting, or a node is still down, this source gives up no pod that would take
		// it below the mean.
		if (behind || p.down.count > 0) && r.halfway(source, pod, -1) < p.mean {
			break
		}
		relief := r.relief(pod, source, target)
		switch _, stop := r.gaps(source, p.mean); {
		case relief == 0, found != nil && r.lead(source, target) <= stop:
		case r.v.RunsOn == nil || r.v.RunsOn(pod, target):
			return target, relief
		case found == nil:
			found, gain = target, relief
		}
	}
	return found, gain
}

func (r *rebalancing) proposal(pod *cluster.Pod, p *pool, source, target *cluster.NodeState, gain float64) Proposal {
	_, stop := r.gaps(source, p.mean)
	withinShare := func(to *cluster.NodeState) bool { return p.down.count == 0 || r.halfway(to, pod, 1) <= p.mean }
	why := func(to *cluster.NodeState) string {
		return fmt.Sprintf("its node is at %.0f%% and %s at %.0f%%", 100*r.load(source, nil, 0), to.Name, 100*r.load(to, nil, 0))
	}
	proposal := Proposal{
		Pod: pod, Rank: move.Load, Severity: gain, Toward: target, Wait: r.wait(pod, source, lastingSamples),
		Why: why(target), WhyTo: why,
		Helps: func(to *cluster.NodeState) bool {
			return to.Open() && r.weighs(r.v, to) && r.measures(to) && r.lead(source, to) > stop && r.relief(pod, source, to) > 0 && withinShare(to)
		},
	}
	if !withinShare(target) {
		proposal.Wait = p.down.hold()
	}
	return proposal
}
