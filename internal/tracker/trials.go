package tracker

import (
	"cmp"
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/ratelimit"
)

// A node is on trial from when it opens until it has started trialPods pods. Meanwhile it may have one move
// in flight towards it, and twice as many for each pod that it has started. A crash stalls it, and begins a new trial.
const (
	trialPods = 3
	// stallTime is how long a node gets no pod after a replacement crashed on it, or was taken back from it.
	stallTime = ratelimit.RelapseTime
	// justOpened is how long before reseat starts a node may have turned Ready, and still be put on trial.
	justOpened = 5 * time.Minute
)

func (t *Tracker) observeTrial(change move.Change, now time.Time) {
	switch name := change.Node(); {
	case change.Is(move.NodeRemoved):
		delete(t.trials, name)
		delete(t.misses, name)
	case change.Is(move.NodeOpened):
		t.trials[name] = move.NodeTrial{Since: now}
	case change.Is(move.PodReadiness):
		t.endTrialIfPassed(name, now)
	}
}

// adoptOpenedNodes puts the nodes on trial that turned Ready shortly before reseat could see them.
// In a cluster that is as new as they are, no node is better known than another.
func (t *Tracker) adoptOpenedNodes(now time.Time) {
	firstPod := now
	for object := range t.cluster.All(cluster.KindPod) {
		if pod, _ := object.(*cluster.Pod); !pod.BelongsToNode() {
			firstPod = move.Earliest(firstPod, pod.Created)
		}
	}
	for _, node := range t.cluster.Nodes() {
		if node.Ready && now.Sub(node.Since) < justOpened && node.Since.After(firstPod) && node.Since.After(t.trials[node.Name].Since) {
			t.trials[node.Name] = move.NodeTrial{Since: move.Earliest(node.Since, now)}
		}
	}
	for name := range t.trials {
		t.endTrialIfPassed(name, now)
	}
}

func (t *Tracker) endTrialIfPassed(name string, now time.Time) {
	if trial, onTrial := t.trials[name]; onTrial {
		if node := t.cluster.Node(name); node == nil || t.started(node, trial, now) >= trialPods {
			delete(t.trials, name)
		}
	}
}

func (t *Tracker) stall(failed *cluster.Pod, now time.Time) {
	t.trials[failed.Node] = move.NodeTrial{Since: now, FailedPod: failed.String()}
}

// started counts the pods that the node has started during its trial, whoever sent them. DaemonSets' pods
// prove little. After a crash, a pod must have come after the stall and have lasted a probation.
func (t *Tracker) started(node *cluster.NodeState, trial move.NodeTrial, now time.Time) (count int) {
	since := trial.Since.Truncate(time.Second) // the API server keeps whole seconds
	for _, pod := range node.Pods {
		switch {
		case pod.Assumed || pod.BelongsToNode() || !cluster.Available(t.cluster, pod, now):
		case trial.FailedPod != "":
			if !pod.Created.Before(since.Add(stallTime)) && !now.Before(pod.ReadyChanged().Add(t.config.Probation)) {
				count++
			}
		case !pod.Created.Before(since) || !pod.ReadyChanged().Before(since):
			count++
		}
	}
	return count
}

// Canaries returns how many moves are bound for a node that is on trial, and how many may be.
func (t *Tracker) Canaries(node *cluster.NodeState, now time.Time) (inFlight, allowed int, onTrial bool) {
	if len(t.trials) == 0 { // this is asked of thousands of winners, and fetching each one's name is most of the cost
		return 0, 0, false
	}
	trial, onTrial := t.trials[node.Name]
	if !onTrial {
		return 0, 0, false
	}
	started := t.started(node, trial, now)
	moves := t.inFlight
	if trial.FailedPod != "" {
		moves = slices.Concat(moves, t.probation)
	}
	for _, m := range moves {
		// A replacement that is overdue and has no node is not held up by this one.
		if bound := !t.awaitsBinding(m); bound && m.Replaced && t.current(m.replacement).Node == node.Name || !bound && m.To == node.Name && m.Lateness == move.OnTime {
			inFlight++
		}
	}
	return inFlight, 1 << min(started, trialPods), started < trialPods
}

// Stall is a node that gets no pod, because of a replacement that failed there.
type Stall struct {
	// Pod is that replacement as namespace/name, and Trouble completes a sentence about it.
	Node, Pod, Trouble string
	// Until is zero if the stall lasts as long as the pod's trouble does.
	Until time.Time
}

// Stalls returns the stalled nodes. A node may be in it more than once.
func (t *Tracker) Stalls(now time.Time) (stalls []Stall) {
	for m := range t.inFlightOrFailed {
		if pod := t.current(m.replacement); m.Lateness == move.Overdue && pod != nil && !pod.Assumed && t.stillFailing(m, pod) {
			stalls = append(stalls, Stall{Node: pod.Node, Pod: pod.String(), Trouble: m.trouble()})
		}
	}
	lasting := len(stalls)
	for node, trial := range t.trials {
		if until := trial.Since.Add(stallTime); trial.FailedPod != "" && now.Before(until) {
			stalls = append(stalls, Stall{node, trial.FailedPod, "failed", until})
		}
	}
	slices.SortFunc(stalls[lasting:], func(a, b Stall) int { return cmp.Compare(a.Node, b.Node) })
	return stalls
}

// stillFailing reports whether an overdue move's replacement speaks against its node. One that a later move has made is that move's concern.
func (t *Tracker) stillFailing(m *trackedMove, pod *cluster.Pod) bool {
	return m.Phase != move.PhaseFailed || !pod.Ready && !t.IsReplacement(pod) || m.Outlook == move.Crashed && m.endedWith(pod)
}
