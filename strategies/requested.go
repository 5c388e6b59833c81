package strategies

import (
	"iter"
	"sync"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// Requested moves the pods that someone has annotated, or whose node they have.
// It is on under every policy, so Catalog doesn't list it.
type Requested struct{}

// Check implements policy.Args.
func (Requested) Check(*policy.Report) {}

// Rank implements Strategy.
func (Requested) Rank() move.Rank { return move.HardRule }

// Covers implements Strategy.
func (Requested) Covers(string, map[string]string) bool { return true }

func beingCleared(node *cluster.NodeState) bool { return node != nil && node.BeingCleared }

func (v *View) nodesBeingCleared() (names []string) {
	for _, node := range v.Nodes() {
		if beingCleared(node) {
			names = append(names, node.Name)
		}
	}
	return names
}

// AskedToMove reports whether a request covers the pod, which is on that node. A
// node's request leaves out the pods that belong to the node.
func AskedToMove(pod *cluster.Pod, node *cluster.NodeState) bool {
	return pod.Marks.AsksForMove() && pod.Marks.MoveTo() != pod.Node || beingCleared(node) && !pod.BelongsToNode()
}

// Concerns implements Strategy.
func (Requested) Concerns(v *View, change move.Change) []move.Scope {
	switch node := v.Node(change.Node()); {
	case change.Is(move.NodeMarked|move.NodeAdded) && beingCleared(node):
		return v.ownNode(change)
	case change.Is(move.PodArrived|move.PodEdited) && AskedToMove(change.Pod(), node):
		return ownWorkload(change)
	}
	return nil
}

// Suspects implements Screener.
func (Requested) Suspects(v *View) iter.Seq[*cluster.Workload] {
	return v.workloadsOn(beingCleared).and(v.Indexed(cluster.IndexMoveMark)).all()
}

// Propose implements WorkloadStrategy.
func (Requested) Propose(v *View, workload cluster.Key) {
	vacating := sync.OnceValue(v.nodesBeingCleared)
	v.offerEach(workload, func(pod *cluster.Pod) (Proposal, bool) {
		node := v.host(pod)
		if node == nil || !AskedToMove(pod, node) {
			return Proposal{}, false
		}
		proposal := Proposal{
			Rank: move.HardRule, Why: "its node is annotated " + cluster.MarkMove, Vacating: vacating(),
			Helps: func(to *cluster.NodeState) bool { return !beingCleared(to) }, AskedBy: node.Marks[cluster.MarkMoveBy],
		}
		if only := pod.Marks.MoveTo(); only != "" && only != pod.Node {
			proposal.Why, proposal.Only, proposal.AskedBy, proposal.Relapse = "it is annotated "+cluster.MarkMoveTo+": "+only, only, pod.Marks[cluster.MarkMoveBy], true
			proposal.Helps = func(to *cluster.NodeState) bool { return to.Name == only }
			return proposal, true
		}
		if beingCleared(node) && !pod.BelongsToNode() {
			return proposal, true
		}
		// In an owner's template the annotation would move every replacement too.
		owner := v.Owner(pod.OwnerKey())
		proposal.Why, proposal.AskedBy, proposal.Relapse = "it is annotated "+cluster.MarkMove, pod.Marks[cluster.MarkMoveBy], owner == nil
		if owner != nil && owner.Restless {
			proposal.Wait = move.Holdf(move.WouldNotHelp, 0, "its owner's template has the annotation, so the replacement would ask to move as well").
				Fixf("remove %s from the template of %s", cluster.MarkMove, workload)
		}
		return proposal, true
	})
}

// Guard implements Guard. A node that is being cleared looks ideal to every balancer.
func (Requested) Guard(*View, *cluster.Pod) Objection {
	return func(to *cluster.NodeState) (string, move.Rank) {
		if beingCleared(to) {
			return "that node is annotated " + cluster.MarkMove, move.HardRule
		}
		return "", 0
	}
}
