package strategies

import (
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// CordonedNodes surges the pods that ask for it off a node that is cordoned, or that an autoscaler is removing.
type CordonedNodes struct {
	policy.Scope
}

// drainListing is how long kubectl drain gets, after its cordon, to list the node's pods. It refuses a
// pod that has no controller, and a surging pod has none on a cluster that guards owner references.
const drainListing = 3 * time.Second

// Check implements policy.Args.
func (*CordonedNodes) Check(*policy.Report) {}

// Rank implements Strategy.
func (*CordonedNodes) Rank() move.Rank { return move.HardRule }

// Concerns implements Strategy.
func (*CordonedNodes) Concerns(v *View, change move.Change) []move.Scope {
	switch node := v.Node(change.Node()); {
	case node == nil || !node.Draining():
	case change.Is(move.NodeClosed | move.NodeTainted | move.NodeAdded | move.NodeOpened):
		return v.ownNode(change)
	case change.Is(move.PodArrived | move.PodEdited | move.PodReadiness):
		return ownWorkload(change)
	}
	return nil
}

// Suspects implements Screener.
func (*CordonedNodes) Suspects(v *View) iter.Seq[*cluster.Workload] {
	return v.workloadsOn(func(node *cluster.NodeState) bool { return node.Draining() }).all()
}

// Propose implements WorkloadStrategy.
func (*CordonedNodes) Propose(v *View, workload cluster.Key) {
	v.offerEach(workload, func(pod *cluster.Pod) (Proposal, bool) {
		node := v.host(pod)
		if node == nil || !node.Draining() || !node.Up() || pod.BelongsToNode() || !v.AsksForSurge(pod) {
			return Proposal{}, false
		}
		proposal := Proposal{
			Rank: move.HardRule, SurgeOnly: true, Why: "an autoscaler is removing its node", Helps: func(to *cluster.NodeState) bool { return !to.Draining() },
		}
		if node.Cordoned {
			proposal.Why, proposal.Wait = "its node is cordoned", awaitListing(node, v.Now)
		}
		return proposal, true
	})
}

// awaitListing goes by the taint that Kubernetes adds to a cordoned node, since a cordon itself bears no time.
func awaitListing(node *cluster.NodeState, now time.Time) *move.Hold {
	hold := move.Holdf(move.NodeSettling, move.OnNodes, "%s has only just been cordoned, and a drain must first see its pods", node.Name)
	for _, taint := range node.Taints {
		if taint.Key == corev1.TaintNodeUnschedulable {
			if taint.TimeAdded == nil || !now.Before(taint.TimeAdded.Add(drainListing)) {
				return nil
			}
			return hold.Till(taint.TimeAdded.Add(drainListing))
		}
	}
	return hold
}
