package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/controlplane"
	"reseat.dev/reseat/e2e/kubelet"
)

func TestAPIServerStartsLateAndRestarts(t *testing.T) {
	t.Parallel()
	c := bed.NewPrivate(t, controlplane.Options{})
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	node, err := c.Client.CoreV1().Nodes().Get(t.Context(), "n1", metav1.GetOptions{})
	c.Must(err)
	port := bed.NewPort(t)
	// A starting API server refuses a ServiceAccount until it has read the roles, and an administrator never.
	applyKustomization(t, c, "base")
	account, err := c.Plane.ServiceAccountKubeconfig(t.Context(), installNamespace, "reseat")
	c.Must(err)

	c.Plane.StopAPIServer()
	r := c.Launch(c.Policy(taints), port.Flag, "--kubeconfig="+account, "--state-namespace="+installNamespace)
	r.Await("Waiting for the API server")
	port.AwaitStatus("/healthz", http.StatusOK)
	port.AwaitStatus("/readyz", http.StatusServiceUnavailable)
	c.Must(c.Plane.StartAPIServer(t.Context()))
	port.AwaitStatus("/readyz", http.StatusOK)
	port.AwaitMetric(1, "reseat_watches_healthy")

	c.Plane.StopAPIServer()
	port.AwaitMetric(0, "reseat_watches_healthy")
	port.AwaitStatus("/healthz", http.StatusOK)
	// Written straight to etcd, as another API server of the cluster would.
	node.APIVersion, node.Kind, node.ResourceVersion = "v1", "Node", ""
	node.Spec.Taints = []corev1.Taint{{Key: "retired", Effect: corev1.TaintEffectNoSchedule}}
	stored, err := json.Marshal(node)
	c.Must(err)
	_, err = c.Plane.Etcd().Put(t.Context(), "/registry/minions/n1", string(stored))
	c.Must(err)
	c.Must(c.Plane.StartAPIServer(t.Context()))
	back := time.Now()

	t.Logf("the first eviction came %v after the API server passed /readyz, which it does some time after it first answers", r.Await("Moving pod").At.Sub(back))
	c.AwaitLayout(bed.Layout{"n2": 3})
	expectFloor(t, c, 2, "web")
	if lines := r.Lines("Going on without"); len(lines) > 0 {
		t.Errorf("it took a passing refusal for a missing right: %s", lines[0].Text)
	}
}

func TestAPIServerAnswersBadly(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]bed.Fault{
		"429": bed.Answers(http.StatusTooManyRequests), "500": bed.Answers(http.StatusInternalServerError), "hang": bed.Hangs,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			c.Nodes("n1", "n2")
			c.Deploy(bed.Deployment("web", 3).On("n1"))
			link, port := c.Link(), bed.NewPort(t)
			r := c.Start(c.Policy(taints), link.Flag, port.Flag)
			port.AwaitMetric(1, "reseat_watches_healthy")

			// First to everything, while the taint lands.
			link.Fail(fault)
			link.Cut()
			port.AwaitMetric(0, "reseat_watches_healthy")
			c.Taint("n1", retired)
			port.AwaitStatus("/healthz", http.StatusOK)

			// Then only to evictions.
			var tries atomic.Int32
			link.Fail(bed.Only("/eviction", bed.Counted(&tries, fault)))
			mended := time.Now()
			c.Await("an eviction", func() bool { return tries.Load() > 0 })
			first := time.Now()
			t.Logf("it tried to evict %v after the watches could return", first.Sub(mended))
			c.ExpectMoves(0)
			if tries, took := tries.Load(), time.Since(first); float64(tries) > 6+took.Seconds() {
				t.Errorf("%d evictions were tried in %v", tries, took)
			}

			link.Mend()
			mended = time.Now()
			c.AwaitLayout(bed.Layout{"n2": 3})
			t.Logf("all had moved %v after evictions worked again", time.Since(mended))
			expectFloor(t, c, 2, "web")
			r.Stop()
		})
	}
}

func TestEvictionWhoseAnswerIsLostStillCounts(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	link := c.Link()
	link.Fail(bed.Only("/eviction", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		pass.ServeHTTP(lostAnswer{}, r)
		bed.Answers(http.StatusGatewayTimeout)(w, r, nil)
	}))
	c.Start(c.Policy(taints), link.Flag)

	c.Taint("n1", retired)

	c.AwaitLayout(bed.Layout{"n2": 3})
	expectFloor(t, c, 2, "web")
}

type lostAnswer struct{}

func (lostAnswer) Header() http.Header            { return http.Header{} }
func (lostAnswer) Write(data []byte) (int, error) { return len(data), nil }
func (lostAnswer) WriteHeader(int)                {}

func TestNodeFlapsEverySecondForAMinute(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AnnotateNamespace(c.Namespace, bed.EnabledAnnotation+"-")
	c.AddNodes(bed.Node("n1"), bed.Node("n2").Off())
	c.Deploy(bed.Deployment("web", 3).On("n1"), bed.Deployment("api", 3).On("n1"))
	c.Start("--settle-time=250ms")

	for flaps, began := 0, time.Now(); time.Since(began) < time.Minute; flaps++ {
		// On a slow machine an early flap could outlast the short settle time.
		if flaps == 7 {
			c.OptIn(c.Namespace)
		}
		next := time.Now().Add(time.Second)
		c.PowerOn("n2")
		c.PowerOff("n2")
		c.Sleep(time.Until(next))
	}
	if moves := c.Moves(); len(moves) > 0 {
		t.Fatalf("pods moved while the node flapped: %v", moves)
	}

	c.OptIn(c.Namespace)
	c.PowerOn("n2")
	c.Await("both workloads to reach n2", func() bool { return c.Layout("web")["n2"] > 0 && c.Layout("api")["n2"] > 0 })
	c.AwaitRest()
	expectFloor(t, c, 2, "web", "api")
}

func TestWorkloadsAndNamespacesDeletedMidMove(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2", "n3")
	doomed := c.Namespace + "-doomed"
	c.AddNamespace(doomed)
	c.OptIn(doomed)
	c.Deploy(bed.Deployment("old", 1).On("n1"), bed.Deployment("a", 1).In(doomed).On("n1"), bed.Deployment("b", 1).In(doomed).On("n1"),
		bed.Deployment("web", 3).On("n2"))
	port := bed.NewPort(t)
	r := c.Start(c.Policy(taints), port.Flag)
	c.Doom(kubelet.NeverReady, "old", doomed+"/a", doomed+"/b")
	c.Taint("n1", retired)
	r.AwaitLines(3, "Moving pod")

	c.Must(c.Client.AppsV1().Deployments(c.Namespace).Delete(t.Context(), "old", metav1.DeleteOptions{}))
	c.Must(c.Client.CoreV1().Namespaces().Delete(t.Context(), doomed, metav1.DeleteOptions{}))

	// Three failures in a row would have tripped the breaker.
	r.AwaitLines(3, "Move ended", "outcome=Cancelled")
	port.AwaitMetric(0, "reseat_moves_in_flight")
	c.Taint("n2", retired)
	c.AwaitLayout(bed.Layout{"n3": 3}, "web")
	expectFloor(t, c, 2, "web")
}

func TestLateEvictionSparesTheStatefulSetPodThatTookTheName(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.StatefulSet("db", 1).On("n1"))
	link := c.Link()
	var delayed, delivered atomic.Int32
	deliver := make(chan struct{})
	link.Fail(bed.Only("/eviction", func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		delayed.Add(1)
		select {
		case <-deliver:
		case <-t.Context().Done():
		}
		// It arrives even if reseat has stopped waiting for it.
		late := r.WithContext(t.Context())
		late.Body = io.NopCloser(bytes.NewReader(body))
		defer delivered.Add(1)
		pass.ServeHTTP(w, late)
	}))
	c.Start(c.Policy(taints), link.Flag)
	c.Taint("n1", retired)
	c.Await("an eviction", func() bool { return delayed.Load() > 0 })

	c.Delete(c.Pods("db")[0])
	c.AwaitLayout(bed.Layout{"n2": 1})
	close(deliver)

	c.Await("the eviction to arrive", func() bool { return delivered.Load() > 0 })
	c.ExpectMoves(0)

	// The name is free to move again, and its next bearer counts as the replacement.
	c.Untaint("n1", "retired")
	c.Taint("n2", retired)
	c.AwaitLayout(bed.Layout{"n1": 1})
	c.Await("the move to be judged", func() bool {
		return strings.Contains(c.StateData(metav1.NamespaceSystem)["state.json"], `"outcome":"Helped"`)
	})
}
