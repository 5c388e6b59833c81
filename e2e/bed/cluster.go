// Package bed is the vocabulary of the scenarios. It builds a cluster on a real control plane, runs the reseat binary
// against it, and reads from the cluster what happened. Whatever goes wrong fails the test on the spot.
package bed

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"reseat.dev/reseat/e2e/controlplane"
	"reseat.dev/reseat/e2e/kubelet"
	"reseat.dev/reseat/e2e/tools"
)

const (
	// patience is how long anything may take. Only a failing scenario waits it out.
	patience = 90 * time.Second
	// quietTime is how long a scenario watches for something that must not happen, once reseat has shown that it decided.
	quietTime    = 1500 * time.Millisecond
	pollInterval = 20 * time.Millisecond
)

// T is the part of testing.TB that the test bed uses, so that the demo can use the test bed too.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	Context() context.Context
	TempDir() string
}

// A Cluster is one scenario's cluster. It starts with no nodes, and one namespace that has opted in.
type Cluster struct {
	// Namespace is where workloads go unless they say otherwise.
	Namespace string
	Client    kubernetes.Interface
	Plane     *controlplane.Plane
	// Kubelets is nil where the nodes are real.
	Kubelets *kubelet.Fleet

	t         T
	began     time.Time
	machines  Machines
	informers informers.SharedInformerFactory
	webhook   *webhook
	recorder  *recorder
}

// New returns an empty cluster on a control plane that scenarios take turns on.
func New(t T) *Cluster {
	t.Helper()
	h, namespace := planes.take(t)
	return open(t, h, namespace, nil)
}

// NewPrivate returns an empty cluster on a control plane of its own. That costs some seconds of CPU, so it is for
// scenarios that stop the API server or need other options.
func NewPrivate(t T, options controlplane.Options) *Cluster {
	t.Helper()
	return openPrivate(t, options, nil)
}

// NewReal returns an empty cluster whose nodes are the caller's machines. Their pods take no fate from a scenario.
func NewReal(t T, nodes controlplane.RealNodes, machines Machines) *Cluster {
	t.Helper()
	return openPrivate(t, controlplane.Options{RealNodes: &nodes}, machines)
}

func openPrivate(t T, options controlplane.Options, machines Machines) *Cluster {
	t.Helper()
	h, err := startHost(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { must(t, h.stop()) })
	return open(t, h, "apps", machines)
}

// open simulates the kubelets if there are no machines.
func open(t T, h *host, namespace string, machines Machines) *Cluster {
	t.Helper()
	c := &Cluster{
		Namespace: namespace, Client: h.Client, Plane: h.Plane,
		t: t, began: time.Now(), machines: machines, webhook: h.webhook, recorder: newRecorder(namespace),
		informers: informers.NewSharedInformerFactory(h.Client, 0),
	}
	pods := c.informers.Core().V1().Pods()
	c.informers.Core().V1().Nodes().Informer()
	_, err := pods.Informer().AddEventHandler(c.recorder)
	c.Must(err)

	var running sync.WaitGroup
	if machines == nil {
		c.Kubelets, err = kubelet.New(h.Client, pods)
		c.Must(err)
		c.machines = c.Kubelets
		running.Go(func() { c.Kubelets.Run(t.Context()) })
	}
	c.informers.Start(t.Context().Done())
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s", c.describe())
		}
		running.Wait()
	})
	c.informers.WaitForCacheSync(t.Context().Done())
	c.AddNamespace(namespace)
	c.OptIn(namespace)
	return c
}

// UseScheduler runs the scheduler with a KubeSchedulerConfiguration for the rest of the scenario. It returns the
// scheduler's file, for --scheduler-config.
func (c *Cluster) UseScheduler(config string) string {
	c.t.Helper()
	c.Must(c.Plane.RestartScheduler(c.t.Context(), config))
	c.t.Cleanup(func() { c.Must(c.Plane.RestartScheduler(context.Background(), "")) })
	return c.Plane.SchedulerConfigFile()
}

// Requests returns the calls that reseat has made to the API server.
func (c *Cluster) Requests() []controlplane.Request {
	c.t.Helper()
	requests, err := c.Plane.Requests(c.began)
	c.Must(err)
	return requests
}

// Must fails the scenario if err is not nil.
func (c *Cluster) Must(err error) {
	c.t.Helper()
	must(c.t, err)
}

// Await waits until done is true. It names what it waited for if that never happens.
func (c *Cluster) Await(what string, done func() bool) {
	c.t.Helper()
	await(c.t, what, done)
}

// Quiet lets enough time pass for reseat to do something that it should not.
func (c *Cluster) Quiet() {
	c.t.Helper()
	c.Sleep(quietTime)
}

// Sleep lets time pass.
func (c *Cluster) Sleep(d time.Duration) {
	c.t.Helper()
	sleep(c.t, d)
}

// Tool returns the path of helm, kubectl, kustomize or prometheus, which it installs if need be.
func Tool(t T, name string) string {
	t.Helper()
	path, err := tools.Find(t.Context(), name)
	must(t, err)
	return path
}

func (c *Cluster) describe() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Pods per node: %v\n", c.Layout())
	for _, move := range c.Moves() {
		fmt.Fprintf(&text, "%s moved %v\n", move.At.Format("15:04:05.000"), move)
	}
	for _, pod := range c.Pods() {
		if !kubelet.IsReady(pod) {
			fmt.Fprintf(&text, "Not Ready: %s on %q, %s\n", pod.Name, pod.Spec.NodeName, pod.Status.Phase)
		}
	}
	if err := c.Plane.Err(); err != nil {
		fmt.Fprintln(&text, err)
	}
	return text.String()
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func await(t T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); sleep(t, pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v in vain for %s", patience, what)
		}
	}
}

func sleep(t T, d time.Duration) {
	t.Helper()
	select {
	case <-time.After(d):
	case <-t.Context().Done():
		t.Fatalf("%v", t.Context().Err())
	}
}
