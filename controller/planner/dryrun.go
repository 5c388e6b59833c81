package planner

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/tracker"
	"reseat.dev/reseat/ratelimit"
)

// dryRunMove is a move that a dry run has reported. Later decisions of the dry run
// see it as made, just as a real run's would.
type dryRunMove struct {
	pod *cluster.Pod
	// next is nil, and to is "", if no replacement was predicted.
	next *cluster.PodClass
	to   string
	at   time.Time
	// record is nil for a Pending pod that has been shown in its room.
	record *move.Record
}

func (m dryRunMove) show(c *cluster.Cluster) { cluster.AssumeMoved(c, m.pod, m.next, m.to, m.at) }

func (p *Planner) newDryRunState() *modeState {
	return newModeState(p.live.limiter.Unpaced(), &tracker.Goals{})
}

// startInDryRun takes a move that is only reported as made, and as having helped, at once.
func (s *Session) startInDryRun(m *move.Move, request ratelimit.Request, next *cluster.PodClass) {
	s.dryRun.limiter.Start(m, request)
	s.dryRun.limiter.End(m, s.env.Now)
	s.dryRun.goals.MoveStarted(m)
	s.dryRun.goals.MoveEnded(m, move.Helped)
	s.dryRun.goals.Results() // nobody is told how a dry run's goals end
	s.showInDryRun(dryRunMove{m.Pod, next, m.To, s.env.Now, new(m.Record())})
}

func (s *Session) showInDryRun(made dryRunMove) {
	s.dryRunMoves = append(s.dryRunMoves, made)
	made.show(s.env.Cluster)
}

// showDryRunMoves puts the dry run's moves into the model, or takes them out.
func (s *Session) showDryRunMoves(show bool) {
	switch c := s.env.Cluster; {
	case show && s.undoDryRunMoves == nil:
		s.forgetDryRunMoves(func(m dryRunMove) bool { return cluster.Current(c, m.pod) == nil })
		s.undoDryRunMoves = c.Try()
		for _, m := range s.dryRunMoves {
			m.show(c)
		}
	case !show && s.undoDryRunMoves != nil:
		s.undoDryRunMoves()
		s.undoDryRunMoves = nil
	}
}

// forgetDryRunMoves has the moves count against no limit either. Their pods never left, so the same moves would otherwise count twice.
func (p *Planner) forgetDryRunMoves(outdated func(dryRunMove) bool) {
	if !slices.ContainsFunc(p.dryRunMoves, outdated) {
		return
	}
	p.dryRunMoves = slices.DeleteFunc(p.dryRunMoves, outdated)
	var standing []move.Record
	var latest time.Time
	for _, m := range p.dryRunMoves {
		if m.record != nil {
			standing, latest = append(standing, *m.record), m.at
		}
	}
	p.dryRun.limiter = p.live.limiter.Unpaced()
	p.dryRun.limiter.Restore(nil, standing, latest)
}

// observeForDryRun drops the dry run's moves that a change has outdated, so that they are decided afresh.
func (p *Planner) observeForDryRun(change move.Change) {
	switch {
	case len(p.dryRunMoves) == 0:
	case change.Is(move.NodeLayout):
		node := change.Node()
		p.forgetDryRunMoves(func(m dryRunMove) bool { return m.pod.Node == node || m.to == node })
	case change.Is(move.NamespaceEdited):
		namespace := change.Object().Key().Name
		if mode := p.ModeOf(namespace); mode == Off || mode == Live && !p.DryRun() {
			p.forgetDryRunMoves(func(m dryRunMove) bool { return m.pod.Namespace == namespace })
		}
	}
}
