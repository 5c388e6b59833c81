package controller

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// holds are the pods that each key's last run held.
type holds struct {
	byKey map[move.Key]*holding
	// reported are the reasons that each pod has been logged for.
	reported map[types.UID][]move.Reason
}

type holding struct {
	held []move.Held
	// origin is the trigger of the first run that held.
	origin move.Cause
}

func newHolds() holds {
	return holds{byKey: map[move.Key]*holding{}, reported: map[types.UID][]move.Reason{}}
}

func (h *holds) origin(key move.Key) move.Cause {
	if holding := h.byKey[key]; holding != nil {
		return holding.origin
	}
	return move.Cause{}
}

func (h *holds) forgetPod(pod *cluster.Pod) { delete(h.reported, pod.UID) }

// each yields every held pod, in no order.
func (h *holds) each(yield func(*move.Held) bool) {
	for _, holding := range h.byKey {
		for i := range holding.held {
			if !yield(&holding.held[i]) {
				return
			}
		}
	}
}

// all returns every held pod, best rank first.
func (h *holds) all() []move.Held {
	var all []move.Held
	for _, held := range slices.SortedFunc(h.each, move.CompareHeld) {
		all = append(all, *held)
	}
	return all
}

func (h *holds) byReason() map[move.Reason]int {
	counts := map[move.Reason]int{}
	for _, holding := range h.byKey {
		for i := range holding.held {
			counts[holding.held[i].Reason]++
		}
	}
	return counts
}

// hold replaces a key's holds, and reports the new ones.
func (c *Controller) hold(key move.Key, held []move.Held, cause move.Cause) {
	type place struct {
		pod    types.UID
		node   string
		reason move.Reason
	}
	// One pod stands for all on its node that an optional move could take.
	placeOf := func(h *move.Held) place {
		if h.Rank.Optional() {
			return place{node: h.Pod.Node, reason: h.Reason}
		}
		return place{pod: h.Pod.UID, reason: h.Reason}
	}
	before := map[place]*move.Held{}
	if last := c.holds.byKey[key]; last != nil {
		for i := range last.held {
			before[placeOf(&last.held[i])] = &last.held[i]
		}
	}
	for i := range held {
		if last := before[placeOf(&held[i])]; last != nil {
			held[i].Since = last.Since
		} else {
			c.reportHold(&held[i])
		}
	}
	if key.Rank.Optional() && len(held) != len(before) {
		c.adviseLater(time.Now())
	}
	if key.Strategy == move.Requested && len(held)+len(before) > 0 {
		c.changedState()
	}
	if len(held) == 0 {
		delete(c.holds.byKey, key)
	} else {
		c.holds.byKey[key] = &holding{held, cause}
	}
}

func (c *Controller) reportHold(held *move.Held) {
	reported := c.holds.reported[held.Pod.UID]
	if slices.Contains(reported, held.Reason) {
		return
	}
	c.holds.reported[held.Pod.UID] = append(reported, held.Reason)
	if held.Reason == move.BackingOff {
		c.changedState() // the run itself may have started this back-off, for a relapse
	}
	c.report.Held(held)

	log := c.report.log
	// A short wait is logged only at level 2 if the pod has been held before, or if it merely
	// stands for whichever pod an optional move will take next.
	if held.Reason.Passing() && (len(reported) > 0 || held.Rank.Optional() && held.On&(move.OnTurn|move.OnMoves) != 0) {
		log = log.V(2)
	}
	fields := []any{
		"pod", klog.KRef(held.Pod.Namespace, held.Pod.Name), "from", held.Pod.Node, "strategy", held.Strategy, "why", held.Why,
		"reason", held.Reason, "detail", held.Detail, "workload", workloadName(held.Pod),
	}
	if held.Fix != "" && !held.Reason.Passing() {
		fields = append(fields, "fix", held.Fix)
	}
	log.Info("Holding pod", fields...)
}

// dropHoldsNotIn forgets the holds of the workloads within a sweep's scope for which the
// strategy has no proposal any more.
func (c *Controller) dropHoldsNotIn(sweep move.Key, found []move.Key) {
	still := make(map[move.Key]bool, len(found))
	for _, key := range found {
		still[key] = true
	}
	for key := range c.holds.byKey {
		within := sweep.Scope.Namespace == "" || sweep.Scope.Namespace == key.Scope.Workload.Namespace
		if within && key.Strategy == sweep.Strategy && key.Profile == sweep.Profile && !still[key] {
			delete(c.holds.byKey, key)
			c.queue.Forget(key)
		}
	}
}

// forgetHolds is for when a full pass is about to decide everything afresh.
func (c *Controller) forgetHolds() {
	clear(c.holds.byKey)
	c.queue.ForgetAll()
}
