package controller

import (
	"context"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/controller/status"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
	"reseat.dev/reseat/strategies"
)

// Snapshot copies what the status page shows. Nothing is kept ready for it, so it
// costs nothing while nobody looks.
func (c *Controller) Snapshot(ctx context.Context) (*status.Snapshot, error) {
	var snapshot *status.Snapshot
	err := c.read(ctx, func(now time.Time) { snapshot = c.snapshot(now) })
	return snapshot, err
}

func (c *Controller) snapshot(now time.Time) *status.Snapshot {
	if !c.Ready() {
		return &status.Snapshot{Banners: []status.Banner{{Kind: status.Connecting, Detail: "reseat is reading the cluster."}}}
	}
	limiter := c.tracker.Limiter()
	snapshot := &status.Snapshot{
		Banners: c.banners(now), Synced: true, Leading: c.leadership != nil, Pods: c.cluster.Count(cluster.KindPod), Namespaces: c.report.namespaces.optedIn,
		Gap: status.PercentOf(strategies.Gap(c.cluster)),
		Throttle: status.Throttle{
			Tokens: math.Floor(10*max(0, limiter.Tokens(now))) / 10, Burst: c.options.Burst, QPS: c.options.QPS,
			InFlight: limiter.InFlight(), MaxInFlight: ratelimit.MaxInFlight, Queued: c.queue.Throttled(),
		},
		Nodes: make([]status.Node, len(c.cluster.Nodes())), Timeline: c.timeline(), Holds: status.GroupHolds(c.holds.each),
	}
	for i, node := range c.cluster.Nodes() {
		snapshot.Nodes[i] = c.loadBar(node)
	}
	return snapshot
}

func (c *Controller) timeline() []status.Trigger {
	var moves []status.Move
	standings := c.tracker.Standings()
	for _, record := range slices.Concat(c.tracker.Recent(), c.tracker.Records()) {
		m := status.Move{Record: record}
		// An earlier move of the same pod, which was put back, has ended.
		if standing := standings[record.UID]; record.Outcome == "" || standing.Phase == move.PhaseProbation && !record.PutBack {
			m.Standing = standing
		}
		moves = append(moves, m)
	}
	for _, record := range c.report.dryRunMoves {
		moves = append(moves, status.Move{Record: record, Rehearsed: true})
	}
	// A pod that several strategies want counts under the latest of their triggers.
	origins := map[types.UID]*move.Cause{}
	for _, holding := range c.holds.byKey {
		for i := range holding.held {
			if uid := holding.held[i].Pod.UID; origins[uid] == nil || holding.origin.At.After(origins[uid].At) {
				origins[uid] = &holding.origin
			}
		}
	}
	held := map[move.Cause]int{}
	for _, origin := range origins {
		held[*origin]++
	}
	return status.Timeline(moves, held)
}

func (c *Controller) loadBar(node *cluster.NodeState) status.Node {
	bar := status.Node{
		Name: node.Name, Zone: node.Zone(), Load: status.PercentOf(strategies.Load(node)), Pods: int(node.Staying.Requests.Get(corev1.ResourcePods)),
		Steered: slices.ContainsFunc(node.Taints, cluster.IsSteerTaint),
	}
	switch {
	case !node.Up():
		bar.State = status.Down
	case node.Cordoned:
		bar.State = status.Cordoned
	case node.Draining():
		bar.State = status.Draining
	case node.Booting():
		bar.State = status.Booting
	case len(node.Problems) > 0:
		bar.State = status.Sick
	case slices.ContainsFunc(node.Taints, func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !cluster.Lingers(&t)
	}):
		bar.State = status.Tainted
	case c.settling.Has(node.Name):
		bar.State = status.Settling
	}
	return bar
}
