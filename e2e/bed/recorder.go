package bed

import (
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"reseat.dev/reseat/e2e/kubelet"
)

// A Move is an eviction and what became of it, as the cluster's pods show it. Nothing in it comes from reseat.
type Move struct {
	At       time.Time
	Workload string
	Pod      string
	// Age is how old the pod was. Creation times are stored in whole seconds, so it may be up to one too high.
	Age time.Duration
	// To is empty until the replacement is bound.
	From, To string
	// Ready and MovedAgain say whether the replacement turned Ready, and whether it was evicted in turn.
	Ready, MovedAgain bool

	replacement types.UID
}

// Wasted reports whether the replacement landed where the pod was, has not landed, or was moved again.
func (m Move) Wasted() bool { return m.To == "" || m.To == m.From || m.MovedAgain }

func (m Move) String() string {
	return fmt.Sprintf("%s from %q to %q (Ready %t, moved again %t)", m.Pod, m.From, m.To, m.Ready, m.MovedAgain)
}

// Moves returns the evictions so far from the named workloads, or from all, oldest first.
func (c *Cluster) Moves(workloads ...string) []Move {
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.recorder.moves), func(m Move) bool {
		return len(workloads) > 0 && !slices.Contains(workloads, m.Workload)
	})
}

// Wasted counts the wasted moves.
func (c *Cluster) Wasted() int {
	return len(slices.DeleteFunc(c.Moves(), func(m Move) bool { return !m.Wasted() }))
}

// LowestReady returns the fewest Ready pods that a workload has had since it first lost one.
func (c *Cluster) LowestReady(workload string) int {
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	if lowest, ok := c.recorder.lowest[workload]; ok {
		return lowest
	}
	return c.recorder.ready[workload]
}

// ResetLowestReady makes LowestReady forget every loss so far, such as those of a power cut.
func (c *Cluster) ResetLowestReady() {
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	clear(c.recorder.lowest)
}

// AwaitMoves waits until at least n pods have been evicted.
func (c *Cluster) AwaitMoves(n int) []Move {
	c.t.Helper()
	c.Await(fmt.Sprintf("%d evictions", n), func() bool { return len(c.Moves()) >= n })
	return c.Moves()
}

// ExpectMoves waits until n pods have been evicted, then for a quiet time, and fails if there have been more.
// With n = 0, first wait for a sign that reseat has decided, such as the line of its hold.
func (c *Cluster) ExpectMoves(n int) []Move {
	c.t.Helper()
	c.AwaitMoves(n)
	c.Quiet()
	moves := c.Moves()
	if len(moves) != n {
		c.t.Fatalf("%d pods were evicted, want %d", len(moves), n)
	}
	return moves
}

// AwaitRest waits until every replacement is Ready and a quiet time has passed with no further eviction.
func (c *Cluster) AwaitRest() []Move {
	c.t.Helper()
	c.Await("the moves to end", func() bool {
		moves := c.Moves()
		if slices.ContainsFunc(moves, func(m Move) bool { return !m.Ready && !m.MovedAgain }) {
			return false
		}
		c.Quiet()
		return len(c.Moves()) == len(moves)
	})
	return c.Moves()
}

// A recorder follows every change to every pod.
type recorder struct {
	namespace string

	mu            sync.Mutex
	pods          map[types.UID]*corev1.Pod
	ready, lowest map[string]int
	evicted       map[types.UID]bool
	histories     map[types.UID][]string
	gated         map[types.UID]GatedPod
	moves         []Move
}

func newRecorder(namespace string) *recorder {
	return &recorder{
		namespace: namespace, pods: map[types.UID]*corev1.Pod{}, histories: map[types.UID][]string{},
		ready: map[string]int{}, lowest: map[string]int{}, evicted: map[types.UID]bool{}, gated: map[types.UID]GatedPod{},
	}
}

func workloadName(home, namespace, name string) string {
	if namespace == home {
		return name
	}
	return namespace + "/" + name
}

func (r *recorder) workloadOf(pod *corev1.Pod) string {
	return workloadName(r.namespace, pod.Namespace, pod.Labels[workloadLabel])
}

func (r *recorder) livePods() []*corev1.Pod {
	r.mu.Lock()
	defer r.mu.Unlock()
	var pods []*corev1.Pod
	for _, pod := range r.pods {
		if pod.DeletionTimestamp == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// disregard keeps an eviction that the scenario makes itself out of the moves.
func (r *recorder) disregard(pod *corev1.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.evicted[pod.UID] = true
}

func (r *recorder) OnAdd(object any, _ bool) { r.observe(object, false) }

func (r *recorder) OnUpdate(old, object any) {
	// After a broken watch, a pod that was recreated under the same name arrives as an update.
	before, _ := old.(*corev1.Pod)
	if after, _ := object.(*corev1.Pod); before.UID != after.UID {
		r.observe(before, true)
	}
	r.observe(object, false)
}

func (r *recorder) OnDelete(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	r.observe(object, true)
}

func (r *recorder) observe(object any, gone bool) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	workload := r.workloadOf(pod)
	before, known := r.pods[pod.UID]
	r.pods[pod.UID] = pod
	r.histories[pod.UID] = extendHistory(r.histories[pod.UID], pod)
	r.observeGate(pod)
	if gone {
		delete(r.pods, pod.UID)
	}

	switch was, is := known && kubelet.IsReady(before), !gone && kubelet.IsReady(pod); {
	case is && !was:
		r.ready[workload]++
	case was && !is:
		r.ready[workload]--
		if lowest, ok := r.lowest[workload]; !ok || r.ready[workload] < lowest {
			r.lowest[workload] = r.ready[workload]
		}
	}

	// A new pod replaces its workload's oldest evicted pod that has no replacement yet.
	i := slices.IndexFunc(r.moves, func(m Move) bool {
		return m.replacement == pod.UID || !known && m.replacement == "" && m.Workload == workload
	})
	evicted := wasEvicted(pod) && !r.evicted[pod.UID]
	if i >= 0 {
		move := &r.moves[i]
		move.replacement, move.To = pod.UID, pod.Spec.NodeName
		move.Ready = move.Ready || kubelet.IsReady(pod)
		move.MovedAgain = move.MovedAgain || evicted
	}
	if evicted {
		r.evicted[pod.UID] = true
		r.moves = append(r.moves, Move{
			At: time.Now(), Workload: workload, Pod: pod.Name, Age: time.Since(pod.CreationTimestamp.Time), From: pod.Spec.NodeName,
		})
	}
}

// wasEvicted looks for the condition that the API server sets just before it deletes an evicted pod.
func wasEvicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
	})
}
