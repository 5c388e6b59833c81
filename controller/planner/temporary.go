package planner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

const (
	// undoEcho is how long the watch gets to show an undo before it is repeated.
	undoEcho = 10 * time.Second
	// longestUndoRetry is short, because the cluster is not as its owner left it.
	longestUndoRetry = 30 * time.Second
)

// temporary is a released pod or a steered node. Whatever no move in flight needs
// is undone, so a failed surge, a finished move and a dead leader are one case.
type temporary struct {
	// write is the last that this process sent to the object, or nil.
	write *move.Write
	// busy says that it has not been answered, and answered is when it last worked.
	busy     bool
	answered time.Time

	notBefore time.Time
	failures  int
	// lingers says that a taint is to stay for a moment once it is no longer needed.
	lingers bool
}

// ours reports whether this process made the change, or is making it.
func (t *temporary) ours() bool { return t != nil && t.write != nil && !t.write.Action.Undoes() }

// going reports whether the change is being undone, or has been.
func (t *temporary) going() bool { return t.write != nil && t.write.Action.Undoes() && t.failures == 0 }

// marked reports whether an object carries a temporary write.
func marked(object cluster.Object) bool {
	switch object := object.(type) {
	case *cluster.Pod:
		return object.Released() && !object.Terminating
	case *cluster.Node:
		return object.Steered() || object.Marks.Has(cluster.MarkSteered)
	}
	return false
}

// findTemporaries takes stock of what earlier processes left.
func (p *Planner) findTemporaries() {
	for _, kind := range []cluster.Kind{cluster.KindPod, cluster.KindNode} {
		for object := range p.cluster.All(kind) {
			p.observeTemporary(move.Change{New: object})
		}
	}
}

func (p *Planner) observeTemporary(change move.Change) {
	if marked(change.New) {
		p.temporary(change.New.Key())
	} else if key := change.Object().Key(); p.temporaries[key] != nil && p.temporaries[key].write == nil {
		delete(p.temporaries, key)
	}
}

func (p *Planner) temporary(key cluster.Key) *temporary {
	if p.temporaries[key] == nil {
		p.temporaries[key] = &temporary{}
	}
	return p.temporaries[key]
}

func (p *Planner) temporaryKeys() []cluster.Key {
	if len(p.temporaries) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(p.temporaries), func(a, b cluster.Key) int { return cmp.Compare(a.String(), b.String()) })
}

func (p *Planner) send(w *move.Write, progress *Progress) {
	t := p.temporary(w.Subject())
	t.write, t.busy = w, true
	progress.Writes = append(progress.Writes, w)
}

func (p *Planner) undoBy(deadline time.Time) cluster.Undo {
	return cluster.Undo{Version: cluster.UndoVersion, Deadline: deadline.Add(time.Second - 1).Truncate(time.Second), By: p.config.Installation}
}

// Wrote takes the answer to a Write: nil, or what refused it. It returns the
// moves that can't go on without it.
func (p *Planner) Wrote(w *move.Write, refusal *move.Hold, now time.Time) (withdrawn []*move.Move) {
	t := p.temporary(w.Subject())
	t.busy = false
	switch {
	case refusal == nil:
		t.answered, t.failures, t.notBefore = now, 0, time.Time{}
		if w.Action.Undoes() {
			t.notBefore = now.Add(undoEcho)
		}
		if f := p.flightOf(w.Move); f != nil && w.Action == move.Release {
			f.released = now
			p.real.limiter.Sent(f.Move, now)
		}
	case w.Action.Undoes():
		t.failures++
		t.notBefore = now.Add(ratelimit.Delay(t.failures, firstRetry, longestUndoRetry))
	default:
		// If it took effect after all, the watch will show the mark.
		t.write = nil
		for _, f := range slices.Clone(p.flights) {
			if f.evicted.IsZero() && !f.asked && f.released.IsZero() && (f.Move == w.Move || slices.Contains(f.Steer, w.Node)) {
				p.NotEvicted(f.Move, refusal, 0, now)
				withdrawn = append(withdrawn, f.Move)
			}
		}
	}
	return withdrawn
}

// tidy undoes the temporary writes that are no longer needed.
func (p *Planner) tidy(now time.Time, progress *Progress) {
	for _, key := range p.temporaryKeys() {
		t := p.temporaries[key]
		if t.busy || p.needs(key, t, now, progress) {
			continue
		}
		undo, due := p.undoOf(key, t, progress)
		if undo == nil {
			continue
		}
		if due.Before(t.notBefore) {
			due = t.notBefore
		}
		if now.Before(due) {
			progress.Next = move.Earliest(progress.Next, due)
		} else {
			p.send(undo, progress)
		}
	}
}

func (p *Planner) needs(key cluster.Key, t *temporary, now time.Time, progress *Progress) bool {
	if !t.ours() {
		return false
	}
	if key.Kind == cluster.KindNode {
		return p.needsTaint(t, now, progress)
	}
	return p.flightOf(t.write.Move) != nil
}

// undoOf returns the write that would undo what an object carries, or nil, and
// when it may be sent. Another installation has until its deadline.
func (p *Planner) undoOf(key cluster.Key, t *temporary, progress *Progress) (w *move.Write, due time.Time) {
	object := cluster.Get[cluster.Object](p.cluster, key)
	if t.ours() && (t.write.Pod == nil || p.stays(t.write.Pod)) {
		return opposite(t.write), time.Time{} // the watch may not show it yet
	}
	if !marked(object) {
		delete(p.temporaries, key)
		return nil, time.Time{}
	}
	if p.DryRun() && t.write == nil {
		return nil, time.Time{}
	}
	var err error
	switch object := object.(type) {
	case *cluster.Pod:
		w = &move.Write{Action: move.PutBack, Pod: object}
		if w.Undo, err = object.Marks.Undo(cluster.MarkReleased); err != nil {
			progress.Notes = append(progress.Notes, fmt.Sprintf("Pod %s is left as it is, because %v", object, err))
			return nil, time.Time{}
		}
	case *cluster.Node:
		w = &move.Write{Action: move.Unsteer, Node: object.Name}
		w.Undo, err = object.Marks.Undo(cluster.MarkSteered)
	}
	if errors.Is(err, cluster.ErrNewerUndo) || err == nil && w.Undo.By != p.config.Installation {
		due = w.Undo.Deadline
	}
	return w, due
}

func (p *Planner) stays(pod *cluster.Pod) bool {
	pod = p.current(pod)
	return pod != nil && !pod.Terminating
}

func opposite(w *move.Write) *move.Write {
	undo := *w
	if undo.Action = move.PutBack; w.Action == move.Steer {
		undo.Action = move.Unsteer
	}
	return &undo
}

// Abandon gives up the moves whose pod has not been evicted, and returns the
// writes that undo all that this process changed. No call may be under way.
func (p *Planner) Abandon(now time.Time) []*move.Write {
	var writes []*move.Write
	for _, key := range p.temporaryKeys() {
		t := p.temporaries[key]
		if t.write == nil || t.going() {
			continue
		}
		if f := p.flightOf(t.write.Move); t.write.Pod != nil && f != nil && !f.evicted.IsZero() && f.doubt == nil {
			continue // evicted, although the watch may not show it yet
		}
		if undo, _ := p.undoOf(key, t, &Progress{}); undo != nil {
			writes = append(writes, undo)
		}
	}
	for _, f := range slices.Clone(p.flights) {
		if f.evicted.IsZero() {
			f.released = time.Time{}
			p.NotEvicted(f.Move, nil, 0, now)
		}
	}
	clear(p.temporaries)
	return writes
}
