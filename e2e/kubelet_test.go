package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

// Scenarios about failing pods prove nothing unless the pods fail as real ones do.
func TestBedPlaysEachFate(t *testing.T) {
	t.Parallel()
	const (
		moment  = 300 * time.Millisecond
		ready   = "Running: running, Ready"
		crashed = "Running: terminated Error 1"
	)
	c := bed.New(t)
	c.Nodes("n1")
	cases := map[string]struct {
		fate   kubelet.Fate
		probed bool
		want   []string
	}{
		"slow-start": {fate: kubelet.StartsAfter(moment), want: []string{"Pending: waiting ContainerCreating", ready}},
		"slow-probe": {fate: kubelet.ReadyAfter(moment), want: []string{"Running: running", ready}},
		"sickens":    {fate: kubelet.UnreadyAfter(moment), want: []string{ready, "Running: running"}},
		"no-image":   {fate: kubelet.LacksImage, want: []string{"Pending: waiting ErrImageNeverPull"}},
		"no-command": {fate: kubelet.CannotRun, want: []string{"Running: waiting RunContainerError, 0 restarts after StartError 128"}},
		"once":       {fate: kubelet.CrashesOnceAfter(moment), want: []string{ready, crashed, ready + ", 1 restarts after Error 1"}},
		"loop": {fate: kubelet.CrashesAndBacksOff(moment, moment), want: []string{
			ready, crashed, ready + ", 1 restarts after Error 1", crashed + ", 1 restarts after Error 1",
			"Running: waiting CrashLoopBackOff, 1 restarts after Error 1", ready + ", 2 restarts after Error 1",
		}},
		"probed-loop": {fate: kubelet.CrashesAndBacksOff(moment, moment), probed: true, want: []string{
			ready, crashed, "Running: running, 1 restarts after Error 1",
		}},
	}
	for name, tc := range cases {
		c.DoomOn("n1", tc.fate, name)
		w := bed.Pod(name).Unready()
		if tc.probed {
			w.Probe(0)
		}
		c.Deploy(w)
	}
	for name, tc := range cases {
		pod := c.Pods(name)[0]
		c.AwaitHistory(pod, tc.want...)
		if got := c.History(pod)[:len(tc.want)]; !slices.Equal(got, tc.want) {
			t.Errorf("%s showed %q, want %q", name, got, tc.want)
		}
	}
}

func TestBedStopsAndBootsAsAKubeletDoes(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Kubelets.SetImageSize(bed.Image, 500<<20)
	c.Deploy(bed.Pod("quick").On("n1"), bed.Pod("stubborn").On("n1").Grace(time.Second), bed.Pod("stays").On("n1"))
	quick, stubborn, stays := c.Pods("quick")[0], c.Pods("stubborn")[0], c.Pods("stays")[0]
	node := func(name string) corev1.NodeStatus {
		node, err := c.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
		c.Must(err)
		return node.Status
	}
	before := node("n1")
	if unused := node("n2"); len(before.Images) != 1 || len(unused.Images) != 0 {
		t.Errorf("n1 lists %v and n2 %v, want the image on n1 only", before.Images, unused.Images)
	}

	c.SlowStop(time.Hour, "stubborn")
	deleted := time.Now()
	c.Delete(quick)
	c.Delete(stubborn)
	c.AwaitHistory(quick, "Succeeded: terminated Completed 0")
	c.AwaitHistory(stubborn, "Failed: terminated Error 137")
	if took := time.Since(deleted); took < time.Second {
		t.Errorf("the stubborn pod was killed after %v, within its grace period", took)
	}

	c.Reboot("n1")
	c.AwaitHistory(stays, "Running: terminated Unknown 255", "Running: running, Ready, 1 restarts after Unknown 255")
	if id := node("n1").NodeInfo.BootID; id == before.NodeInfo.BootID {
		t.Errorf("the boot ID is still %q", id)
	}
	c.PowerOff("n1")
	c.PowerOn("n1")
	c.AwaitHistory(stays, "Running: running, Ready, 2 restarts after Unknown 255")
}
