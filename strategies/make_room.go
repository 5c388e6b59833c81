package strategies

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/packing"
	"reseat.dev/reseat/internal/policy"
)

// MakeRoom moves pods so that one that fits nowhere does. Every pod that it moves has a place to go.
type MakeRoom struct {
	policy.Scope
	// AutoscalerHeadStart is how long a Pending pod is left to an autoscaler. Unless it is set, that is 2m if any node is an autoscaler's, and else no time.
	AutoscalerHeadStart *time.Duration `json:"autoscalerHeadStart"`
}

// usualHeadStart is about what it takes for a new node to register.
const usualHeadStart = 2 * time.Minute

// Check implements policy.Args.
func (*MakeRoom) Check(*policy.Report) {}

// Rank implements Strategy.
func (*MakeRoom) Rank() move.Rank { return move.Placing }

// Concerns implements Strategy.
func (*MakeRoom) Concerns(v *View, change move.Change) []move.Scope {
	if pod := change.Pod(); pod != nil && pod.Unschedulable() != "" {
		return everything
	}
	if change.Is(move.NodeLayout | move.PodLeft | move.PodReadiness | move.PodEdited | move.BudgetEdited) {
		for pod := range v.Unscheduled() {
			if pod.Unschedulable() != "" {
				return everything
			}
		}
	}
	return nil
}

// Balance implements ClusterStrategy. Placing a pod is a goal, and a later pod's waits until an earlier one's moves have all begun.
func (s *MakeRoom) Balance(v *View) {
	rooms, waiting := v.Goals.Rooms(), s.waiting(v)
	if len(rooms)+len(waiting) == 0 {
		return
	}
	r := &roomMaking{View: v, trials: v.Trials()}
	for _, node := range v.Nodes() {
		if node.Open() && v.Sees(node) {
			r.nodes = append(r.nodes, node)
		}
	}
	for _, room := range rooms {
		if node := v.Node(room.Node); node != nil && !r.carryOn(room.Pod, node) {
			return
		}
	}
	for _, pod := range waiting {
		if r.work > workPerRun {
			v.Goals.Yield()
			return
		}
		if !r.begin(pod) {
			return
		}
	}
	clear(v.Effort.triedClass)
}

// waiting returns the pods that it is for, by priority and then by how long they have waited.
func (s *MakeRoom) waiting(v *View) (pods []*cluster.Pod) {
	var headStart time.Duration
	if s.AutoscalerHeadStart != nil {
		headStart = *s.AutoscalerHeadStart
	} else if slices.ContainsFunc(v.Nodes(), func(node *cluster.NodeState) bool { return node.Autoscaled }) {
		headStart = usualHeadStart
	}
	var largest cluster.Resources
	for _, node := range v.Nodes() {
		largest.Raise(&node.Allocatable)
	}
	for pod := range v.Unscheduled() {
		// A nominated pod has preempted others, and is waiting for them to stop. No new node would help a DaemonSet's.
		daemon := pod.Owner.Kind == cluster.KindDaemonSet
		switch begins := unschedulableSince(pod).Add(headStart); {
		case pod.Unschedulable() == "" || !pod.Live() || pod.Gated || pod.Nominated != "" && !daemon || pod.Fresh.Requests.Exceeds(&largest) || !v.Eligible(pod):
		case !daemon && headStart > 0 && v.Now.Before(begins):
			v.LookAgainAt(begins)
			v.Note("MakeRoom leaves a Pending pod to an autoscaler for " + policy.FormatDuration(headStart) + ": autoscalerHeadStart changes that")
		default:
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created), a.Key().Compare(b.Key()))
	})
	return pods
}

func unschedulableSince(pod *cluster.Pod) time.Time {
	for _, condition := range pod.Conditions {
		if condition.State().Type == corev1.PodScheduled && !condition.Since().IsZero() {
			return condition.Since()
		}
	}
	return pod.Created
}

// roomMaking is one run of MakeRoom.
type roomMaking struct {
	*View
	trials Trials
	nodes  []*cluster.NodeState
	work   int
	// blockers are those of the pod that is being placed.
	blockers []packing.Blocker
}

// carryOn looks afresh at a room that is being made. Like begin, it reports whether the run may go on to other pods.
func (r *roomMaking) carryOn(pod *cluster.Pod, node *cluster.NodeState) bool {
	r.Put(pod)
	answer := r.place(pod, []*cluster.NodeState{node})
	if answer == Refused {
		r.Goals.Drop(move.RoomFor(pod), "no moves would make room on "+node.Name+" any more")
	} else {
		r.Put(pod.AssumedOn(node.Name))
	}
	return answer == Accepted || answer == Refused
}

func (r *roomMaking) begin(pod *cluster.Pod) bool {
	daemon := pod.Owner.Kind == cluster.KindDaemonSet
	if r.Effort.triedClass[pod.PodClass] {
		return true
	}
	if hold := r.trials.BackingOff(pod); hold != nil {
		r.LookAgainAt(hold.Until)
		return true
	}
	var hosts []*cluster.NodeState
	matches := r.NodeMatches(pod.Rules)
	r.work += len(r.Nodes())
	for _, node := range r.Nodes() {
		switch {
		case daemon && node.Name != pod.Nominated || pod.Fresh.Requests.Exceeds(&node.Allocatable):
		case r.takes(matches, node):
			hosts = append(hosts, node)
		case len(node.Pools) == 0 && r.expect(&returning{}, pod.Rules, node):
			return true // an empty node that is booting will take it
		}
	}
	answer := Refused
	if len(hosts) > 0 {
		answer = r.place(pod, hosts)
	}
	r.Effort.triedClass[pod.PodClass] = answer == Refused && !daemon
	if answer == Later || answer == Stop {
		clear(r.Effort.triedClass)
		return false
	}
	return true
}

// place pursues the cheapest plan that the rules allow.
func (r *roomMaking) place(pod *cluster.Pod, hosts []*cluster.NodeState) Answer {
	// obstacle is the first pod that was in the way and is held.
	var obstacle *Proposal
	movable := map[*cluster.Pod]bool{}
	r.blockers = packing.Blockers(r.Cluster, pod)
	rooms, work := packing.MakeRoom(packing.Problem{
		Cluster: r.Cluster, Now: r.Now, Targets: r.nodes, Cost: r.interruption, Blockers: r.blockers,
		FirstLanding: func(other *cluster.Pod, nodes iter.Seq[*cluster.NodeState]) *cluster.NodeState {
			return r.trials.FirstLanding(r.proposal(other, pod, ""), nodes)
		},
		InScope: func(other *cluster.Pod) bool { return other.Priority <= pod.Priority },
		Movable: func(other *cluster.Pod) bool {
			if _, known := movable[other]; !known && r.Eligible(other) {
				proposal := r.proposal(other, pod, "")
				if proposal.Wait = r.trials.Immovable(proposal); proposal.Wait != nil && obstacle == nil {
					obstacle = &proposal
				}
				movable[other] = proposal.Wait == nil
			}
			return movable[other]
		},
	}, pod, hosts, func(node *cluster.NodeState) bool { return r.trials.Fits(pod, node) })
	r.work += work
	for _, room := range rooms {
		if len(room.Moves) == 0 && !r.Goals.Begun() {
			return Refused // it seems to fit as things are, so the scheduler knows something that reseat doesn't
		}
		if answer := r.Goals.Pursue(r.goal(pod, room)); answer != Refused {
			return answer
		}
	}
	if obstacle != nil && len(rooms) == 0 {
		wait := *obstacle.Wait
		wait.Detail += "; it is in the way of " + pod.String()
		obstacle.Wait = &wait
		r.Offer(*obstacle)
	}
	return Refused
}

func (r *roomMaking) goal(pod *cluster.Pod, room packing.Room) Goal {
	goal := Goal{Goal: move.RoomFor(pod), Keep: &move.Keep{Node: room.Node.Name, Pod: pod, Placeholder: r.Pinning}}
	for _, m := range room.Moves {
		goal.Pods = append(goal.Pods, m.Pod)
	}
	goal.Propose = func(other *cluster.Pod) Proposal {
		return r.plannedMove(r.proposal(other, pod, room.Node.Name), room.Moves[slices.Index(goal.Pods, other)].To)
	}
	return goal
}

// proposal has a pod make way for the Pending one. Host is "" until a node has been chosen for that.
func (r *roomMaking) proposal(pod, pending *cluster.Pod, host string) Proposal {
	p := Proposal{
		Pod: pod, Rank: move.Placing, Why: fmt.Sprintf("its room is needed for %s, which is Pending", pending),
		Helps: func(to *cluster.NodeState) bool { return to.Open() && r.Sees(to) && to.Name != host },
	}
	if i := slices.IndexFunc(r.blockers, func(b packing.Blocker) bool { return b.Pod == pod }); i >= 0 && host != "" && r.blockers[i].Blocks(r.Node(host), r.Node(pod.Node)) {
		helps, blocker := p.Helps, r.blockers[i]
		p.Why = fmt.Sprintf("an anti-affinity sets it against %s, which is Pending", pending)
		p.Helps = func(to *cluster.NodeState) bool { return helps(to) && !blocker.Blocks(r.Node(host), to) }
	} else if host != "" && host != pod.Node {
		p.Why, p.Vacating = fmt.Sprintf("its room is needed for a pod that makes way for %s, which is Pending", pending), []string{host}
	}
	return p
}
