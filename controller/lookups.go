package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/controller/status"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// The page shows these in place of an answer.
var (
	errNotSynced  = errors.New("reseat is still reading the cluster")
	errNotLeading = errors.New("there is no such pod now, and only the leader knows whether a move took it")
)

// lookUp is read, for a question that has no answer until the cluster has been read.
func (c *Controller) lookUp(ctx context.Context, look func(now time.Time)) error {
	if !c.Ready() {
		return errNotSynced
	}
	return c.read(ctx, look)
}

// Search finds pods for the page's search box, among those that exist or were lately moved.
func (c *Controller) Search(ctx context.Context, text string) (found *status.Matches, err error) {
	err = c.lookUp(ctx, func(time.Time) { found = status.Search(text, c.knownPods) })
	return found, err
}

func (c *Controller) knownPods(yield func(status.Match) bool) {
	for object := range c.cluster.All(cluster.KindPod) {
		pod, _ := object.(*cluster.Pod)
		if !pod.Assumed && !yield(status.Match{Namespace: pod.Namespace, Name: pod.Name, Node: pod.Node, Workload: pod.Workload()}) {
			return
		}
	}
	seen := map[status.Match]bool{}
	for _, r := range slices.Concat(c.tracker.Recent(), c.tracker.Records()) {
		gone := status.Match{Namespace: r.Namespace, Name: r.Pod, Workload: r.Workload, Gone: true}
		if !seen[gone] && c.cluster.Pod(r.Namespace, r.Pod) == nil && !yield(gone) {
			return
		}
		seen[gone] = true
	}
}

// Node describes one node and its pods, or returns nil if there is no such node.
func (c *Controller) Node(ctx context.Context, name string) (*status.NodeDetail, error) {
	var detail *status.NodeDetail
	err := c.lookUp(ctx, func(time.Time) {
		if node := c.cluster.Node(name); node != nil {
			detail = c.nodeDetail(node)
		}
	})
	return detail, err
}

func (c *Controller) nodeDetail(node *cluster.NodeState) *status.NodeDetail {
	detail := &status.NodeDetail{
		Node: c.loadBar(node), Awaits: c.settling.Awaits(c.cluster, node), Problems: node.Problems,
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
	var found, leads bool
	err := c.lookUp(ctx, func(now time.Time) {
		leads = c.leadership != nil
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
	switch {
	case found:
		return &explanation, nil
	case err == nil && !leads:
		return nil, errNotLeading
	}
	return nil, err
}
