package tracker

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// verdict is how a move would end if it ended now.
type verdict struct {
	outcome move.Outcome
	detail  string
	// final says that waiting can't change the outcome.
	final bool
	// replacement and landed are "" if there is none, or it is not bound.
	replacement, landed string
	// availableAt is set while the replacement is Ready, and waits for its owner's minReadySeconds.
	availableAt time.Time
}

func (v verdict) result(m *trackedMove, now time.Time) *move.Result {
	return &move.Result{
		Move: m.Move, Outcome: v.outcome, Detail: v.detail, Replacement: v.replacement, Landed: v.landed, Evicted: m.Evicted, Ended: now,
	}
}

// judge looks at the replacement of a move whose pod has left, or is about to. It
// notes in the move where the replacement has landed, and when it is first Ready.
func (t *Tracker) judge(m *trackedMove, now time.Time) verdict {
	switch {
	case !m.Replaced:
		return verdict{outcome: move.Helped, final: true}
	case t.stays(m.replacement):
	case t.needsNoReplacement(m):
		return verdict{outcome: move.Cancelled, final: true, detail: m.Pod.Workload().String() + " needs no replacement any more"}
	default:
		return neverCreated(m)
	}
	pod := t.current(m.replacement)
	is := func(outcome move.Outcome, final bool, detail string) verdict {
		return verdict{outcome: outcome, detail: detail, final: final, replacement: pod.Name, landed: pod.Node}
	}
	if pod.PinGated {
		return is(move.Pending, false, "the replacement still has the scheduling gate "+cluster.PinGate)
	}
	if pod.Node == "" {
		return is(move.Pending, false, cmp.Or(pod.Unschedulable(), "the scheduler has not placed the replacement"))
	}
	m.Misplaced = m.Misplaced || m.Rank != move.CleanUp && t.landedBadly(m, pod.Node)
	if m.ReadyRestarts == nil && pod.Ready {
		m.ReadyRestarts = new(pod.AllRestarts())
	}
	switch crash, availableAt := t.crash(m, pod), cluster.AvailableAt(t.cluster, pod); {
	case crash != "":
		return is(move.Crashed, true, crash)
	case pod.Ready && now.Before(availableAt):
		v := is(move.NeverReady, false, fmt.Sprintf("the replacement is Ready on %s, but not yet for its owner's minReadySeconds", pod.Node))
		v.availableAt = availableAt
		return v
	case (pod.Ready || pod.Phase == corev1.PodSucceeded) && m.Misplaced:
		return misplaced(m, is(move.Helped, true, ""))
	case pod.Ready || pod.Phase == corev1.PodSucceeded:
		return is(move.Helped, true, "")
	case pod.Phase == corev1.PodFailed:
		return is(move.NeverReady, true, "the replacement failed: "+cmp.Or(pod.StatusReason(), "no reason given"))
	case m.relapse != "":
		return is(move.NeverReady, true, "the replacement went the same way: "+m.relapse)
	}
	return is(move.NeverReady, false, fmt.Sprintf("the replacement is %s on %s", cmp.Or(pod.StuckOn(), string(pod.Phase)+" and not Ready"), pod.Node))
}

// misplaced turns a verdict into that of a replacement which landed where it doesn't help.
func misplaced(m *trackedMove, v verdict) verdict {
	v.outcome, v.final = move.DidNotHelp, true
	v.detail = fmt.Sprintf("the replacement landed on %s, where %s was predicted", v.landed, cmp.Or(m.To, "a new node"))
	return v
}

// crash says how the replacement of a healthy pod has failed since it was first Ready, or returns "".
// A pod that loses Ready with its whole node, or that has done its work, has not crashed.
func (t *Tracker) crash(m *trackedMove, pod *cluster.Pod) string {
	node := t.cluster.Node(pod.Node)
	if m.ReadyRestarts == nil || !m.Healthy || !t.costsReadyPod(m) || node == nil || !node.Up() || pod.Phase == corev1.PodSucceeded {
		return ""
	}
	switch restarted := pod.AllRestarts() > *m.ReadyRestarts; {
	case restarted && pod.Detail != nil && pod.Detail.LastCrash.Reason != "":
		last := pod.Detail.LastCrash
		return fmt.Sprintf("the replacement was Ready on %s, and then restarted: %s, exit code %d", pod.Node, last.Reason, last.ExitCode)
	case restarted:
		return fmt.Sprintf("the replacement was Ready on %s, and then restarted", pod.Node)
	case !pod.Ready:
		return fmt.Sprintf("the replacement was Ready on %s, and then lost Ready", pod.Node)
	}
	return ""
}

func neverCreated(m *trackedMove) verdict {
	return verdict{outcome: move.NeverCreated, detail: m.Pod.Workload().String() + " has made no replacement: its events may name a quota or a webhook"}
}

// landedBadly reports whether a landing leaves the strategy's measure no lower.
func (t *Tracker) landedBadly(m *trackedMove, landed string) bool {
	from, to := t.cluster.Node(m.Pod.Node), t.cluster.Node(landed)
	if landed == m.To {
		return false
	}
	return landed == m.Pod.Node || m.Futile.HasNamed(landed) ||
		m.Leaves != "" && from != nil && to != nil && from.Labels[m.Leaves] == to.Labels[m.Leaves]
}

// needsNoReplacement reports whether the workload was deleted, or has all the pods that it wants.
func (t *Tracker) needsNoReplacement(m *trackedMove) bool {
	workload := m.Pod.Workload()
	if namespace := t.cluster.Namespace(workload.Namespace); namespace.Name == "" || namespace.Terminating {
		return true
	}
	if owner := t.cluster.Owner(workload); owner != nil && owner.Deleting {
		return true
	}
	replicas := t.cluster.Replicas(workload)
	// The model finds a workload's ReplicaSets through its live pods. With none left, ask the moved pod's own.
	if owner := t.cluster.Owner(m.Pod.OwnerKey()); !replicas.Known && owner != nil {
		return owner.Deleting || replicas.Live >= owner.Replicas
	}
	return m.Replicas.Known && replicas.Live >= replicas.Desired
}
