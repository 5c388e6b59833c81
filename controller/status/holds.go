package status

import (
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/move"
)

// maxHeldShown bounds the pods that are listed for one reason.
const maxHeldShown = 25

// Holds are the pods that are held for one reason.
type Holds struct {
	Reason   move.Reason `json:"reason"`
	WaitsFor string      `json:"waitsFor"`
	Passing  bool        `json:"passing,omitempty"`
	Count    int         `json:"count"`
	// Pods are the first of them: best rank, then by name.
	Pods []Held `json:"pods"`
}

// Held is one of those pods.
type Held struct {
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	Node      string    `json:"node,omitempty"`
	Strategy  string    `json:"strategy"`
	Why       string    `json:"why"`
	Detail    string    `json:"detail"`
	Fix       string    `json:"fix,omitempty"`
	Since     time.Time `json:"since,omitzero"`
	Until     time.Time `json:"until,omitzero"`
}

// GroupHolds sorts holds by reason, with those that won't pass by themselves
// first. It counts each pod once, under the hold of the best rank.
func GroupHolds(all iter.Seq[*move.Held]) []Holds {
	type tally struct {
		count int
		first []*move.Held
	}
	byPod := map[types.UID]*move.Held{}
	for held := range all {
		if other := byPod[held.Pod.UID]; other == nil || move.CompareHeld(held, other) < 0 {
			byPod[held.Pod.UID] = held
		}
	}
	tallies := map[move.Reason]*tally{}
	for _, held := range byPod {
		t := tallies[held.Reason]
		if t == nil {
			t = &tally{}
			tallies[held.Reason] = t
		}
		t.count++
		t.first = keepFirst(t.first, held, maxHeldShown, move.CompareHeld)
	}

	var lasting, passing []Holds
	for _, reason := range move.Reasons() {
		t := tallies[reason]
		if t == nil {
			continue
		}
		group := Holds{Reason: reason, WaitsFor: reason.WaitsFor(), Passing: reason.Passing(), Count: t.count}
		for _, h := range t.first {
			group.Pods = append(group.Pods, Held{
				Namespace: h.Pod.Namespace, Pod: h.Pod.Name, Node: h.Pod.Node, Strategy: h.Strategy, Why: h.Why,
				Detail: h.Detail, Fix: h.Fix, Since: h.Since, Until: h.Until,
			})
		}
		if group.Passing {
			passing = append(passing, group)
		} else {
			lasting = append(lasting, group)
		}
	}
	return slices.Concat(lasting, passing)
}
