package strategies

import (
	"fmt"
	"iter"
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// Duplicates spreads the replicas of a workload that share a node.
type Duplicates struct {
	policy.Scope
	// ExcludeOwnerKinds leaves pods that have an owner of one of these kinds.
	ExcludeOwnerKinds []string `json:"excludeOwnerKinds"`
}

// Check implements policy.Args. Any kind may be named.
func (*Duplicates) Check(*policy.Report) {}

// Rank implements Strategy.
func (*Duplicates) Rank() move.Rank { return move.SoftSpread }

// Concerns implements Strategy.
func (*Duplicates) Concerns(v *View, change move.Change) []move.Scope {
	switch {
	case change.Is(move.NodeOpened | move.NodeEased | move.NodeRelabelled):
		return everything
	case change.Is(move.NodeClosed | move.NodeTainted):
		return v.ownNode(change)
	case change.Is(move.PodLayout) && !v.alone(change.Pod()):
		return []move.Scope{{Workload: change.Pod().Workload()}}
	}
	return nil
}

// Suspects implements Screener.
func (*Duplicates) Suspects(v *View) iter.Seq[*cluster.Workload] {
	return v.Indexed(cluster.IndexSharesNode)
}

// Propose implements WorkloadStrategy.
func (s *Duplicates) Propose(v *View, workload cluster.Key) {
	var proposals []Proposal
	v.offerAll(func() []Proposal {
		proposals = proposals[:0]
		for pods := v.podsOf(workload); len(pods) > len(v.Nodes()) || anyShareANode(pods); {
			var set twins
			if set, pods = s.twinsOf(v, pods[0], pods); len(set.perNode) < len(set.pods) {
				proposals = set.appendExcess(v, proposals)
			}
		}
		return proposals
	})
}

// anyShareANode rules out most workloads at a fraction of what twinsOf costs.
func anyShareANode(pods []*cluster.Pod) bool {
	nodes := make([]string, 0, 32)
	for _, pod := range pods {
		nodes = append(nodes, pod.Node)
	}
	slices.Sort(nodes)
	return len(slices.Compact(nodes)) < len(pods)
}

// Guard implements Guard.
func (s *Duplicates) Guard(v *View, pod *cluster.Pod) Objection {
	set, _ := s.twinsOf(v, pod, v.podsOf(pod.Workload()))
	if len(set.pods) < 2 {
		return nil
	}
	open, down := set.hosts(v)
	from := v.Node(pod.Node)
	return func(to *cluster.NodeState) (string, move.Rank) {
		landed := set.perNode[to.Index] + 1
		movesAgain := down.count > 0 && landed > set.share(open+down.count)
		if to != from && (movesAgain || landed > set.share(open) && (from == nil || landed > set.perNode[from.Index])) {
			return fmt.Sprintf("%d of its replicas would share that node", landed), move.SoftSpread
		}
		return "", 0
	}
}

// twins are the pods on open nodes that have the same owner and images.
type twins struct {
	pods []*cluster.Pod
	// nodes are the pods' own, and perNode counts the pods by the node's index.
	nodes   []*cluster.NodeState
	perNode map[int]int
}

// twinsOf picks out the twins of one pod, and returns the other pods too.
func (s *Duplicates) twinsOf(v *View, of *cluster.Pod, pods []*cluster.Pod) (set twins, others []*cluster.Pod) {
	if of.Bare() || of.BelongsToNode() {
		return twins{}, nil
	}
	set = twins{pods: make([]*cluster.Pod, 0, len(pods)), nodes: make([]*cluster.NodeState, 0, len(pods)), perNode: make(map[int]int, min(len(pods), len(v.Nodes())))}
	images := func(pod *cluster.Pod) []string { return pod.Images[len(pod.Images)-pod.Containers:] }
	for _, pod := range pods {
		if pod.PodClass != of.PodClass && (pod.Owner != of.Owner || !slices.Equal(images(pod), images(of))) {
			others = append(others, pod)
		} else if node := v.host(pod); node != nil && node.Open() && v.Sees(node) && !pod.OwnedBy(s.ExcludeOwnerKinds...) {
			set.pods, set.nodes = append(set.pods, pod), append(set.nodes, node)
			set.perNode[node.Index]++
		}
	}
	return set, others
}

// hosts counts the nodes that could take one of the twins. It stops at one node for each twin, since more would
// change nothing.
func (t twins) hosts(v *View) (open int, down returning) {
	rules := t.pods[0].Rules
	matches := v.NodeMatches(rules)
	for _, node := range v.Nodes() {
		if !v.takes(matches, node) {
			v.expect(&down, rules, node)
		} else if open++; open == len(t.pods) {
			return open, returning{}
		}
	}
	return open, down
}

// share is how many twins one node holds if they are spread evenly over that many nodes, rounded up.
func (t twins) share(nodes int) int { return ceilDiv(len(t.pods), max(1, nodes)) }

// appendExcess proposes every twin on a node that has more than its share.
func (t twins) appendExcess(v *View, proposals []Proposal) []Proposal {
	open, down := t.hosts(v)
	share := t.share(open + down.count)
	matches := v.NodeMatches(t.pods[0].Rules)
	roomy := slices.ContainsFunc(v.Nodes(), func(node *cluster.NodeState) bool { return t.perNode[node.Index] < share && v.takes(matches, node) })

	// A proposal depends only on how many twins share its node.
	byCount := make([]*Proposal, len(t.pods)+1)
	proposals = slices.Grow(proposals, len(t.pods))
	for i, pod := range t.pods {
		here := t.perNode[t.nodes[i].Index]
		if here <= share || !roomy && here <= t.share(open) {
			continue
		}
		if byCount[here] == nil {
			byCount[here] = &Proposal{
				Rank: move.SoftSpread, Severity: float64(here), Why: fmt.Sprintf("%d of its replicas share the node", here),
				Helps: func(to *cluster.NodeState) bool {
					return t.perNode[to.Index]+1 < here && (down.count == 0 || t.perNode[to.Index] < share) && v.Sees(to)
				},
			}
			if !roomy && down.count > 0 {
				byCount[here].Wait = down.hold()
			}
		}
		byCount[here].Pod = pod
		proposals = append(proposals, *byCount[here])
	}
	return proposals
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
