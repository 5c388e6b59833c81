package bed

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/kubelet"
)

// Pods returns the pods of the named workloads, or of all, sorted by name. It leaves out those that are terminating.
func (c *Cluster) Pods(workloads ...string) []*corev1.Pod {
	pods := slices.DeleteFunc(c.recorder.livePods(), func(pod *corev1.Pod) bool {
		return len(workloads) > 0 && !slices.Contains(workloads, c.recorder.workloadOf(pod))
	})
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

// Ready counts the Ready pods of the named workloads, or of all.
func (c *Cluster) Ready(workloads ...string) int {
	ready := 0
	for _, pod := range c.Pods(workloads...) {
		if kubelet.IsReady(pod) {
			ready++
		}
	}
	return ready
}

// A Layout counts pods by node. Those on no node are under "".
type Layout map[string]int

// Layout tells where the pods of the named workloads, or of all, are.
func (c *Cluster) Layout(workloads ...string) Layout {
	layout := Layout{}
	for _, pod := range c.Pods(workloads...) {
		layout[pod.Spec.NodeName]++
	}
	return layout
}

// Gap is the number of pods by which the fullest and the emptiest of the nodes differ.
func (l Layout) Gap(nodes ...string) int {
	counts := make([]int, len(nodes))
	for i, node := range nodes {
		counts[i] = l[node]
	}
	return slices.Max(counts) - slices.Min(counts)
}

// AwaitLayout waits until the pods of the named workloads, or of all, are Ready and exactly where want says.
func (c *Cluster) AwaitLayout(want Layout, workloads ...string) {
	c.t.Helper()
	c.Await(fmt.Sprintf("Ready pods at %v", want), func() bool {
		return maps.Equal(c.Layout(workloads...), want) && c.Ready(workloads...) == len(c.Pods(workloads...))
	})
}

// Doom gives a fate to the pods of the named workloads, or of all, that are not Ready yet, until lift is called.
func (c *Cluster) Doom(fate kubelet.Fate, workloads ...string) (lift func()) {
	return c.Kubelets.Doom(fate, c.podOf(workloads))
}

// DoomOn is Doom for one node only. With kubelet.CrashesAfter, it makes a node on which every new pod crashes.
func (c *Cluster) DoomOn(node string, fate kubelet.Fate, workloads ...string) (lift func()) {
	named := c.podOf(workloads)
	return c.Kubelets.Doom(fate, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node && named(pod) })
}

// BreakNode leaves a node Ready but unable to start pods, until mend is called.
func (c *Cluster) BreakNode(node string) (mend func()) { return c.DoomOn(node, kubelet.NeverStarts) }

// Befall gives running pods a fate, now and for good.
func (c *Cluster) Befall(fate kubelet.Fate, pods ...*corev1.Pod) {
	c.t.Helper()
	for _, pod := range pods {
		c.Must(c.Kubelets.Befall(c.t.Context(), fate, pod))
	}
}

// SlowStop makes the pods of the named workloads, or of all, take this long to stop, until lift is called. They are
// killed at the end of their grace period, which is 30 s unless Grace says otherwise.
func (c *Cluster) SlowStop(takes time.Duration, workloads ...string) (lift func()) {
	return c.Kubelets.SlowStop(takes, c.podOf(workloads))
}

// podOf matches the pods of the named workloads, or of all.
func (c *Cluster) podOf(workloads []string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return len(workloads) == 0 || slices.Contains(workloads, c.recorder.workloadOf(pod))
	}
}

// Delete deletes a pod, as kubectl does.
func (c *Cluster) Delete(pod *corev1.Pod) {
	c.t.Helper()
	c.Must(c.Client.CoreV1().Pods(pod.Namespace).Delete(c.t.Context(), pod.Name, metav1.DeleteOptions{}))
}

// Drain cordons a node and evicts its pods, waiting for their budgets as kubectl does. These do not count as moves.
func (c *Cluster) Drain(node string) {
	c.t.Helper()
	c.Cordon(node)
	c.Await("node "+node+" to be drained", func() bool {
		drained := true
		for _, pod := range c.Pods() {
			if owner := metav1.GetControllerOf(pod); pod.Spec.NodeName != node || owner != nil && owner.Kind == "DaemonSet" {
				continue
			}
			drained = false
			c.recorder.disregard(pod)
			eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
			// A refusal is tried again on the next round.
			_ = c.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
				SubResource("eviction").Body(eviction).MaxRetries(0).Do(c.t.Context()).Error()
		}
		return drained
	})
}
