package tracker

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

const (
	// pinLag lets a pin reach the other replicas' webhooks, and a placeholder the scheduler.
	pinLag = 100 * time.Millisecond
	// pinMissLimit is how many pinned replacements in a row may land elsewhere before reseat stops pinning, for pinRest.
	pinMissLimit = 3
	pinRest      = ratelimit.RelapseTime
)

// SetWebhookFault says why the API server does not reach the webhook, or with "" that it does.
func (t *Tracker) SetWebhookFault(fault string) { t.webhookFault = fault }

// PinObstacle returns why a pin can't be counted on now, or nil.
func (t *Tracker) PinObstacle(now time.Time) *move.Hold {
	if t.webhookFault != "" {
		return move.Holdf(move.CannotPin, move.OnCalm, "%s", t.webhookFault).Fixf("mend the webhook's configuration, Service or certificate")
	}
	if until := t.pinMisses.Last.Add(pinRest); t.pinMisses.Count >= pinMissLimit && now.Before(until) {
		return move.Holdf(move.CannotPin, move.OnCalm, "the last %d pinned replacements landed on other nodes", t.pinMisses.Count).
			Till(until).Fixf("see that the scheduler honours nominatedNodeName, and run: reseat resume")
	}
	return nil
}

func (t *Tracker) countPinnedLanding(m *trackedMove, result *move.Result) {
	switch {
	case !m.Pinned || result.Landed == "":
	case result.Landed == m.To:
		t.pinMisses = move.PinMisses{}
	default:
		t.pinMisses = move.PinMisses{Count: t.pinMisses.Count + 1, Last: result.Ended}
	}
}

func (t *Tracker) pinOf(m *trackedMove) *move.Pin {
	pin := &move.Pin{ID: m.Pod.UID, Namespace: m.Pod.Namespace, Owner: m.Pod.Owner.UID, Node: m.To, Deadline: m.Decided.Add(t.bindingTimeout(m)).UTC()}
	if m.Pod.Owner.Kind == cluster.KindStatefulSet {
		pin.Name = m.Pod.Name
	}
	if m.Reservation != move.NoReservation {
		pin.Room = &move.Room{
			Requests: cluster.ListOf(&m.Next.Fresh.Requests), PriorityClass: cluster.PriorityClassOf(t.cluster, m.Next.Priority),
			Required: m.Reservation == move.ReservationRequired,
		}
	}
	return pin
}

// Pins returns the IDs of the pins that the moves in flight and the rooms need.
func (t *Tracker) Pins() (ids []types.UID) {
	for _, m := range t.inFlight {
		if m.Pin != nil {
			ids = append(ids, m.Pin.ID)
		}
	}
	for _, r := range t.rooms {
		ids = append(ids, r.Pin.ID)
	}
	return ids
}

// pinInForce asks for the move's pin, if it has one, and reports whether the webhooks will have seen it.
func (t *Tracker) pinInForce(m *trackedMove, now time.Time, progress *Progress) bool {
	if m.Pin == nil {
		return true
	}
	w := t.writeOn(m.Pin.Key())
	if !w.applied() && !w.unanswered() {
		t.send(&move.Write{Action: move.SetPin, Pin: m.Pin, Move: m.Move}, progress)
	}
	return w.phase == writeApplied && !progress.waitsUntil(w.answeredAt.Add(pinLag), now)
}

// reviewPin ends a pin once the replacement is past its gate. Until then it sets a restored move's pin again.
func (t *Tracker) reviewPin(m *trackedMove, now time.Time, progress *Progress) {
	if m.Pin == nil || m.Phase == move.PhasePreparing {
		return
	}
	pod := t.current(m.replacement)
	if !t.config.Pin || t.consent.DryRun() {
		m.Pin = nil
		return
	}
	if pod != nil && !pod.PinGated || !progress.waitsUntil(m.Pin.Deadline, now) {
		// An earlier leader may have set it.
		if w := t.writeOn(m.Pin.Key()); w.phase == writeFound {
			w.phase, w.last = writeApplied, &move.Write{Action: move.SetPin, Pin: m.Pin, Move: m.Move}
		}
		m.Pin, progress.Changed = nil, true
		return
	}
	t.pinInForce(m, now, progress)
}

// pinRefused withdraws a move that has yet to evict. One that has goes on without its pin.
func (t *Tracker) pinRefused(write *move.Write, refusal *move.Hold, now time.Time) (withdrawn []*move.Move) {
	t.writeOn(write.Subject()).phase = writeApplied // a part of it may have been made
	switch m := t.find(write.Move); {
	case m == nil:
	case m.Phase == move.PhasePreparing:
		t.NotEvicted(m.Move, refusal, 0, now)
		return []*move.Move{m.Move}
	default:
		m.Pin = nil
	}
	return nil
}
