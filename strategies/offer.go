package strategies

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
)

// podsOf returns a workload's pods that are not leaving already.
func (v *View) podsOf(workload cluster.Key) []*cluster.Pod {
	w := v.Workload(workload)
	if w == nil {
		return nil
	}
	leaving := func(pod *cluster.Pod) bool { return pod.Terminating }
	if !v.AnyIn(w, leaving) {
		return w.Pods
	}
	return slices.DeleteFunc(slices.Clone(w.Pods), leaving)
}

// host returns the node that a pod is running or starting on, or nil.
func (v *View) host(pod *cluster.Pod) *cluster.NodeState {
	if !pod.Live() {
		return nil
	}
	return v.Node(pod.Node)
}

// offerEach offers the pods of a workload that judge finds fault with.
func (v *View) offerEach(workload cluster.Key, judge func(*cluster.Pod) (Proposal, bool)) {
	v.offerAll(func() []Proposal {
		var proposals []Proposal
		for _, pod := range v.podsOf(workload) {
			if proposal, ok := judge(pod); ok {
				proposal.Pod = pod
				proposals = append(proposals, proposal)
			}
		}
		return proposals
	})
}

// offerAll offers what find returns, worst first. It asks again after each
// move, because one move may mend several faults.
func (v *View) offerAll(find func() []Proposal) {
	type offer struct {
		pod    types.UID
		leaves string
	}
	var offered map[offer]bool
	for moved := true; moved; {
		moved = false
		proposals := find()
		for proposal := range v.inOrder(proposals, func(p *Proposal) bool { return offered[offer{p.Pod.UID, p.Leaves}] }) {
			key := offer{proposal.Pod.UID, proposal.Leaves}
			answer := v.Offer(proposal)
			if answer == Stop {
				return
			}
			if offered == nil {
				offered = map[offer]bool{}
			}
			offered[key] = true
			if moved = answer == Accepted; moved {
				break
			}
		}
	}
}

// relieve moves pods off one source node after another. After each move it starts again from the worst source, so
// that their loads fall together. It tells propose, with behind, that a worse source is waiting for the throttle
// and will need the room.
func (v *View) relieve(sources func() []*cluster.NodeState, propose func(source *cluster.NodeState, behind bool) []Proposal) {
	done := make([]bool, len(v.Nodes()))
	behind := false
	for moved := true; moved; {
		moved = false
		for _, source := range sources() {
			if done[source.Index] = done[source.Index] || v.givenUpOn(source); done[source.Index] {
				continue
			}
			answer := v.offerFirst(propose(source, behind))
			if answer == Stop {
				return
			}
			if moved = answer == Accepted; moved {
				break
			}
			done[source.Index], behind = true, behind || answer == Later
		}
	}
}

// givenUpOn reports whether the search budget would pass over every pod of the node, so that they need not be
// weighed.
func (v *View) givenUpOn(source *cluster.NodeState) bool {
	return v.GivenUp != nil && len(source.Pools) > 0 &&
		!slices.ContainsFunc(source.Pools, func(pool cluster.Pool) bool { return !v.GivenUp(pool.Rules) })
}

// offerFirst offers alternatives until one is accepted, which begins or
// extends the Effort.
func (v *View) offerFirst(proposals []Proposal) Answer {
	result := Refused
	proposals = v.ordered(proposals)
	if len(proposals) > 0 && proposals[0].Toward != nil && v.AwaitsCanary != nil && v.AwaitsCanary(proposals[0].Toward) {
		slices.SortStableFunc(proposals, func(a, b Proposal) int { return v.compareAsCanary(a.Pod, b.Pod) })
	}
	for _, proposal := range proposals {
		switch answer := v.Offer(proposal); answer {
		case Accepted:
			v.Effort.Sources[proposal.Pod.Node] = true
			if proposal.Toward != nil {
				v.Effort.Targets[proposal.Toward.Name] = true
			}
			return answer
		case Stop:
			return answer
		case Later:
			result = Later
		case Refused:
		}
	}
	return result
}

// inOrder yields the proposals that are not passed over. The first is most often accepted, so it is found without sorting.
func (v *View) inOrder(proposals []Proposal, passOver func(*Proposal) bool) iter.Seq[Proposal] {
	return func(yield func(Proposal) bool) {
		first := -1
		for i := range proposals {
			if (first < 0 || v.Compare(&proposals[i], &proposals[first]) < 0) && !passOver(&proposals[i]) {
				first = i
			}
		}
		if first < 0 || !yield(proposals[first]) {
			return
		}
		for _, proposal := range v.ordered(slices.Delete(proposals, first, first+1)) {
			if !passOver(&proposal) && !yield(proposal) {
				return
			}
		}
	}
}

func (v *View) ordered(proposals []Proposal) []Proposal {
	slices.SortFunc(proposals, func(a, b Proposal) int { return v.Compare(&a, &b) })
	return proposals
}

// Compare orders proposals: the worst violation first, then the pod that lands
// beside no sibling, then the one whose loss costs least.
func (v *View) Compare(a, b *Proposal) int {
	if order := cmp.Or(
		cmp.Compare(a.Rank, b.Rank),
		falseFirst(a.Rank.Optional() && v.Moved(a.Pod), b.Rank.Optional() && v.Moved(b.Pod)),
		cmp.Compare(b.Severity, a.Severity),
	); order != 0 {
		return order
	}
	if order := falseFirst(a.joinsSibling(), b.joinsSibling()); order != 0 {
		return order
	}
	return v.compareCost(a.Pod, b.Pod)
}

// joinsSibling reports whether the pod would land beside a replica of its own.
func (p *Proposal) joinsSibling() bool {
	return p.Toward != nil && slices.ContainsFunc(p.Toward.Pods, func(other *cluster.Pod) bool {
		return other.PodClass == p.Pod.PodClass || other.Owner.Kind == cluster.KindStatefulSet && other.Owner.UID == p.Pod.Owner.UID
	})
}

// compareAsCanary puts first the pod that is cheapest to lose on an untried node, and then the quickest to start.
func (v *View) compareAsCanary(a, b *cluster.Pod) int {
	startTime := func(pod *cluster.Pod) time.Duration {
		return max(pod.TookToStart(), pod.Lifecycle.ProbeDelay) + cluster.MinReady(v.Cluster, pod)
	}
	return cmp.Or(
		falseFirst(v.Moved(a), v.Moved(b)), cmp.Compare(a.Priority, b.Priority), falseFirst(v.alone(a), v.alone(b)),
		falseFirst(len(a.Volumes.Claims) > 0, len(b.Volumes.Claims) > 0), cmp.Compare(startTime(a), startTime(b)),
	)
}

func (v *View) compareCost(a, b *cluster.Pod) int {
	if a.PodClass != b.PodClass {
		if order := cmp.Or(
			cmp.Compare(a.Priority, b.Priority),
			falseFirst(a.Marks.Has(cluster.MarkPreferNoEviction), b.Marks.Has(cluster.MarkPreferNoEviction)),
			falseFirst(v.alone(a), v.alone(b)),
			falseFirst(len(a.Volumes.Claims) > 0, len(b.Volumes.Claims) > 0),
			cmp.Compare(v.interruption(a), v.interruption(b)),
			cmp.Compare(qosOrder(a.QOS), qosOrder(b.QOS)),
			cmp.Compare(markedCost(a, cluster.MarkDeletionCost), markedCost(b, cluster.MarkDeletionCost)),
			cmp.Compare(markedCost(a, cluster.MarkEvictionCost), markedCost(b, cluster.MarkEvictionCost)),
		); order != 0 {
			return order
		}
	}
	return cmp.Or(falseFirst(a.Ready, b.Ready), a.Created.Compare(b.Created), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// moveOverhead is what a move costs even if nothing goes down for it. Differences of a second or two are lost in it.
const moveOverhead = 5 * time.Second

// interruption is what the pod's move costs, in multiples of a move that causes no downtime.
func (v *View) interruption(pod *cluster.Pod) float64 {
	if v.Downtime == nil {
		return 1
	}
	return 1 + float64(v.Downtime(pod)/moveOverhead)
}

// alone reports whether the pod has no replica to cover for it.
func (v *View) alone(pod *cluster.Pod) bool {
	w := v.Workload(pod.Workload())
	return w == nil || len(w.Pods) < 2
}

func qosOrder(class corev1.PodQOSClass) int {
	return slices.Index([]corev1.PodQOSClass{corev1.PodQOSBestEffort, corev1.PodQOSBurstable, corev1.PodQOSGuaranteed}, class)
}

func markedCost(pod *cluster.Pod, mark string) int64 {
	if !pod.Marks.Has(mark) {
		return 0
	}
	cost, _ := strconv.ParseInt(pod.Marks[mark], 10, 32) // a malformed cost is none
	return cost
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
