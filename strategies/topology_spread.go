package strategies

import (
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// TopologySpread moves pods until their topology spread constraints hold.
type TopologySpread struct {
	policy.Scope
	// Constraints lists the kinds of constraint to act on.
	Constraints []corev1.UnsatisfiableConstraintAction `json:"constraints" enum:"DoNotSchedule,ScheduleAnyway"`
	// TopologyBalanceNodeFit is always in effect, since every move is predicted.
	TopologyBalanceNodeFit bool `json:"topologyBalanceNodeFit" harmless:"true"`
}

// SetDefaults acts on hard constraints only.
func (s *TopologySpread) SetDefaults() {
	s.Constraints = []corev1.UnsatisfiableConstraintAction{corev1.DoNotSchedule}
	s.TopologyBalanceNodeFit = true
}

// Check implements policy.Args.
func (s *TopologySpread) Check(r *policy.Report) {
	if !s.TopologyBalanceNodeFit {
		r.Warn("topologyBalanceNodeFit", "topologyBalanceNodeFit: false is ignored, and a pod with no room in a better domain stays",
			"to let a Pending pod summon a node, set evictWithoutRoom: true at the top level")
		s.TopologyBalanceNodeFit = true
	}
	r.Differs("Topology spread counts pods as the scheduler does: protected ones too, and with minDomains.")
}

// Rank implements Strategy.
func (s *TopologySpread) Rank() move.Rank {
	if slices.Contains(s.Constraints, corev1.DoNotSchedule) {
		return move.HardSpread
	}
	return move.SoftSpread
}

// Concerns implements Strategy.
func (*TopologySpread) Concerns(v *View, change move.Change) []move.Scope {
	switch {
	case change.Is(move.NodeOpened | move.NodeEased | move.NodeRelabelled | move.NodeRemoved):
		return everything
	case change.Is(move.PodLayout | move.NodeClosed | move.NodeTainted):
		return v.neighbours(change, v.spreads)
	}
	return nil
}

func (v *View) spreads(t *cluster.PodClass) bool {
	return len(t.Spread) > 0 || len(v.DefaultSpread(t)) > 0
}

// Suspects implements Screener.
func (*TopologySpread) Suspects(v *View) iter.Seq[*cluster.Workload] {
	if v.SpreadByDefault {
		return v.Workloads("")
	}
	return v.Indexed(cluster.IndexSpread)
}

// Propose implements WorkloadStrategy.
func (s *TopologySpread) Propose(v *View, workload cluster.Key) {
	v.offerAll(func() []Proposal {
		var proposals []Proposal
		layouts := make([]*layout, 0, 4)
		for class, residents := range v.byClass(workload, v.spreads) {
			for c := range s.constraintsOf(v, class, class) {
				var l *layout
				layouts, l = v.withLayout(layouts, class, c)
				proposals = append(proposals, l.excess(v, residents)...)
			}
		}
		if len(proposals) == 0 { // a proposal goes on reading its layout
			v.spare.layouts = append(v.spare.layouts, layouts...)
		}
		return proposals
	})
}

// Guard implements Guard, for the pod's own constraints and for those of others
// that count it.
func (s *TopologySpread) Guard(v *View, pod *cluster.Pod) Objection {
	var layouts []*layout
	add := func(holder *cluster.PodClass) {
		for c := range s.constraintsOf(v, holder, pod.PodClass) {
			layouts, _ = v.withLayout(layouts, holder, c)
		}
	}
	add(pod.PodClass)
	for _, group := range v.Seeking(pod.PodClass) {
		if group.Namespace == pod.Namespace {
			add(group.PodClass)
		}
	}
	if len(layouts) == 0 {
		return nil
	}
	slices.SortStableFunc(layouts, func(a, b *layout) int { return int(a.rank()) - int(b.rank()) })
	from := v.Node(pod.Node)
	return func(to *cluster.NodeState) (string, move.Rank) {
		for _, l := range layouts {
			if l.worsens(v, from, to) {
				return fmt.Sprintf("its spread over %s would exceed a skew of %d", l.TopologyKey, l.MaxSkew), l.rank()
			}
		}
		return "", 0
	}
}

// constraintsOf yields each spread constraint of holder that the strategy acts on and that selects pods of the
// class counted.
func (s *TopologySpread) constraintsOf(v *View, holder, counted *cluster.PodClass) iter.Seq[*cluster.Spread] {
	return func(yield func(*cluster.Spread) bool) {
		constraints := holder.Spread
		if len(constraints) == 0 {
			constraints = v.DefaultSpread(holder)
		}
		for i := range constraints {
			c, kind := &constraints[i], corev1.ScheduleAnyway
			if c.Hard {
				kind = corev1.DoNotSchedule
			}
			if slices.Contains(s.Constraints, kind) && !c.Selector.Empty() && c.Selector.Matches(labels.Set(counted.Labels)) && !yield(c) {
				return
			}
		}
	}
}

// withLayout returns a constraint's layout, and adds it to the known ones if it is new. Each pod of a StatefulSet
// has a class of its own, and their equal layouts are built only once.
func (v *View) withLayout(known []*layout, holder *cluster.PodClass, c *cluster.Spread) ([]*layout, *layout) {
	if at := slices.IndexFunc(known, func(l *layout) bool { return l.rules == holder.Rules && l.Equal(c) }); at >= 0 {
		return known, known[at]
	}
	l := v.layoutOf(holder, c)
	return append(known, l), l
}

// layout is how the pods that one constraint counts lie over its domains.
type layout struct {
	*cluster.Spread
	rules    *cluster.NodeRules
	matches  *cluster.NodeMatches
	domains  cluster.Domains
	topology *cluster.Topology
	counts   map[cluster.Domain]int
	// down is nil until share has worked it out, together with fair.
	down *returning
	fair int
}

func (v *View) layoutOf(t *cluster.PodClass, c *cluster.Spread) *layout {
	l := v.spare.layout()
	*l = layout{
		Spread: c, rules: t.Rules, matches: v.NodeMatches(t.Rules), domains: v.Domains(t.Rules, c),
		topology: v.Topology(c.TopologyKey), counts: l.counts,
	}
	for group := range v.Select(t.Namespace, c.Selector) {
		for _, resident := range group.Residents {
			if domain, ok := l.domainOf(resident.Node); ok && !resident.Pod.Terminating {
				l.counts[domain]++
			}
		}
	}
	return l
}

// layout returns one whose counts are empty.
func (s *spare) layout() *layout {
	last := len(s.layouts) - 1
	if last < 0 {
		return &layout{counts: map[cluster.Domain]int{}}
	}
	l := s.layouts[last]
	s.layouts = s.layouts[:last]
	clear(l.counts)
	return l
}

func (l *layout) rank() move.Rank {
	if l.Hard {
		return move.HardSpread
	}
	return move.SoftSpread
}

func (l *layout) domainOf(node *cluster.NodeState) (cluster.Domain, bool) {
	domain := l.topology.Of(node)
	return domain, domain != cluster.NoDomain && l.matches.Counts(l.Spread, node)
}

func (l *layout) reachable(v *View, domain cluster.Domain) bool {
	return slices.ContainsFunc(l.domains[domain], func(node *cluster.NodeState) bool { return v.takes(l.matches, node) })
}

// extremes returns the most pods in any domain, and the fewest in a domain that could take another. A domain that
// no pod can reach is no reason to move one.
func (l *layout) extremes(v *View) (most, fewest int) {
	for _, count := range l.counts {
		most = max(most, count)
	}
	if most <= l.MaxSkew {
		return most, 0
	}
	fewest = most
	for domain := range l.domains {
		if count := l.counts[domain]; count < fewest && l.reachable(v, domain) {
			if fewest = count; fewest == 0 {
				break
			}
		}
	}
	return most, fewest
}

// skewed reports whether a domain with count pods breaks the constraint.
func (l *layout) skewed(count, fewest int) bool {
	if len(l.domains) < l.MinDomains {
		fewest = 0
	}
	return count-fewest > l.MaxSkew
}

func (l *layout) excess(v *View, residents []cluster.Resident) []Proposal {
	most, fewest := l.extremes(v)
	if !l.skewed(most, fewest) {
		return nil
	}
	share, down := l.share(v)
	perNode := make(map[*cluster.NodeState]int, len(residents))
	for _, resident := range residents {
		perNode[resident.Node]++
	}
	var proposals []Proposal
	for _, resident := range residents {
		from, ok := l.domainOf(resident.Node)
		here := l.counts[from]
		if !ok || !l.skewed(here, fewest) || fewest+1 >= here {
			continue
		}
		// Taking a pod that shares its node saves a later move. This stays below 1, so it only breaks ties.
		sharing := 1 - 1/float64(perNode[resident.Node])
		proposal := Proposal{
			Pod: resident.Pod, Rank: l.rank(), Severity: float64(here-fewest) + sharing, Leaves: l.TopologyKey,
			Why: fmt.Sprintf("%s=%s has %d such pods and another has %d, beyond a skew of %d", l.TopologyKey, l.topology.Values[from], here, fewest, l.MaxSkew),
			Helps: func(node *cluster.NodeState) bool {
				to, ok := l.domainOf(node)
				return ok && l.counts[to]+1 < here && (down.count == 0 || l.counts[to] < share)
			},
		}
		if down.count > 0 && fewest >= share {
			proposal.Wait = down.hold()
		}
		proposals = append(proposals, proposal)
	}
	return proposals
}

// share returns what each domain should hold, counting the domains that are down
// but expected back.
func (l *layout) share(v *View) (int, returning) {
	if l.down != nil {
		return l.fair, *l.down
	}
	var down returning
	pods, domains := 0, 0
	for domain, nodes := range l.domains {
		if l.reachable(v, domain) || slices.ContainsFunc(nodes, func(node *cluster.NodeState) bool { return v.expect(&down, l.rules, node) }) {
			pods, domains = pods+l.counts[domain], domains+1
		}
	}
	l.fair, l.down = ceilDiv(pods, max(1, domains)), &down
	return l.fair, down
}

// takesShareOfDown reports whether one more pod in the domain would have to move
// again when the domains that are down come back.
func (l *layout) takesShareOfDown(v *View, domain cluster.Domain) bool {
	share, down := l.share(v)
	return down.count > 0 && l.counts[domain] >= share+l.MaxSkew-1
}

// worsens reports whether a move would leave the constraint broken, and the sum
// of squares over its domains higher.
func (l *layout) worsens(v *View, fromNode, toNode *cluster.NodeState) bool {
	from, leaves := l.domainOf(fromNode)
	to, arrives := l.domainOf(toNode)
	if leaves && arrives && (from == to || l.counts[to] < l.counts[from]) {
		return from != to && l.counts[to] > 0 && l.takesShareOfDown(v, to)
	}
	shift := func(by int) {
		if leaves {
			l.counts[from] -= by
		}
		if arrives {
			l.counts[to] += by
		}
	}
	shift(1)
	defer shift(-1)
	return (leaves || arrives) && l.skewed(l.extremes(v))
}
