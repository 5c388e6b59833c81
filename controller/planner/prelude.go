package planner

import (
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/strategies"
)

// prelude is what a flight goes through before its eviction, unless it is
// direct: first its nodes are tainted, and then, in a surge, its pod is released
// and its replacement awaited.
type prelude struct {
	// counted are the steer taints that its prediction counted on, its own or not.
	counted []string
	// tie says that the scheduler was as likely to send the pod back.
	tie bool
	// asked says that the eviction has been asked for, and not refused.
	asked bool

	// released is when the API server took the release, and shown whether the watch has too.
	released time.Time
	shown    bool
	// refused is the last no to the eviction that ends a surge.
	refused refusal
}

// prepare takes a move that is not direct one step nearer to its eviction.
func (p *Planner) prepare(f *flight, now time.Time, progress *Progress) {
	if !f.released.IsZero() {
		p.reviewSurge(f, now, progress)
		return
	}
	if t := p.temporaries[f.Pod.Key()]; t != nil && t.busy {
		return
	}
	var hold *move.Hold
	if p.stays(f.Pod) && p.calledOff(f, now) == "" {
		if p.awaitTaints(f, now, progress) {
			p.begin(f, now, progress)
			return
		}
		if due := f.Decided.Add(taintPatience); now.Before(due) {
			progress.Next = move.Earliest(progress.Next, due)
			return
		}
		hold = move.Holdf(move.CannotSteer, 0, "the taint %s did not stay on its node", cluster.SteerTaint)
	}
	p.NotEvicted(f.Move, hold, 0, now)
	progress.Withdrawn, progress.Wake = append(progress.Withdrawn, f.Move), progress.Wake|move.OnMoves
}

func (p *Planner) begin(f *flight, now time.Time, progress *Progress) {
	if f.Method != move.Surge {
		f.asked, progress.Due = true, append(progress.Due, f.Move)
		return
	}
	undo := p.undoBy(now.Add(p.config.MoveTimeout))
	undo.ReplicaSet = f.Pod.Origin()
	p.send(&move.Write{Action: move.Release, Pod: f.Pod, Undo: undo, Move: f.Move}, progress)
}

// calledOff says what has taken away the leave to move a pod since it was
// decided, or returns "".
func (p *Planner) calledOff(f *flight, now time.Time) string {
	pod := p.current(f.Pod)
	switch {
	case p.Paused():
		return "reseat was paused"
	case p.DryRun():
		return "the policy turned to a dry run"
	case p.ModeOf(pod.Namespace) != Live:
		return "its namespace opted out"
	case p.requestWithdrawn(f, pod):
		return "the request was withdrawn"
	}
	r := &run{Session: &Session{Planner: p, now: now}}
	if hold := r.ownProtection(&candidate{Proposal: strategies.Proposal{Pod: pod}}); hold != nil {
		return hold.Detail
	}
	return ""
}

// awaitsBinding reports whether the scheduler has yet to place the replacement.
func (p *Planner) awaitsBinding(f *flight) bool {
	replacement := p.current(f.replacement)
	return f.Replaced && (replacement == nil || replacement.Node == "" || replacement.Assumed)
}
