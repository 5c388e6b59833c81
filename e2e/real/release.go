//go:build real && linux

package real

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"reseat.dev/reseat/e2e/bed"
)

// Namespace is where reseat is installed, and Workload is the name by which the test bed knows its pods.
const (
	Namespace = "reseat"
	Workload  = Namespace + "/reseat"
)

// A Release is reseat as Helm has installed it.
type Release struct {
	// Log has the lines of all its pods, read through their kubelets.
	*bed.Log

	t bed.T
	c *bed.Cluster
}

// Install installs the chart with these values, in YAML, and waits until both replicas are Ready and one leads.
func Install(t bed.T, c *bed.Cluster, values string) *Release {
	t.Helper()
	r := &Release{Log: &bed.Log{}, t: t, c: c}
	var following sync.WaitGroup
	following.Go(func() { r.followPods(t.Context(), &following) })
	t.Cleanup(func() {
		following.Wait()
		if t.Failed() {
			t.Logf("reseat's pods logged:\n%s", r.Log)
		}
	})
	r.helm("install", "reseat", filepath.Join(bed.Root(t), "deploy", "chart"), "--create-namespace",
		"--values="+bed.File(t, "values.yaml", values), "--set=podLabels.app=reseat")
	c.Await("reseat's replicas to be Ready", func() bool { return c.Ready(Workload) == 2 })
	r.Await("Leading")
	return r
}

// Uninstall returns when Helm does.
func (r *Release) Uninstall() {
	r.t.Helper()
	r.helm("uninstall", "reseat")
}

// Await waits for a line of the log that has all the parts.
func (r *Release) Await(parts ...string) bed.Line {
	r.t.Helper()
	r.c.Await("a log line with "+strings.Join(parts, " and "), func() bool { return len(r.Lines(parts...)) > 0 })
	return r.Lines(parts...)[0]
}

func (r *Release) helm(args ...string) {
	r.t.Helper()
	bed.Exec(r.t, bed.Tool(r.t, "helm"), []string{"KUBECONFIG=" + r.c.Plane.Kubeconfig}, append(args, "--namespace="+Namespace)...).Succeeds()
}

// followPods follows the log of each container once, from when it has started.
func (r *Release) followPods(ctx context.Context, following *sync.WaitGroup) {
	followed := map[string]bool{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, pod := range r.c.Pods(Workload) {
			for _, container := range pod.Status.ContainerStatuses {
				if container.State.Waiting != nil || followed[container.ContainerID] {
					continue
				}
				stream, err := r.c.Client.CoreV1().Pods(Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Follow: true}).Stream(ctx)
				if err == nil { // otherwise the next round tries again
					followed[container.ContainerID] = true
					following.Go(func() { r.copyLines(stream) })
				}
			}
		}
	}, 100*time.Millisecond)
}

// copyLines writes whole lines only, so that two pods' lines don't mix.
func (r *Release) copyLines(stream io.ReadCloser) {
	defer stream.Close()
	for lines := bufio.NewScanner(stream); lines.Scan(); {
		fmt.Fprintln(r.Log, lines.Text())
	}
}
