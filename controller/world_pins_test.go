package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/watchers"
)

// gateDelay is how long a replica takes to lift a gate.
const gateDelay = 15 * time.Millisecond

// worldPin is a pin in force. What internal/pin does with one is tested there, and in e2e.
type worldPin struct {
	move.Pin
	// gated names the pod that has claimed it, or is "".
	gated string
}

func (p *worldPin) placeholder() PodBuilder {
	return Pod("room-" + string(p.ID)).In("reseat").Bare().On("").Edit(func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Requests, pod.Status.NominatedNodeName = p.Room.Requests, p.Node
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "reseat.dev/placeholder"}}
	})
}

type simulatedPinner struct{ *connection }

func (c simulatedPinner) Probe(context.Context) error {
	err := errors.New("the API server does not reach the webhook")
	c.call("probe", func() {
		if !c.world.quirks.webhookUnreached {
			err = nil
		}
	})
	return err
}

func (c simulatedPinner) Write(_ context.Context, write *move.Write) *move.Hold {
	w, refusal := c.world, move.Holdf(move.CannotPin, move.OnCalm, "the webhook is not reached")
	c.call("write "+write.Subject().String(), func() {
		switch {
		case write.Action == move.Unpin:
			if pod, exists := w.pods[write.Pin.Name]; exists && write.HandOver != nil {
				pod.API.Status.NominatedNodeName = write.Pin.Node
				w.setPod(pod)
				w.handovers = append(w.handovers, w.now())
			}
			w.endPins(func(pin *worldPin) bool { return pin.ID == write.Pin.ID })
		case w.quirks.webhookUnreached && !write.Pin.RoomOnly:
			return
		case !slices.ContainsFunc(w.pins, func(pin *worldPin) bool { return pin.ID == write.Pin.ID }):
			set := &worldPin{Pin: *write.Pin}
			if w.pins = append(w.pins, set); set.Room != nil {
				w.put(set.placeholder())
			}
			w.after(time.Until(set.Deadline), func() { w.endPins(func(pin *worldPin) bool { return pin == set }) })
		}
		refusal = nil
		w.record("%s writes %s on %s", c.name, write.Action, write.Subject())
	})
	return refusal
}

func (c simulatedPinner) Prune(_ context.Context, keep []types.UID) error {
	var found []*worldPin
	c.world.change(func() { found = slices.Clone(c.world.pins) })
	c.call("prune", func() {
		c.world.endPins(func(pin *worldPin) bool {
			return slices.Contains(found, pin) && pin.gated == "" && !slices.Contains(keep, pin.ID)
		})
	})
	return nil
}

func (w *world) endPins(ends func(*worldPin) bool) {
	w.pins = slices.DeleteFunc(w.pins, func(pin *worldPin) bool {
		if ends(pin) && pin.Room != nil {
			w.send(cluster.KindPod, watchers.Delete(pin.placeholder().Shrunk().Key()))
			w.after(bindDelay, w.schedule)
		}
		return ends(pin)
	})
}

func (w *world) anyReplicaRuns() bool {
	return slices.ContainsFunc(w.connections, func(c *connection) bool { return c.link != linkCut })
}

// gate is the webhook.
func (w *world) gate(pod PodBuilder) PodBuilder {
	i := slices.IndexFunc(w.pins, func(pin *worldPin) bool {
		return pin.gated == "" && pin.Owner == pod.API.OwnerReferences[0].UID && (pin.Name == "" || pin.Name == pod.API.Name)
	})
	if i >= 0 && w.anyReplicaRuns() && !w.quirks.webhookUnreached {
		w.pins[i].gated, pod.API.Spec.SchedulingGates = pod.API.Name, []corev1.PodSchedulingGate{{Name: cluster.PinGate}}
		w.after(gateDelay, w.liftGates)
	}
	return pod
}

// liftGates is the gatekeeper of whichever replica runs.
func (w *world) liftGates() {
	for _, name := range slices.Sorted(maps.Keys(w.pods)) {
		pod := w.pods[name]
		if !cluster.HasGate(pod.API, cluster.PinGate) || !w.anyReplicaRuns() {
			continue
		}
		if i := slices.IndexFunc(w.pins, func(pin *worldPin) bool { return pin.gated == name }); i >= 0 {
			pod.API.Status.NominatedNodeName = w.pins[i].Node
			w.setPod(pod)
			w.endPins(func(pin *worldPin) bool { return pin.gated == name })
		}
		pod.API.Spec.SchedulingGates = nil
		w.setPod(pod)
		w.after(bindDelay, w.schedule)
	}
}
