package planner

import (
	"cmp"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// pretence is a move that a dry run has reported. Later decisions of the dry run
// see it as made, just as a real run's would.
type pretence struct {
	pod *cluster.Pod
	// next is nil, and to is "", if no replacement was predicted.
	next *cluster.PodClass
	to   string
	at   time.Time
}

// showRehearsed puts the rehearsed moves into the model, or takes them out. A
// real move must never count on one.
func (s *Session) showRehearsed(show bool) {
	switch {
	case show && s.undoRehearsal == nil:
		s.pretences = slices.DeleteFunc(s.pretences, func(p pretence) bool { return s.current(p.pod) == nil })
		s.undoRehearsal = s.cluster.Try()
		for _, p := range s.pretences {
			s.complete(p)
		}
	case !show && s.undoRehearsal != nil:
		s.undoRehearsal()
		s.undoRehearsal = nil
	}
}

func (s *Session) pretend(p pretence) {
	s.pretences = append(s.pretences, p)
	s.complete(p)
}

// complete shows a move as finished, with its replacement Ready.
func (s *Session) complete(p pretence) {
	switch {
	case p.to != "":
		s.cluster.Put(p.pod.StandIn(p.next, p.to, true, p.at))
	case p.pod.Live() && !p.pod.Bare():
		s.cluster.Put(p.pod.StandIn(p.pod.PodClass, "", false, p.at))
	}
	s.cluster.Delete(p.pod.Key())
}

// observePretences drops the rehearsed moves that a change has overtaken, so
// that the dry run decides them afresh.
func (p *Planner) observePretences(change move.Change) {
	if len(p.pretences) == 0 {
		return
	}
	switch {
	case change.Is(move.NodeLayout):
		node := change.Node()
		p.pretences = slices.DeleteFunc(p.pretences, func(p pretence) bool { return p.pod.Node == node || p.to == node })
	case change.Is(move.NamespaceEdited):
		p.pretences = slices.DeleteFunc(p.pretences, func(pretended pretence) bool {
			mode := p.ModeOf(pretended.pod.Namespace)
			return pretended.pod.Namespace == change.Object().Key().Name && (mode == Off || mode == Live && !p.DryRun())
		})
	}
}

// Exhaust runs every strategy, best rank first, until none has a move left. With
// DryRun set that is the whole plan: Rehearsed lists the moves, Held what
// remains, and until End the model shows the result.
func (s *Session) Exhaust() Decision { return s.exhaust(move.Everything) }

func (s *Session) exhaust(scope move.Scope) Decision {
	var all Decision
	for moved := true; moved; {
		moved, all.Held = false, nil
		for keys := s.Keys(scope); len(keys) > 0; {
			key := keys[0]
			decision := s.Run(key)
			if !decision.Unfinished {
				keys = append(keys[1:], decision.Next...)
				all.Held = append(all.Held, decision.Held...)
			}
			if len(decision.Next) > 0 {
				slices.SortStableFunc(keys, func(a, b move.Key) int { return cmp.Compare(a.Rank, b.Rank) })
			}
			all.Moves = append(all.Moves, decision.Moves...)
			all.Rehearsed = append(all.Rehearsed, decision.Rehearsed...)
			all.Notes = append(all.Notes, decision.Notes...)
			moved = moved || len(decision.Moves)+len(decision.Rehearsed) > 0
		}
	}
	slices.Sort(all.Notes)
	all.Notes = slices.Compact(all.Notes)
	return all
}
