package tracker

import (
	"slices"
	"time"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// minSizeMemory is the least time for which an unreadable owner is expected to replace a pod that someone else deleted.
const minSizeMemory = 5 * time.Minute

// Replicas counts the pods of a pod's workload for its floor, and says when the count will next change
// by itself. Serving counts only those that are available. An owner that reseat can't read is taken to
// want as many as it had before the moves from which it has not recovered, and before a recent deletion.
func (t *Tracker) Replicas(pod *cluster.Pod, now time.Time) (replicas cluster.Replicas, changesAt time.Time) {
	workload := pod.Workload()
	replicas = t.cluster.Replicas(workload)
	siblings := t.cluster.Workload(workload)
	if cluster.MinReady(t.cluster, pod) > 0 || t.cluster.AnyIn(siblings, (*cluster.Pod).BackFromCrash) ||
		slices.ContainsFunc(t.failed, func(m *trackedMove) bool { return m.Pod.Workload() == workload }) {
		for _, sibling := range siblings.Pods {
			if at := t.availableAt(sibling); t.cluster.Serving(sibling) && now.Before(at) {
				replicas.Serving, changesAt = replicas.Serving-1, move.Earliest(changesAt, at)
			}
		}
	}
	if replicas.Known {
		return replicas, changesAt
	}
	for m := range t.inFlightOrFailed {
		if m.Replaced && m.Pod.Workload() == workload {
			replicas.Desired = max(replicas.Desired, m.Desired)
		}
	}
	if size := t.sizes[pod.OwnerKey()]; now.Before(size.Until) && size.Pods > replicas.Desired {
		replicas.Desired, changesAt = size.Pods, move.Earliest(changesAt, size.Until)
	}
	return replicas, changesAt
}

// Available reports whether Replicas counts the pod as Serving.
func (t *Tracker) Available(pod *cluster.Pod, now time.Time) bool {
	return t.cluster.Serving(pod) && !now.Before(t.availableAt(pod))
}

func (t *Tracker) availableAt(pod *cluster.Pod) time.Time {
	for _, m := range t.failed {
		if m.replacement != nil && m.replacement.UID == pod.UID {
			return t.stableAt(m, pod)
		}
	}
	at := cluster.AvailableAt(t.cluster, pod)
	// A pod in a crash loop is Ready between its crashes, whoever put it where it is.
	if proven := pod.ReadyChanged().Add(t.config.Probation); pod.BackFromCrash() && proven.After(at) {
		return proven
	}
	return at
}

func (t *Tracker) sizeUnknown(m *trackedMove) bool {
	return !t.cluster.Replicas(m.Pod.Workload()).Known
}

// observeLoss remembers an unreadable owner's size when one of its pods is deleted.
// That may be a scale-down, which looks the same, so it is remembered only for a while.
func (t *Tracker) observeLoss(change move.Change, now time.Time) {
	if old, _ := change.Old.(*cluster.Pod); old != nil && old.Live() && (change.New == nil || change.Pod().Terminating) {
		t.expectReplacement(old, now)
	}
}

func (t *Tracker) expectReplacement(lost *cluster.Pod, now time.Time) {
	owner, workload := lost.OwnerKey(), t.cluster.Workload(lost.Workload())
	if workload == nil || lost.Bare() || lost.BelongsToNode() || owner.Kind == cluster.KindJob || t.cluster.Owner(owner) != nil {
		return
	}
	size := move.RecentSize{Owner: owner, Pods: 1, Until: now.Add(max(minSizeMemory, t.config.MoveTimeout))}
	for _, pod := range workload.Pods {
		if pod.Live() && pod.OwnerKey() == owner {
			size.Pods++
		}
	}
	last, known := t.sizes[owner]
	if now.Before(last.Until) {
		size.Pods = max(size.Pods, last.Pods)
	}
	// A standby takes no checkpoint, so expired entries are dropped here, each time that the map has doubled.
	if count := len(t.sizes); !known && count&(count-1) == 0 {
		t.forgetOldSizes(now)
	}
	t.sizes[owner] = size
}

func (t *Tracker) forgetOldSizes(now time.Time) {
	for owner, size := range t.sizes {
		if !now.Before(size.Until) {
			delete(t.sizes, owner)
		}
	}
}

// adoptLoss is observeLoss for a pod that was terminating before reseat could see it,
// unless a sibling is young enough to be its replacement.
func (t *Tracker) adoptLoss(pod *cluster.Pod, now time.Time) {
	if node := t.cluster.Node(pod.Node); node == nil || !node.Up() || t.cluster.Owner(pod.OwnerKey()) != nil {
		return
	}
	deleted := now.Add(-pod.Lifecycle.Grace - time.Second)
	if !slices.ContainsFunc(t.cluster.Workload(pod.Workload()).Pods, func(other *cluster.Pod) bool {
		return other.Live() && other.Created.After(deleted) && other.Created.After(pod.Created)
	}) {
		t.expectReplacement(pod, now)
	}
}

// Siblings returns the other live pods of a move's workload, or nil if its loss would show without them:
// reseat can read how many the owner wants, or the move costs no Ready pod, or it takes the only one.
func (t *Tracker) Siblings(m *move.Move) *move.Siblings {
	tracked := t.find(m)
	if tracked == nil || tracked.Replicas.Known || !t.costsReadyPod(tracked) || m.Pod.BelongsToNode() {
		return nil
	}
	siblings := &move.Siblings{Replacing: t.Replacing(m.Pod.Workload()) > 1}
	for _, pod := range t.cluster.Workload(m.Pod.Workload()).Pods {
		if pod.Live() && !pod.Assumed && pod.UID != m.Pod.UID {
			siblings.Pods = append(siblings.Pods, pod)
		}
	}
	if len(siblings.Pods) == 0 {
		return nil
	}
	return siblings
}
