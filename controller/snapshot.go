package controller

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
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
		Banners: c.banners(now), Synced: true, Pods: c.cluster.Count(cluster.KindPod), Namespaces: c.report.namespaces.optedIn,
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

func (c *Controller) banners(now time.Time) []status.Banner {
	var banners []status.Banner
	add := func(banner status.Banner) { banners = append(banners, banner) }
	if c.cache != cacheCurrent {
		add(status.Banner{Kind: status.WatchesBroken, Detail: "What you see may be out of date. Nothing is evicted until the API server is back."})
	}
	if c.pause.phase == pauseLost && c.cache == cacheCurrent {
		add(status.Banner{Kind: status.StateUnreadable, Detail: "Nothing is evicted, because reseat can't read whether it is paused. " + c.pause.fault.Error()})
	}
	if hold := c.tracker.Limiter().Breaker.Hold(); hold != nil {
		add(status.Banner{Kind: status.Tripped, Detail: "Ready pods stay, because " + hold.Detail + ". Mend what stops them, or resume.", Command: "reseat resume"})
	}
	if obstacle := c.tracker.PinObstacle(now); obstacle != nil && c.pins() && c.leadership != nil {
		add(status.Banner{Kind: status.PinsFailing, Detail: "Landings are only predicted, because " + obstacle.Detail + ".", Until: obstacle.Until})
	}
	if c.report.policyProblems != "" {
		add(status.Banner{Kind: status.PolicyRejected, Detail: "The last good policy stays in force.\n" + c.report.policyProblems})
	}
	if pause := c.pause.last; pause != nil && pause.Paused {
		detail := fmt.Sprintf("Nothing is evicted. Paused by %s", cmp.Or(pause.By, "someone"))
		if pause.Reason != "" {
			detail += ": " + pause.Reason
		}
		add(status.Banner{Kind: status.Paused, Detail: detail, Command: "reseat resume", Since: pause.PausedAt})
	}
	if len(c.report.advice.sentences) > 0 && c.leadership != nil {
		add(status.Banner{Kind: status.OutOfBalance, Detail: strings.Join(c.report.advice.sentences, "\n"), Command: "reseat plan"})
	}
	if c.leadership == nil {
		add(status.Banner{Kind: status.Standby, Detail: "This replica is not the leader. Moves and holds are on the leader's page."})
	}
	if c.report.namespaces.optedIn == 0 {
		add(status.Banner{Kind: status.NoNamespace, Detail: "Nothing will move until one does.", Command: OptInCommand})
	}
	if c.planner.DryRun() {
		add(status.Banner{Kind: status.DryRun, Detail: "These are the moves that reseat would make. It writes nothing."})
	}
	policy := c.planner.Policy()
	if opens := policy.Windows.NextOpen(now); opens.After(now) {
		held := "Optional moves wait"
		if policy.WindowsHoldRequiredMoves {
			held = "Every move waits"
		}
		add(status.Banner{Kind: status.OutsideWindow, Detail: fmt.Sprintf("%s for %s.", held, policy.Windows), Until: opens.Round(time.Second)})
	}
	return banners
}

func (c *Controller) timeline() []status.Trigger {
	var moves []status.Move
	for _, record := range slices.Concat(c.tracker.Recent(), c.tracker.Records()) {
		moves = append(moves, status.Move{Record: record})
	}
	for _, record := range c.report.dryRunMoves {
		moves = append(moves, status.Move{Record: record, Rehearsed: true})
	}
	held := map[move.Cause]int{}
	for _, holding := range c.holds.byKey {
		held[holding.origin] += len(holding.held)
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
	case c.settling.Has(node.Name):
		bar.State = status.Settling
	}
	return bar
}

// Node describes one node and its pods, or returns nil if there is no such node.
func (c *Controller) Node(ctx context.Context, name string) (*status.NodeDetail, error) {
	var detail *status.NodeDetail
	err := c.read(ctx, func(time.Time) {
		if node := c.cluster.Node(name); node != nil {
			detail = c.nodeDetail(node)
		}
	})
	return detail, err
}

func (c *Controller) nodeDetail(node *cluster.NodeState) *status.NodeDetail {
	detail := &status.NodeDetail{
		Node: c.loadBar(node), Awaits: c.settling.Awaits(c.cluster, node),
		MilliCPU: status.Share{Requested: node.Staying.NonZero.MilliCPU, Allocatable: node.Allocatable.MilliCPU},
		Memory:   status.Share{Requested: node.Staying.NonZero.Memory, Allocatable: node.Allocatable.Memory},
	}
	for i := range node.Taints {
		detail.Taints = append(detail.Taints, node.Taints[i].ToString())
	}
	reasons := map[types.UID]move.Reason{}
	for held := range c.holds.each {
		if held.Pod.Node == node.Name {
			reasons[held.Pod.UID] = held.Reason
		}
	}
	for _, pod := range node.Pods {
		detail.Pods = append(detail.Pods, status.Pod{
			Namespace: pod.Namespace, Name: pod.Name, State: podState(pod), Held: reasons[pod.UID],
			MilliCPU: pod.NonZero.MilliCPU, Memory: pod.NonZero.Memory,
		})
	}
	slices.SortFunc(detail.Pods, func(a, b status.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return detail
}

func podState(pod *cluster.Pod) string {
	switch {
	case pod.Terminating:
		return "Terminating"
	case pod.Finished():
		return string(pod.Phase)
	case !pod.Ready:
		return "Not Ready"
	}
	return ""
}

// ExplainPod says why a pod moves, moved or stays, or returns nil if neither the
// model nor a recent move knows it.
func (c *Controller) ExplainPod(ctx context.Context, namespace, name string) (*move.Explanation, error) {
	var explanation move.Explanation
	var found bool
	err := c.read(ctx, func(now time.Time) {
		if !c.Ready() {
			return
		}
		session := c.planner.Begin(now)
		explanation, found = session.ExplainPod(namespace, name)
		session.End()
		records := slices.Concat(c.tracker.Recent(), c.tracker.Records())
		if found {
			explanation.History = move.HistoryOf(namespace, name, records)
		} else {
			explanation, found = move.ExplainGone(namespace, name, records)
		}
	})
	if !found {
		return nil, err
	}
	return &explanation, nil
}
