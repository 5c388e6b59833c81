package planner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// missLimit is how many optional moves in a row may come back to a node before
// the node itself is left alone.
const missLimit = 3

// backgroundTimeouts is how many times a move's time a pod gets that something
// else is to remove. A live migration takes what it takes.
const backgroundTimeouts = 12

// Progress is what became of the moves in flight.
type Progress struct {
	Ended []*move.Result
	// Overdue are the moves whose replacement has just become so.
	Overdue []*move.Result
	// Withdrawn are the moves whose pod turned out not to have been evicted.
	Withdrawn []*move.Move
	// Writes are to be made now. The planner expects Wrote for each.
	Writes []*move.Write
	// Due are the moves that were not direct, and whose pod is now to be evicted.
	Due []*move.Move
	// Notes are for the operator. The same note may come again.
	Notes []string
	// Wake is what this amounts to for the holds.
	Wake move.Wake
	// Next is when to review again, if nothing changes before then.
	Next time.Time
}

// Review judges each move in flight by the model as it is now.
func (p *Planner) Review(now time.Time) Progress {
	var progress Progress
	if p.calm.blind {
		return progress // a replacement may well be Ready unseen
	}
	wasOpen := p.real.limiter.Breaker.Open()
	for _, f := range slices.Clone(p.flights) {
		if !f.evicted.IsZero() {
			p.review(f, now, &progress)
		} else if !f.Direct() && !f.asked {
			p.prepare(f, now, &progress)
		}
	}
	p.tidy(now, &progress)
	p.casualties = slices.DeleteFunc(p.casualties, func(f *flight) bool {
		recovered := p.recovered(f)
		if recovered {
			p.real.limiter.Breaker.Drop(f.Move)
			progress.Wake |= move.OnMoves
		}
		return recovered
	})
	if wasOpen && !p.real.limiter.Breaker.Open() {
		progress.Wake |= move.OnCalm
	}
	return progress
}

// Forgive closes the breaker and frees the stalled nodes, because someone resumed.
func (p *Planner) Forgive() {
	p.real.limiter.Breaker.Reset()
	p.casualties = nil
	for _, f := range p.flights {
		f.forgiven = f.overdue
	}
}

func (p *Planner) review(f *flight, now time.Time, progress *Progress) {
	old := p.current(f.Pod)
	if !f.hasLeft() && (old == nil || old.Terminating || old.Finished() != f.Pod.Finished()) {
		f.left = now
		progress.Wake |= move.OnMoves
	}
	if !f.hasLeft() && f.doubt != nil {
		if due := f.evicted.Add(p.config.MoveTimeout / 60); now.Before(due) {
			progress.Next = move.Earliest(progress.Next, due)
		} else {
			p.NotEvicted(f.Move, f.doubt, 0, now)
			progress.Withdrawn, progress.Wake = append(progress.Withdrawn, f.Move), progress.Wake|move.OnMoves
		}
		return
	}

	result, final := p.judge(f, now)
	// The clock for a replacement starts only when its owner could make it.
	waitsForOld := !f.hasLeft() || old != nil && result.Outcome == move.NeverCreated && (f.Pod.ReusesName() || f.Pod.Owner.Kind == cluster.KindJob)
	if result.Outcome != f.stage {
		progress.Wake |= move.OnMoves
	}
	if result.Outcome != f.stage || waitsForOld {
		f.stage, f.since = result.Outcome, now
	}
	if result.Landed != "" {
		p.real.limiter.Landed(f.Move, result.Landed)
	}
	deadline := p.deadline(f, old)
	if final || !now.Before(deadline) {
		p.end(f, result, now)
		progress.Ended, progress.Wake = append(progress.Ended, result), progress.Wake|move.OnMoves
		return
	}
	progress.Next = move.Earliest(progress.Next, deadline)
	if f.overdue || waitsForOld || !p.costly(f) || f.To == "" && f.stage == move.Pending {
		return
	}
	if due := f.since.Add(p.patience(f)); now.Before(due) {
		progress.Next = move.Earliest(progress.Next, due)
		return
	}
	f.overdue = true
	p.real.limiter.Breaker.Fail(f.Move)
	progress.Overdue = append(progress.Overdue, result)
}

// deadline is when the move has failed, if it has not ended.
func (p *Planner) deadline(f *flight, old *cluster.Pod) time.Time {
	f.Background = f.Background || !f.hasLeft() && leavingInBackground(old)
	deadline := f.evicted.Add(p.config.MoveTimeout)
	switch {
	case f.Background && f.hasLeft():
		deadline = f.left.Add(p.config.MoveTimeout)
	case f.Background:
		deadline = f.evicted.Add(backgroundTimeouts * p.config.MoveTimeout)
	}
	// No breaker follows a pod that was broken before, so it need not keep its place in flight.
	if replacement := p.current(f.replacement); replacement != nil && stuckOn(replacement) != "" && !p.costly(f) {
		deadline = move.Earliest(deadline, f.since.Add(p.config.MoveTimeout/10))
	}
	return deadline
}

// costly reports whether the move took a Ready pod that its owner must replace.
// A pod that was broken before says nothing about the cluster, and nor does one
// that crashed before and crashes again.
func (p *Planner) costly(f *flight) bool {
	if next := p.current(f.replacement); next != nil && f.Rank == move.CleanUp && f.Pod.AllRestarts() > 0 && next.AllRestarts() > 0 {
		return false
	}
	return f.Replaced && f.Pod.Ready && f.Pod.Owner.Kind != cluster.KindJob
}

// patience is how long a replacement may stay at its stage before it is overdue.
func (p *Planner) patience(f *flight) time.Duration {
	replacement := p.current(f.replacement)
	switch {
	case f.stage != move.NeverReady:
		return p.config.MoveTimeout / 20
	case stuckOn(replacement) != "":
		return 0
	case replacement.Phase == corev1.PodPending:
		return p.config.MoveTimeout / 10
	}
	return p.config.MoveTimeout / 5
}

// stuckOn returns the error that a container is waiting on, or "".
func stuckOn(pod *cluster.Pod) string {
	for _, container := range pod.Stopped() {
		switch container.Reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError", "CreateContainerError", "CrashLoopBackOff":
			return container.Reason
		}
	}
	return ""
}

// judge returns how the move would end now, and whether that is final.
func (p *Planner) judge(f *flight, now time.Time) (result *move.Result, final bool) {
	result = &move.Result{Move: f.Move, Evicted: f.evicted, Ended: now}
	is := func(outcome move.Outcome, final bool, detail string) (*move.Result, bool) {
		result.Outcome, result.Detail = outcome, detail
		return result, final
	}
	pod := p.current(f.replacement)
	if pod != nil && pod.Terminating {
		pod = nil
	}
	switch {
	case !f.hasLeft():
		return is(move.NeverCreated, false, "the pod was asked to leave, and is still there")
	case !f.Replaced:
		return is(move.Helped, true, "")
	case pod == nil && p.moot(f):
		return is(move.Cancelled, true, f.Pod.Workload().String()+" needs no replacement any more")
	case pod == nil:
		return is(move.NeverCreated, false, f.Pod.Workload().String()+" has made no replacement: its events may name a quota or a webhook")
	}
	result.Replacement, result.Landed = pod.Name, pod.Node
	switch {
	case pod.Node == "":
		return is(move.Pending, false, cmp.Or(pod.Unschedulable(), "the scheduler has not placed the replacement"))
	case f.Rank != move.CleanUp && p.missed(f, pod.Node):
		return is(move.DidNotHelp, true, fmt.Sprintf("the replacement landed on %s, where %s was predicted", pod.Node, cmp.Or(f.To, "a new node")))
	case pod.Ready || pod.Phase == corev1.PodSucceeded:
		return is(move.Helped, true, "")
	case pod.Phase == corev1.PodFailed:
		return is(move.NeverReady, true, "the replacement failed: "+cmp.Or(pod.StatusReason(), "no reason given"))
	case f.relapsed != "":
		return is(move.NeverReady, true, "the replacement went the same way: "+f.relapsed)
	}
	return is(move.NeverReady, false, fmt.Sprintf("the replacement is %s on %s", cmp.Or(stuckOn(pod), string(pod.Phase)+" and not Ready"), pod.Node))
}

// futileLandings returns the other nodes where the move would not help. It leaves out
// the landings of moves in flight, since their replacements may well swap places.
func (r *run) futileLandings(c *candidate) cluster.NodeSet {
	if c.Helps == nil || c.Rank == move.CleanUp {
		return cluster.NodeSet{}
	}
	futile := r.cluster.NewNodeSet()
	for index, node := range r.cluster.Nodes() {
		if !c.Helps(node) {
			futile.Add(index)
		}
	}
	for _, f := range r.flights {
		if to := r.cluster.Node(f.To); to != nil {
			futile.Remove(to.Index)
		}
	}
	return futile
}

// missed reports whether a landing leaves the strategy's measure no lower.
func (p *Planner) missed(f *flight, landed string) bool {
	from, to := p.cluster.Node(f.Pod.Node), p.cluster.Node(landed)
	if landed == f.To {
		return false
	}
	return landed == f.Pod.Node || f.futile.HasNamed(landed) ||
		f.Leaves != "" && from != nil && to != nil && from.Labels[f.Leaves] == to.Labels[f.Leaves]
}

// moot reports whether the workload was deleted or has all the pods it wants.
func (p *Planner) moot(f *flight) bool {
	workload := f.Pod.Workload()
	if namespace := p.cluster.Namespace(workload.Namespace); namespace.Name == "" || namespace.Terminating {
		return true
	}
	if owner := p.cluster.Owner(workload); owner != nil && owner.Deleting {
		return true
	}
	replicas := p.cluster.Replicas(workload)
	// A workload that is known only through its pods' owner is not, once it has no live pod.
	if owner := p.cluster.Owner(f.Pod.OwnerKey()); !replicas.Known && owner != nil {
		return owner.Deleting || replicas.Live >= owner.Replicas
	}
	return f.replicas.Known && replicas.Live >= replicas.Desired
}

func (p *Planner) end(f *flight, result *move.Result, now time.Time) {
	limiter := p.real.limiter
	p.flights = slices.DeleteFunc(p.flights, func(other *flight) bool { return other == f })
	limiter.End(f.Move, now)
	if pod := p.current(f.replacement); pod != nil {
		came := arrival{at: now}
		if result.Outcome == move.Helped {
			came.strategy = f.Strategy
		}
		p.moved[pod.UID] = came
	}
	if result.Outcome != move.Helped && result.Outcome != move.Cancelled {
		limiter.BackOff(f.Pod.Workload(), fmt.Sprintf("the move of %s ended %s: %s", f.Pod.Name, result.Outcome, result.Detail), now)
	}
	switch {
	case result.Outcome.Failed() && f.hasLeft() && p.costly(f) && !f.forgiven:
		f.overdue = true
		p.casualties = append(p.casualties, f)
		limiter.Breaker.Fail(f.Move)
	case result.Outcome == move.Helped && p.costly(f):
		limiter.Breaker.Succeed(f.Move)
	default:
		limiter.Breaker.Drop(f.Move)
	}
	if f.Rank.Optional() {
		p.countMiss(f.Pod.Node, result.Outcome, now)
	}
}

func (p *Planner) countMiss(node string, outcome move.Outcome, now time.Time) {
	if outcome != move.DidNotHelp {
		delete(p.misses, node)
		return
	}
	if p.misses[node]++; p.misses[node]%missLimit == 0 {
		p.real.limiter.BackOff(cluster.Key{Kind: cluster.KindNode, Name: node}, "the pods moved from it keep coming back", now)
	}
}

// recovered reports whether a failed move's workload is whole again, or gone.
func (p *Planner) recovered(f *flight) bool {
	workload := f.Pod.Workload()
	if pod := p.current(f.replacement); pod != nil && p.cluster.Serving(pod) {
		return true
	}
	replicas := p.cluster.Replicas(workload)
	if replicas.Known {
		return replicas.Serving >= min(replicas.Desired, f.replicas.Serving)
	}
	return p.cluster.Workload(workload) == nil || replicas.Serving >= f.replicas.Serving
}
