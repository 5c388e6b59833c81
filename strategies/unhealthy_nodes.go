package strategies

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
)

// UnhealthyNodes moves pods off a node that has had one of some conditions for a while.
type UnhealthyNodes struct {
	policy.Scope
	// Conditions make a node unhealthy. With none, node-problem-detector's permanent problems do.
	Conditions []NodeCondition `json:"conditions"`
	// MaxNodesAtOnce is how many nodes may be being cleared at one time.
	MaxNodesAtOnce int `json:"maxNodesAtOnce" min:"1"`
	// MaxUnhealthyPercent is the share of the nodes beyond which a condition that several have moves nothing.
	MaxUnhealthyPercent float64 `json:"maxUnhealthyPercent"`
}

// NodeCondition is an entry of conditions.
type NodeCondition struct {
	Type string `json:"type"`
	// Status is the one that means trouble. Unless it is set, that is True.
	Status string `json:"status" enum:"True,False,Unknown"`
	// For is how long the node must have had it. Unless it is set, that is 5m.
	For *time.Duration `json:"for"`
}

// usualConditionAge outlasts the flapping of a probe, and a kubelet's restart.
const usualConditionAge = 5 * time.Minute

var permanentProblems = []NodeCondition{
	{Type: "KernelDeadlock"}, {Type: "ReadonlyFilesystem"}, {Type: "XfsShutdown"}, {Type: "CperHardwareErrorFatal"}, {Type: "CorruptDockerOverlay2"},
	{Type: "FrequentKubeletRestart"}, {Type: "FrequentContainerdRestart"}, {Type: "FrequentDockerRestart"}, {Type: "FrequentUnregisterNetDevice"},
	{Type: "KubeletUnhealthy"}, {Type: "ContainerRuntimeUnhealthy"},
}

// reported is a node's condition, without its message.
type reported struct {
	kind   corev1.NodeConditionType
	status corev1.ConditionStatus
	since  int64
}

var nodeConditions = cluster.NewNodeFact(func(node *corev1.Node) (conditions []reported) {
	for _, c := range node.Status.Conditions {
		if usual := c.Status == corev1.ConditionFalse && strings.HasSuffix(string(c.Type), "Pressure"); c.Type != corev1.NodeReady && !usual {
			conditions = append(conditions, reported{c.Type, c.Status, c.LastTransitionTime.Unix()})
		}
	}
	return conditions
})

// SetDefaults fills in the arguments that are not zero by default.
func (s *UnhealthyNodes) SetDefaults() { s.MaxNodesAtOnce, s.MaxUnhealthyPercent = 1, 20 }

// Check implements policy.Args.
func (s *UnhealthyNodes) Check(r *policy.Report) {
	if s.MaxUnhealthyPercent > 100 {
		r.Refuse("maxUnhealthyPercent", "maxUnhealthyPercent is above 100", "use a percentage, such as 20")
	}
	for _, c := range s.Conditions {
		switch {
		case c.Type == "":
			r.Refuse("conditions", "an entry of conditions has no type", "write it like {type: KernelDeadlock, for: 5m}")
		case c.Type == string(corev1.NodeReady):
			r.Refuse("conditions", "conditions lists Ready, and Kubernetes itself evicts the pods of a node that is not Ready", "remove it; the pods' tolerationSeconds say how soon")
		case c.Status == string(corev1.ConditionFalse) && strings.HasSuffix(c.Type, "Pressure"):
			r.Refuse("conditions", "every healthy node has "+c.Type+"=False", "use status: \"True\"")
		}
	}
}

// Rank implements Strategy.
func (*UnhealthyNodes) Rank() move.Rank { return move.HardRule }

// NodesAtOnce returns how many nodes may have this strategy's moves in flight.
func (s *UnhealthyNodes) NodesAtOnce() int { return s.MaxNodesAtOnce }

// illness is a listed condition that a node has, and when it will have lasted long enough.
type illness struct {
	reported
	due time.Time
}

// illnessOf returns the one that is due first.
func (s *UnhealthyNodes) illnessOf(node *cluster.NodeState) (first illness, ill bool) {
	listed := s.Conditions
	if len(listed) == 0 {
		listed = permanentProblems
	}
	for _, has := range nodeConditions.Of(node.Node) {
		for _, c := range listed {
			if c.Type != string(has.kind) || cmp.Or(c.Status, string(corev1.ConditionTrue)) != string(has.status) {
				continue
			}
			if due := time.Unix(has.since, 0).Add(ptr.Deref(c.For, usualConditionAge)); !ill || due.Before(first.due) {
				first, ill = illness{has, due}, true
			}
		}
	}
	return first, ill
}

func (s *UnhealthyNodes) isIll(node *cluster.NodeState) bool {
	_, ill := s.illnessOf(node)
	return ill
}

// Concerns implements Strategy.
func (s *UnhealthyNodes) Concerns(v *View, change move.Change) []move.Scope {
	switch node := v.Node(change.Node()); {
	case node == nil || !s.isIll(node):
	case change.Is(move.NodeFactChanged | move.NodeAdded | move.NodeOpened):
		return v.ownNode(change)
	case change.Is(move.PodArrived):
		return ownWorkload(change)
	}
	return nil
}

// Suspects implements Screener.
func (s *UnhealthyNodes) Suspects(v *View) iter.Seq[*cluster.Workload] {
	return v.workloadsOn(s.isIll).all()
}

// Propose implements WorkloadStrategy.
func (s *UnhealthyNodes) Propose(v *View, workload cluster.Key) {
	v.offerEach(workload, func(pod *cluster.Pod) (Proposal, bool) {
		node := v.host(pod)
		if node == nil || !node.Up() || pod.BelongsToNode() {
			return Proposal{}, false
		}
		illness, ill := s.illnessOf(node)
		if ill && v.Now.Before(illness.due) {
			v.LookAgainAt(illness.due)
			v.Note(fmt.Sprintf("%s has %s=%s, and will be cleared if it still has at %s", node.Name, illness.kind, illness.status, illness.due.UTC().Format(time.RFC3339)))
		}
		if !ill || v.Now.Before(illness.due) {
			return Proposal{}, false
		}
		return Proposal{
			Rank: move.HardRule, Wait: s.widespread(v, illness), Helps: func(to *cluster.NodeState) bool { return !s.isIll(to) },
			Why: fmt.Sprintf("its node has had %s=%s since %s", illness.kind, illness.status, time.Unix(illness.since, 0).UTC().Format(time.RFC3339)),
		}, true
	})
}

// widespread counts the nodes that have only just got the condition too, so that the first of many is not cleared.
func (s *UnhealthyNodes) widespread(v *View, illness illness) *move.Hold {
	var seen, ill int
	for _, node := range v.Nodes() {
		if v.Sees(node) {
			if seen++; slices.ContainsFunc(nodeConditions.Of(node.Node), func(r reported) bool { return r.kind == illness.kind && r.status == illness.status }) {
				ill++
			}
		}
	}
	if ill < 2 || 100*float64(ill) <= s.MaxUnhealthyPercent*float64(seen) {
		return nil
	}
	return move.Holdf(move.WidespreadFault, move.OnNodes, "%d of %d nodes have %s=%s, so its cause is probably not in any one of them", ill, seen, illness.kind, illness.status).
		Fixf("mend that cause, or set maxUnhealthyPercent to %d or more", (100*ill+seen-1)/seen)
}

// Guard implements Guard.
func (s *UnhealthyNodes) Guard(v *View, pod *cluster.Pod) Objection {
	var widespread *move.Hold
	if from := v.Node(pod.Node); from != nil {
		if illness, ill := s.illnessOf(from); ill {
			widespread = s.widespread(v, illness)
		}
	}
	return func(to *cluster.NodeState) (string, move.Rank) {
		if widespread != nil && !s.isIll(to) { // this rank stops only the optional moves
			return widespread.Detail, move.HardSpread
		}
		if illness, ill := s.illnessOf(to); ill {
			return fmt.Sprintf("that node has %s=%s", illness.kind, illness.status), move.HardRule
		}
		return "", 0
	}
}
