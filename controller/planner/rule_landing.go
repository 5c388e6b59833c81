package planner

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/strategies"
)

// landing predicts where the replacement would land, and lets the move go only
// if it helps on every node that could win.
func (r *run) landing(c *candidate) *move.Hold {
	if !c.needsPrediction() {
		return nil
	}
	if hold := r.refusedBefore(c); hold != nil {
		return hold
	}
	hold := r.steeredLanding(c)
	if hold != nil && !hold.Reason.Passing() {
		r.noteRefusal(c, hold)
	}
	return hold
}

func (c *candidate) needsPrediction() bool { return c.replaced() && c.Pod.Node != "" && !c.stranded() }

// stranded reports whether a pod to clean up never started, on a node that is
// down. Like an unscheduled one, it has no place to lose.
func (c *candidate) stranded() bool {
	return c.Rank == move.CleanUp && c.Pod.Phase == corev1.PodPending && (c.node == nil || !c.node.Ready)
}

func (r *run) judgeLanding(c *candidate) *move.Hold {
	pinned := r.predictor.Pinned(c.Pod)
	if pinned != nil && c.Rank != move.CleanUp {
		return pinned
	}
	fault := r.faultFinder(c)
	if c.Rank.Optional() {
		if hold := r.everyNodeConflicts(c, fault); hold != nil {
			return hold
		}
	}
	if c.next, c.prediction = r.predictFor(c, false); c.prediction.Hold != nil {
		return r.withoutRoom(c)
	}
	if pinned != nil && slices.ContainsFunc(c.prediction.Winners, func(node *cluster.NodeState) bool { return node != c.node }) {
		return pinned
	}
	if hold := r.predictor.AnyUnsafe(c.next, &c.prediction, c.node); hold != nil {
		return hold
	}
	if hold := r.stalled(c); hold != nil {
		return hold
	}
	if hold := r.faultAmongWinners(c, fault); hold != nil {
		// A node that is settling may yet change the scores.
		if c.Rank.Optional() {
			return cmp.Or(r.awaitSettling(c), hold)
		}
		return hold
	}
	targets := &r.entry.profile.Evictor.TargetNodes
	if !slices.ContainsFunc(c.prediction.Winners, func(node *cluster.NodeState) bool { return targets.Matches(node.Labels) }) {
		return move.Holdf(move.WouldNotHelp, move.OnRoom, "it would land on %s, outside the evictor's nodeSelector", c.to()).
			Fixf("widen the evictor's nodeSelector")
	}
	return nil
}

// predict asks where the pod's replacement would land. Most owners make it while
// the pod is still terminating, and the scheduler then counts both.
func (r *run) predict(pod *cluster.Pod, explain bool) (*cluster.PodClass, placement.Prediction) {
	r.reservePending()
	defer r.cluster.Try()()
	next, options := r.cluster.Replacement(pod), placement.Options{Reserved: &r.reserved, Explain: explain}
	if !pod.ReusesName() {
		r.work += len(r.cluster.Nodes())
		r.cluster.Put(pod.Leaving())
		prediction := r.predictor.Predict(next, options)
		if hold := prediction.Hold; hold == nil || hold.Reason != move.NoRoom || unwelcome(hold) ||
			r.predictor.LeavingChangesNothing(next, r.cluster.Node(pod.Node)) {
			return next, prediction
		}
	}
	r.work += len(r.cluster.Nodes())
	r.cluster.Delete(pod.Key())
	// Those that began to leave before it will be gone as well, and make its node look emptier.
	if node := r.cluster.Node(pod.Node); node != nil && pod.ReusesName() {
		for _, other := range slices.Clone(node.Pods) {
			if other.Terminating {
				r.cluster.Delete(other.Key())
			}
		}
	}
	return next, r.predictor.Predict(next, options)
}

// withoutRoom lets a pod go Pending if the policy wants that to summon a node.
func (r *run) withoutRoom(c *candidate) *move.Hold {
	hold := c.prediction.Hold
	// No new node would help a pod that is tied to a volume or a node.
	if hold.Reason != move.NoRoom || c.Rank > move.SoftSpread || len(c.Pod.Volumes.Claims) > 0 || c.next.PinnedTo != "" {
		return hold
	}
	if !r.policy.EvictWithoutRoom {
		return hold.Fixf("make room, or if an autoscaler would add a node, set evictWithoutRoom: true in the policy")
	}
	if workload := c.Pod.Workload(); r.flying(workload) > 0 || c.Pod.Ready && c.replicas.Serving < c.replicas.Desired {
		return move.Holdf(move.WorkloadBusy, move.OnMoves|move.OnRoom, "%s gives up one pod at a time without room, and is short of one", workload)
	}
	return nil
}

// fault says what is wrong with one landing, or nil.
type fault func(*cluster.NodeState) *landingFault

// landingFault is kept apart from a Hold because most are never reported.
type landingFault struct {
	reason move.Reason
	harm   string
}

var unhelpful = &landingFault{reason: move.WouldNotHelp}

func (r *run) faultFinder(c *candidate) fault {
	objections := r.objections(c)
	return func(node *cluster.NodeState) *landingFault {
		switch {
		case c.Rank == move.CleanUp:
			return nil
		case node == c.node || c.Helps != nil && !c.Helps(node):
			return unhelpful
		}
		for _, objection := range objections {
			if harm, rank := objection(node); harm != "" && rank <= c.Rank {
				return &landingFault{move.Conflict, harm}
			}
		}
		if c.Rank.Optional() && !r.policy.AllowOtherArchitectures && !r.runsOn(c, node.Arch) {
			return &landingFault{move.OtherArchitecture, node.Arch}
		}
		return nil
	}
}

// objections asks every strategy that ranks as high as the move to guard its measure.
func (r *run) objections(c *candidate) []strategies.Objection {
	if c.Rank == move.CleanUp {
		return nil
	}
	var objections []strategies.Objection
	for _, e := range r.entries {
		guard, guards := e.Strategy.(strategies.Guard)
		if !guards || e.Rank() > c.Rank || e.dryRun && r.mode == Live || !e.Covers(c.Pod.Namespace, c.Pod.Labels) && e.Rank() != move.Load {
			continue
		}
		// An objection may run out, so the guard's timers are this run's.
		other := &run{Session: r.Session, entry: e, decision: r.decision}
		if objection := guard.Guard(other.view(), c.Pod); objection != nil {
			objections = append(objections, objection)
		}
	}
	return objections
}

func (r *run) runsOn(c *candidate, arch string) bool {
	return arch == "" || arch == c.node.Arch || c.node.Arch == "" ||
		slices.ContainsFunc(r.cluster.Workload(c.Pod.Workload()).Pods, func(pod *cluster.Pod) bool {
			return r.cluster.Serving(pod) && r.cluster.Node(pod.Node).Arch == arch
		})
}

// everyNodeConflicts spots a move that would help somewhere, but harm something
// as important wherever it did. The scheduler's choice is then beside the point.
func (r *run) everyNodeConflicts(c *candidate, fault fault) *move.Hold {
	var conflict *move.Hold
	matches := r.cluster.NodeMatches(c.Pod.Rules)
	for _, node := range r.cluster.Nodes() {
		if !node.Open() || !matches.Admits(node) {
			continue
		}
		switch found := fault(node); {
		case found == nil || found.reason == move.OtherArchitecture:
			return nil
		case found.reason == move.Conflict && conflict == nil:
			conflict = found.hold(c, node)
		}
	}
	r.work += len(r.cluster.Nodes())
	return conflict
}

// faultAmongWinners needs every winner to be right or, where the scheduler sees
// only a sample of the nodes, every winner of four samples in five.
func (r *run) faultAmongWinners(c *candidate, fault fault) *move.Hold {
	var first *move.Hold
	faulty, faults := r.cluster.NewNodeSet(), 0
	for _, node := range c.prediction.Winners {
		found := fault(node)
		if found == nil {
			continue
		}
		if len(c.prediction.Samples) == 0 || found.reason == move.OtherArchitecture {
			return found.hold(c, node)
		}
		if faults++; first == nil {
			first = found.hold(c, node)
		}
		faulty.Add(node.Index)
	}
	if first == nil || faults == len(c.prediction.Winners) {
		return first
	}
	good := 0
	for _, sample := range c.prediction.Samples {
		if _, spoilt := sample.FirstIn(1, faulty); !spoilt {
			good++
		}
	}
	if 5*good < 4*len(c.prediction.Samples) {
		// A taint can't put a better node into a sample. It only keeps the pod from coming back.
		fix := "raise the scheduler's percentageOfNodesToScore and pass --scheduler-config"
		if c.node != nil && faulty.Has(c.node.Index) && !r.config.Steer {
			fix += ", or use --steer"
		}
		return move.Holdf(move.SchedulerSampling, move.OnRoom,
			"the scheduler scores only a sample of the nodes (percentageOfNodesToScore), and the move would help in %d of %d samples", good, len(c.prediction.Samples)).
			Fixf("%s", fix)
	}
	if faulty.Has(c.prediction.Likely.Index) {
		c.prediction.Likely = c.prediction.Winners[slices.IndexFunc(c.prediction.Winners, func(node *cluster.NodeState) bool { return !faulty.Has(node.Index) })]
	}
	return nil
}

func (f *landingFault) hold(c *candidate, node *cluster.NodeState) *move.Hold {
	switch {
	case f.reason == move.Conflict:
		return move.Holdf(f.reason, move.OnRoom, "a move to %s would help, but %s", node.Name, f.harm)
	case f.reason == move.OtherArchitecture:
		return move.Holdf(f.reason, move.OnRoom, "it could land on %s, which is %s, and its workload has no Ready pod on that architecture", node.Name, f.harm).
			Fixf("if its images are multi-architecture, set allowOtherArchitectures: true in the policy; if not, give it a nodeSelector")
	case c.next != nil && c.next.PinnedTo != "":
		return move.Holdf(f.reason, 0, "its owner's template names the node %s", node.Name).Fixf("remove nodeName from the template")
	case node == c.node:
		return move.Holdf(f.reason, move.OnRoom, "the scheduler could send it back to %s", node.Name)
	}
	return move.Holdf(f.reason, move.OnRoom, "the scheduler could send it to %s, which is no better", node.Name)
}
