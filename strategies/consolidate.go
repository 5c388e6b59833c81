package strategies

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/packing"
	"reseat.dev/reseat/internal/policy"
)

// Consolidate empties as many nodes as it can, so that they can be removed.
type Consolidate struct {
	policy.Scope
	// MaxLoad is the percentage of its CPU and memory to which a node may be filled.
	MaxLoad float64 `json:"maxLoad" min:"1"`
	// IncludeKarpenterNodes also takes the nodes that Karpenter consolidates by itself.
	IncludeKarpenterNodes bool `json:"includeKarpenterNodes" harmless:"true"`
	// KeepEmptyFor is how long an emptied node stays tainted PreferNoSchedule, for an autoscaler to remove it. It needs --steer.
	KeepEmptyFor time.Duration `json:"keepEmptyFor" harmless:"true"`
	Pricing
}

// SetDefaults fills in the arguments that are not zero by default.
func (s *Consolidate) SetDefaults() { s.MaxLoad = 85 }

// Check implements policy.Args.
func (s *Consolidate) Check(r *policy.Report) {
	if s.MaxLoad > 100 {
		r.Refuse("maxLoad", "maxLoad is above 100", "use a percentage, such as 85")
	}
	if r.Enabled("HighNodeUtilization") {
		r.Warn("", "Consolidate and HighNodeUtilization both empty nodes", "keep one of them")
	}
}

// Rank implements Strategy.
func (*Consolidate) Rank() move.Rank { return move.Packing }

// Concerns implements Strategy.
func (*Consolidate) Concerns(_ *View, change move.Change) []move.Scope { return loadConcerns(change) }

func (s *Consolidate) weighs(node *cluster.NodeState) bool {
	return !node.Virtual && len(node.Problems) == 0 && (s.IncludeKarpenterNodes || !node.Karpenter)
}

// Balance implements ClusterStrategy.
func (s *Consolidate) Balance(v *View) {
	if s.KeepEmptyFor > 0 && !v.Tainting {
		v.Note("Warning: Consolidate's keepEmptyFor has no effect without --steer")
	}
	if !s.IncludeKarpenterNodes && slices.ContainsFunc(v.Nodes(), func(node *cluster.NodeState) bool { return node.Karpenter && v.Sees(node) }) {
		v.Note("Consolidate leaves alone the nodes that Karpenter consolidates by itself: includeKarpenterNodes changes that")
	}
	if manyAreSick(v) {
		v.Note("Consolidate gives up no node while several report a problem")
		return
	}
	e, _ := s.begin(v)
	e.run()
}

// manyAreSick reports whether the pods of the nodes that have a problem may soon need the room of the others.
func manyAreSick(v *View) bool {
	sick := 0
	for _, node := range v.Nodes() {
		if len(node.Problems) > 0 && node.Up() {
			sick++
		}
	}
	return sick >= 2 && 10*sick > len(v.Nodes())
}

// removable is false for a node that no autoscaler would remove, so that emptying it would save nothing.
func removable(node *cluster.NodeState) bool {
	_, controlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
	return !controlPlane && !node.KeptFromScaleDown()
}

func (s *Consolidate) begin(v *View) (*emptying, prices) {
	e := &emptying{View: v, rank: move.Packing, isTenant: isTenant, maxLoad: s.MaxLoad / 100, keep: &s.KeepEmptyFor}
	// Load that came back to an emptied node will come and go again, so that node is neither emptied nor filled.
	leftAlone := make([]bool, len(v.Nodes()))
	e.survey(func(node *cluster.NodeState) bool {
		if leftAlone[node.Index] = !s.weighs(node); v.Now.Before(v.RefilledUntil(node)) {
			leftAlone[node.Index] = true
			v.LookAgainAt(v.RefilledUntil(node))
			v.Note("Consolidate leaves a node alone for a day if it gets pods again after being emptied: keepEmptyFor gives an autoscaler time to remove it first")
		}
		return !leftAlone[node.Index]
	})
	price := s.pricesOf(v, slices.Concat(e.occupied, e.empty))
	e.why = func(source *cluster.NodeState) string {
		return "its node is being emptied, so that fewer or cheaper nodes are in use"
	}
	e.fuller = func(source, to *cluster.NodeState) bool {
		return Load(to) > Load(source)-tolerance || price.of(to) < price.of(source)
	}
	e.receives = func(source, to *cluster.NodeState) bool {
		// An empty node is taken into use only in place of one that is dearer and no larger.
		return !leftAlone[to.Index] && (len(to.Pools) > 0 || price.of(to) < price.of(source) && !source.Allocatable.Exceeds(&to.Allocatable))
	}

	type offer struct {
		node                    *cluster.NodeState
		rate, disturbance, load float64
		pods                    int
	}
	offers := make([]offer, 0, len(e.occupied))
	for _, node := range e.occupied {
		if !removable(node) {
			continue
		}
		o := offer{node: node, rate: price.of(node) / max(1, float64(node.Size.MilliCPU)), pods: node.PooledPods(), load: Load(node)}
		if price.known {
			for _, pod := range node.Pods {
				if isTenant(pod) {
					o.disturbance += v.interruption(pod)
				}
			}
			if !price.pays(node, o.disturbance) {
				v.Note("Consolidate leaves the nodes in use whose price is less than what their pods' moves would disturb: moveCost changes that")
				continue
			}
		}
		offers = append(offers, o)
	}
	// Those that cost most for their size go first, and of those the cheapest to empty.
	slices.SortStableFunc(offers, func(a, b offer) int {
		return cmp.Or(cmp.Compare(b.rate, a.rate), a.pods-b.pods, cmp.Compare(a.disturbance, b.disturbance), cmp.Compare(a.load, b.load))
	})
	e.sources, e.most = make([]*cluster.NodeState, len(offers)), len(offers)
	for i, o := range offers {
		e.sources[i] = o.node
	}
	if !price.known {
		return e, price
	}
	// Where few nodes are needed, it may save more to keep small ones than the large one that is cheaper for its size.
	dearestFirst := slices.Clone(e.sources)
	slices.SortStableFunc(dearestFirst, func(a, b *cluster.NodeState) int { return cmp.Compare(price.of(b), price.of(a)) })
	bound := packing.NewBound(v.Cluster, e.maxLoad, isTenant)
	saving := func(order []*cluster.NodeState) (sum float64) {
		for _, node := range order[:bound.AtBest(e.occupied, order)] {
			sum += price.of(node)
		}
		return sum
	}
	if saving(dearestFirst) > saving(e.sources)+tolerance {
		e.sources = dearestFirst
	}
	return e, price
}

// Outlook is what a consolidation could reach, from the cluster as it is.
type Outlook struct {
	// AtBest is how many nodes could be emptied, if pods could be cut to fit and none had to stay.
	AtBest int
	// InUse has the hourly price of each node that has pods, and Spare of each that has none. Priced says that those are known.
	InUse, Spare map[string]float64
	Priced       bool
}

// Outlook leaves the model as it is.
func (s *Consolidate) Outlook(v *View) Outlook {
	e, price := s.begin(v)
	o := Outlook{InUse: map[string]float64{}, Spare: map[string]float64{}, Priced: price.known}
	for _, node := range e.occupied {
		o.InUse[node.Name] = price.of(node)
	}
	for _, node := range e.empty {
		o.Spare[node.Name] = price.of(node)
	}
	smallestFirst := slices.Clone(e.occupied)
	slices.SortStableFunc(smallestFirst, func(a, b *cluster.NodeState) int { return cmp.Compare(a.Allocatable.MilliCPU, b.Allocatable.MilliCPU) })
	o.AtBest = packing.NewBound(v.Cluster, e.maxLoad, isTenant).AtBest(e.occupied, smallestFirst)
	return o
}

// WhyIdle implements Idler.
func (s *Consolidate) WhyIdle(v *View) string {
	switch e, _ := s.begin(v); {
	case len(e.occupied) == 0 || manyAreSick(v): // a note has said why
		return ""
	case !slices.ContainsFunc(e.occupied, removable):
		return "Consolidate empties no node of the control plane, and none that is annotated against scale-down."
	case s.Outlook(v).AtBest == 0:
		return fmt.Sprintf("Consolidate needs every node that is in use, at a maxLoad of %g%%. It takes an empty node into use only in place of one that is dearer and no larger.", s.MaxLoad)
	}
	return "Consolidate finds no node whose pods have all opted in, and would all fit on the others."
}

// Guard implements Guard. Evening out load is the opposite of this strategy, so it is allowed only for a node that is too full.
func (s *Consolidate) Guard(v *View, pod *cluster.Pod) Objection {
	from, limit := v.Node(pod.Node), s.MaxLoad/100+tolerance
	return func(to *cluster.NodeState) (string, move.Rank) {
		if s.weighs(to) && v.Sees(to) && (Load(from) <= limit || len(to.Pools) == 0 || v.Now.Before(v.RefilledUntil(to)) || load(to, pod, 1) > limit) {
			return "it would undo the packing that Consolidate is after", move.Load
		}
		return "", 0
	}
}
