package app

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

// added makes a strategies.WorkloadStrategy of a Strategy. Every move that it proposes
// ends a violation or makes it optional, so its runs end.
type added[T any, P interface {
	*T
	Strategy
}] struct {
	policy.Scope
	Args T `json:",inline"`
}

// SetDefaults is called by the policy loader.
func (a *added[T, P]) SetDefaults() {
	if own, ok := Strategy(P(&a.Args)).(interface{ SetDefaults() }); ok {
		own.SetDefaults()
	}
}

// Check implements policy.Args.
func (a *added[T, P]) Check(r *policy.Report) {
	for _, problem := range P(&a.Args).Check() {
		r.Refuse(problem.Field, problem.Message, problem.Fix)
	}
}

// Rank implements strategies.Strategy.
func (*added[T, P]) Rank() move.Rank { return move.HardRule }

func (a *added[T, P]) judge(pod *cluster.Pod, node *cluster.NodeState) Violation {
	if node == nil {
		return Violation{}
	}
	return P(&a.Args).Judge(Pod{pod.PodClass}, Node{node.Node})
}

// Concerns implements strategies.Strategy.
func (a *added[T, P]) Concerns(v *strategies.View, change move.Change) []move.Scope {
	node := v.Node(change.Node())
	violates := func(pod *cluster.Pod) bool { return pod.Live() && a.judge(pod, node).Why != "" }
	switch {
	case node == nil:
	case change.Is(move.NodeAdded|move.NodeRelabelled|move.NodeFactChanged) && slices.ContainsFunc(node.Pods, violates):
		return []move.Scope{{Node: node.Name}}
	case change.Is(move.PodArrived|move.PodEdited) && violates(change.Pod()):
		return []move.Scope{{Workload: change.Pod().Workload()}}
	}
	return nil
}

// Propose implements strategies.WorkloadStrategy.
func (a *added[T, P]) Propose(v *strategies.View, key cluster.Key) {
	workload := v.Workload(key)
	if workload == nil {
		return
	}
	var proposals []*strategies.Proposal
	for _, pod := range workload.Pods {
		if !pod.Live() || !a.Covers(pod.Namespace, pod.Labels) {
			continue
		}
		switch here := a.judge(pod, v.Node(pod.Node)); {
		case here.Why == "":
		case here.From.After(v.Now):
			v.LookAgainAt(here.From)
		default:
			proposals = append(proposals, &strategies.Proposal{
				Pod: pod, Rank: here.rank(), Why: here.Why,
				Helps: func(to *cluster.NodeState) bool { return here.worseThan(a.judge(pod, to)) },
			})
		}
	}
	slices.SortFunc(proposals, v.Compare)
	for _, proposal := range proposals {
		if v.Offer(*proposal) == strategies.Stop {
			return
		}
	}
}

// Guard implements strategies.Guard, so that no other strategy moves a pod to a node that it would have to leave.
func (a *added[T, P]) Guard(v *strategies.View, pod *cluster.Pod) strategies.Objection {
	here := a.judge(pod, v.Node(pod.Node))
	if here.From.After(v.Now) {
		here = Violation{}
	}
	return func(to *cluster.NodeState) (string, move.Rank) {
		if there := a.judge(pod, to); there.worseThan(here) {
			return "there, " + there.Why, there.rank()
		}
		return "", 0
	}
}

func (v Violation) rank() move.Rank {
	if v.Optional {
		return move.Preference
	}
	return move.HardRule
}

func (v Violation) worseThan(other Violation) bool {
	return v.Why != "" && (other.Why == "" || other.Optional && !v.Optional)
}
