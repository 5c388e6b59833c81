package tracker

import (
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
	// undoLag is how long the watch gets to show an undo before it is repeated.
	undoLag = 10 * time.Second
	// longestUndoRetry is short, because the cluster is not as its owner left it.
	longestUndoRetry = 30 * time.Second
)

// temporaryWrite is a released pod, a steered node or a pin. Whatever no move in flight needs
// is undone, so a failed surge, a finished move and a dead leader are all one case.
type temporaryWrite struct {
	phase writePhase
	// last is the last write that this process sent to the object. It is nil in writeFound.
	last *move.Write
	// answeredAt is when a write last succeeded.
	answeredAt time.Time

	undoNotBefore time.Time
	undoFailures  int
	// linger is how long the write stays once no move needs it.
	linger time.Duration
}

type writePhase uint8

const (
	// writeFound is a write that this process is not known to have made.
	writeFound writePhase = iota
	writeApplying
	writeApplied
	writeUndoing
	writeUndoFailed
	// writeUndone lasts until the model shows the undo.
	writeUndone
)

// unanswered reports whether a call to the object is under way. It is false for nil.
func (w *temporaryWrite) unanswered() bool {
	return w != nil && (w.phase == writeApplying || w.phase == writeUndoing)
}

// applied reports whether this process has made the change, or is making it.
func (w *temporaryWrite) applied() bool { return w.phase == writeApplying || w.phase == writeApplied }

// asGoodAsUndone reports whether the change is undone, or a first try to undo it is under way.
func (w *temporaryWrite) asGoodAsUndone() bool {
	return w.phase == writeUndone || w.phase == writeUndoing && w.undoFailures == 0
}

// hasUndoMark reports whether an object carries a temporary write.
func hasUndoMark(object cluster.Object) bool {
	switch object := object.(type) {
	case *cluster.Pod:
		return object.Released() && !object.Terminating
	case *cluster.Node:
		return object.Steered() || object.Marks.Has(cluster.MarkSteered)
	}
	return false
}

func (t *Tracker) observeWrite(change move.Change) {
	if hasUndoMark(change.New) {
		t.writeOn(change.New.Key())
	} else if key := change.Object().Key(); t.writes[key] != nil && t.writes[key].phase == writeFound {
		delete(t.writes, key)
	}
}

// writeOn returns an object's entry, which it adds if need be.
func (t *Tracker) writeOn(key cluster.Key) *temporaryWrite {
	if t.writes[key] == nil {
		t.writes[key] = &temporaryWrite{}
	}
	return t.writes[key]
}

func (t *Tracker) writtenObjects() []cluster.Key {
	if len(t.writes) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(t.writes), cluster.Key.Compare)
}

func (t *Tracker) send(write *move.Write, progress *Progress) {
	w := t.writeOn(write.Subject())
	if w.last, w.phase = write, writeApplying; write.Action.Undoes() {
		w.phase = writeUndoing
	}
	progress.Writes = append(progress.Writes, write)
}

// undoBy rounds the deadline up, because an undo mark keeps whole seconds.
func (t *Tracker) undoBy(deadline time.Time) cluster.Undo {
	return cluster.Undo{Version: cluster.UndoVersion, Deadline: deadline.Add(time.Second - 1).Truncate(time.Second), By: t.config.Installation}
}

// Wrote takes the answer to a Write: nil, or what refused it. It returns the
// moves that are withdrawn because they can't go on without it.
func (t *Tracker) Wrote(write *move.Write, refusal *move.Hold, now time.Time) (withdrawn []*move.Move) {
	if write.HandOver != nil {
		t.handedOverAt = now
	}
	switch w := t.writeOn(write.Subject()); {
	case refusal == nil && write.Action.Undoes():
		w.phase, w.answeredAt, w.undoFailures, w.undoNotBefore = writeUndone, now, 0, now.Add(undoLag)
	case refusal == nil:
		w.phase, w.answeredAt, w.undoFailures, w.undoNotBefore = writeApplied, now, 0, time.Time{}
		if m := t.find(write.Move); m != nil && write.Action == move.Release {
			m.enter(move.PhaseSurging)
			m.surge.releasedAt = now
			t.limiter.Sent(m.Move, now)
		}
	case write.Action.Undoes():
		w.phase = writeUndoFailed
		w.undoFailures++
		w.undoNotBefore = now.Add(ratelimit.Delay(w.undoFailures, firstRetry, longestUndoRetry))
	case write.Pin != nil:
		return t.pinRefused(write, refusal, now)
	default:
		// If the write took effect after all, the watch will show its undo mark.
		w.phase, w.last = writeFound, nil
		if emptied, kept := t.emptied[write.Node]; kept {
			t.emptied[write.Node] = move.Emptied{At: emptied.At}
		}
		for _, m := range slices.Clone(t.inFlight) {
			if m.Phase == move.PhasePreparing && (m.Move == write.Move || slices.Contains(m.Steer, write.Node)) {
				t.NotEvicted(m.Move, refusal, 0, now)
				withdrawn = append(withdrawn, m.Move)
			}
		}
	}
	return withdrawn
}

func (t *Tracker) undoUnneededWrites(now time.Time, progress *Progress) {
	for _, key := range t.writtenObjects() {
		t.undoIfUnneeded(key, now, progress)
	}
}

func (t *Tracker) undoIfUnneeded(key cluster.Key, now time.Time, progress *Progress) {
	w := t.writes[key]
	if w.unanswered() || t.needs(w, now, progress) {
		return
	}
	undo, due := t.undoOf(key, w, progress)
	if due.Before(w.undoNotBefore) {
		due = w.undoNotBefore
	}
	if undo != nil && !progress.waitsUntil(due, now) {
		t.send(undo, progress)
	}
}

func (t *Tracker) needs(w *temporaryWrite, now time.Time, progress *Progress) bool {
	switch {
	case !w.applied():
		return false
	case w.last.Action == move.Steer:
		return t.needsTaint(w, now, progress)
	case t.roomWithPin(w.last.Pin) != nil:
		return t.needsPlaceholder(t.roomWithPin(w.last.Pin)) && progress.waitsUntil(w.last.Pin.Deadline, now)
	}
	m := t.find(w.last.Move)
	return m != nil && (w.last.Pin == nil || m.Pin != nil)
}

// undoOf returns the write that would undo what an object carries, or nil, and when
// it may be sent. Another installation's write is left to it until the deadline.
func (t *Tracker) undoOf(key cluster.Key, w *temporaryWrite, progress *Progress) (undo *move.Write, due time.Time) {
	if w.phase == writeUndoFailed && (t.stability.CacheStale || w.last.Pin != nil) {
		return w.last, time.Time{}
	}
	if w.applied() && (w.last.Pod == nil || t.stays(w.last.Pod)) {
		undo = opposite(w.last) // the model may not show the write yet
		if r := t.roomWithPin(undo.Pin); r != nil && r.Phase == move.RoomHandedOver && r.pod.Node == "" {
			undo.HandOver = r.pod
		}
		return undo, time.Time{}
	}
	object := cluster.Get[cluster.Object](t.cluster, key)
	if !hasUndoMark(object) {
		delete(t.writes, key)
		return nil, time.Time{}
	}
	if t.consent.DryRun() && w.phase == writeFound {
		return nil, time.Time{}
	}
	var err error
	switch object := object.(type) {
	case *cluster.Pod:
		undo = &move.Write{Action: move.PutBack, Pod: object}
		if undo.Undo, err = object.Marks.Undo(cluster.MarkReleased); err != nil {
			progress.Notes = append(progress.Notes, fmt.Sprintf("Pod %s is left as it is, because %v", object, err))
			return nil, time.Time{}
		}
	case *cluster.Node:
		undo = &move.Write{Action: move.Unsteer, Node: object.Name}
		undo.Undo, err = object.Marks.Undo(cluster.MarkSteered)
	}
	if errors.Is(err, cluster.ErrNewerUndo) || err == nil && undo.Undo.By != t.config.Installation {
		due = undo.Undo.Deadline
	}
	return undo, due
}

func opposite(write *move.Write) *move.Write {
	undo := *write
	undo.Action = map[move.Action]move.Action{move.Release: move.PutBack, move.Steer: move.Unsteer, move.SetPin: move.Unpin}[write.Action]
	return &undo
}

// Abandon cancels the moves whose pod has not been evicted, and returns the writes that
// undo all that this process changed. It is for a leader that stops, once no call is under way.
func (t *Tracker) Abandon(now time.Time) []*move.Write {
	var undos []*move.Write
	for _, key := range t.writtenObjects() {
		w := t.writes[key]
		if w.phase == writeFound || w.asGoodAsUndone() {
			continue
		}
		if m := t.find(w.last.Move); w.last.Pod != nil && m != nil && !m.beforeEviction() && m.unclearAnswer == nil {
			continue // the pod was evicted, although the model may not show it yet
		}
		if w.last.Node != "" && t.steersStoppingPod(key.Name) {
			continue // lifting the taint now would send the replacement back, so the next leader does it
		}
		if undo, _ := t.undoOf(key, w, &Progress{}); undo != nil {
			undos = append(undos, undo)
		}
	}
	for _, m := range slices.Clone(t.inFlight) {
		if m.beforeEviction() {
			t.cancel(m, now)
		}
	}
	clear(t.writes)
	return undos
}
