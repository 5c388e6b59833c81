package evictor

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"reseat.dev/reseat/internal/move"
)

// Write makes a temporary write, or undoes one. It returns nil, or what refused
// it. Undoing is safe to repeat, and succeeds if the object is gone.
func (e *Evictor) Write(ctx context.Context, w *move.Write) *move.Hold {
	if err := e.write(ctx, w); err != nil {
		return refusalOf(w, err)
	}
	return nil
}

func (e *Evictor) write(ctx context.Context, w *move.Write) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch w.Action {
	case move.Release:
		err = e.release(ctx, w)
	case move.PutBack:
		err = e.putBack(ctx, w)
	case move.Steer, move.Unsteer:
		err = e.steer(ctx, w)
	}
	if w.Action.Undoes() && wentAway(err) {
		return nil
	}
	return err
}

func refusalOf(w *move.Write, err error) *move.Hold {
	reason, right, verb := move.CannotSurge, "patch on pods", "patched"
	if w.Pod == nil {
		reason, right, verb = move.CannotSteer, "get and patch on nodes", "tainted or untainted"
	}
	hold := &move.Hold{Reason: reason, Detail: fmt.Sprintf("%s could not be %s: %v", w.Subject(), verb, err)}
	if apierrors.IsForbidden(err) && !strings.Contains(err.Error(), "admission webhook") {
		hold.Fix = "grant reseat " + right
	}
	return hold
}
