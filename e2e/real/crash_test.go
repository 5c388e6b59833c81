//go:build real && linux

package real

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/e2e/bed"
)

func TestNodeOnWhichPodsCrash(t *testing.T) {
	t.Parallel()
	const count = 20
	c := New(t)
	c.AddNodes(small("n1", "n2")...)
	apps := bed.Names("app", count)
	c.Deploy(bed.Singles("app", count, app("--crash-after=3s", "--crash-on=n3"))...)
	r := Install(t, c, "steer: true")

	c.AddNodes(small("n3")...)

	// reseat may take a pod back before its kubelet has restarted it.
	c.Await("a pod on n3 to crash", func() bool {
		return slices.ContainsFunc(c.Pods(apps...), func(pod *corev1.Pod) bool {
			return pod.Spec.NodeName == "n3" && slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
				return status.RestartCount > 0 || status.State.Terminated != nil
			})
		})
	})
	// An eviction that was on its way at that moment may still show.
	noticed := time.Now().Add(time.Second)
	r.Await("outcome=Crashed")
	c.Await("a warning that n3 is stalled", func() bool {
		return slices.ContainsFunc(r.Lines("node=n3"), func(line bed.Line) bool { return strings.Contains(strings.ToLower(line.Text), "stall") })
	})
	c.Await("every app to be Ready, and none on n3", func() bool { return c.Layout(apps...)["n3"] == 0 && c.Ready(apps...) == count })
	t.Logf("every app was healthy again %v after the first crash", time.Since(noticed.Add(-time.Second)).Round(time.Second))

	// The node is empty again, which is when a rebalance would most like to use it.
	c.Sleep(10 * time.Second)
	sent := 0
	for _, move := range c.Moves() {
		if move.To != "n3" {
			continue
		}
		if sent++; move.At.After(noticed) {
			t.Errorf("moved %v, %v after the first crash there", move, move.At.Sub(noticed).Round(time.Millisecond))
		}
	}
	t.Logf("%d of %d apps were sent to n3", sent, count)
	if layout, ready := c.Layout(apps...), c.Ready(apps...); layout["n3"] > 0 || ready != count {
		t.Errorf("%d apps are Ready, at %v, want all %d and none on n3", ready, layout, count)
	}
}

func TestCrashLoop(t *testing.T) {
	t.Parallel()
	c := New(t)
	c.AddNodes(small("n1", "n2", "n3")...)
	// A pod takes 20 to 40 s to stay in CrashLoopBackOff, so a short back-off can't be told from none.
	const backOff = 30 * time.Second
	r := Install(t, c, `
extraArgs: [--backoff=`+backOff.String()+`]
policy:
  apiVersion: descheduler/v1alpha2
  kind: DeschedulerPolicy
  profiles:
    - name: crashes
      pluginConfig: [{name: PodLifeTime, args: {maxPodLifeTimeSeconds: 1, states: [CrashLoopBackOff]}}]
      plugins: {deschedule: {enabled: [PodLifeTime]}}
`)

	c.Deploy(app("--crash-after=2s")(bed.Deployment("web", 1)).Unready())

	first := c.Pods("web")[0]
	c.AwaitMoves(1)
	t.Logf("the first pod showed %q", c.History(first))
	// A back-off begins when the replacement shows the fault, so each of the two gets a wait of its own.
	for number := 1; number <= 2; number++ {
		r.Await("Holding pod", "reason=BackingOff", fmt.Sprint("back-off number ", number))
		c.AwaitMoves(number + 1)
	}
	moves := c.Moves()
	for i := 1; i < len(moves); i++ {
		// The back-off has jitter.
		waited, least := moves[i].At.Sub(moves[i-1].At), backOff<<(i-1)*7/10
		t.Logf("waited %v before eviction %d", waited.Round(time.Second), i+1)
		if waited < least {
			t.Fatalf("waited %v before eviction %d, want at least %v", waited, i+1, least)
		}
	}
}
