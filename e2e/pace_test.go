package e2e

import (
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

func TestThrottleBoundsEveryStretchOfTime(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Singles("app", 20, on("n1", "100m", "200Mi"))...)
	c.Start(c.Policy(taints), "--eviction-qps=1", "--eviction-burst=2")

	tainted := time.Now()
	c.Taint("n1", retired)

	c.AwaitLayout(bed.Layout{"n2": 20})
	c.ExpectMoves(20)
	times := evictionRequests(c)
	t.Logf("20 evictions took %v", times[len(times)-1].Sub(tainted).Round(100*time.Millisecond))
	// No token is spent before the taint, so from then the bound is exact. A later stretch begins when a request
	// arrived, which on a busy machine is some time after it took its token.
	const transit = 900 * time.Millisecond
	for last, end := range times {
		if stretch := end.Sub(tainted); float64(last+1) > 2+stretch.Seconds() {
			t.Errorf("%d evictions within %v of the taint", last+1, stretch)
		}
		for first, begin := range times[:last] {
			if count, stretch := last-first+1, end.Sub(begin); float64(count) > 2+(stretch+transit).Seconds() {
				t.Errorf("%d evictions in %v", count, stretch)
			}
		}
	}
}

func TestReplicasMoveOneAtATime(t *testing.T) {
	t.Parallel()
	for kind, workload := range map[string]func(string, int) *bed.Workload{"Deployment": bed.Deployment, "StatefulSet": bed.StatefulSet} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			c.Nodes("n1", "n2")
			c.Deploy(workload("web", 3).On("n1"))
			c.Start()

			c.Taint("n1", retired)

			c.AwaitLayout(bed.Layout{"n2": 3})
			c.ExpectMoves(3)
			expectFloor(t, c, 2, "web")
		})
	}
}

func TestNoMoreReplicasGoWhileAReplacementIsUnready(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	r := c.Start("--move-timeout=2s", "--backoff=200ms")

	c.Doom(kubelet.NeverReady, "web")
	c.Taint("n1", retired)

	r.Await("Move ended", "outcome=NeverReady")
	c.ExpectMoves(1)
	expectFloor(t, c, 2, "web")
}

func TestBudgetHoldsAPodUntilItChanges(t *testing.T) {
	t.Parallel()
	for name, lift := range map[string]func(*testing.T, *bed.Cluster){
		"it allows one": func(_ *testing.T, c *bed.Cluster) { c.Budget("keep", "web", 1) },
		"it is deleted": func(t *testing.T, c *bed.Cluster) {
			c.Must(c.Client.PolicyV1().PodDisruptionBudgets(c.Namespace).Delete(t.Context(), "keep", metav1.DeleteOptions{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			c.Nodes("n1", "n2")
			c.Deploy(bed.Deployment("web", 2).On("n1", "n2"))
			c.Budget("keep", "web", 2)
			r := c.Start(quickly()...)

			c.Taint("n1", retired)
			awaitHold(t, r, "DisruptionBudget", "keep")
			c.ExpectMoves(0)
			if tries := len(evictionRequests(c)); tries > 1 {
				t.Errorf("asked %d times to evict a pod whose budget allows nothing", tries)
			}

			lifted := time.Now()
			lift(t, c)
			logLatency(t, c, "budget's change", lifted)
			c.AwaitLayout(bed.Layout{"n2": 2})
		})
	}
}

func TestOverlappingBudgetsAreBothNamed(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 2).On("n1", "n2"))
	c.Budget("from-the-chart", "web", 1)
	c.Budget("from-the-admin", "web", 1)
	r := c.Start(quickly()...)

	c.Taint("n1", retired)

	awaitHold(t, r, "DisruptionBudget", "from-the-chart", "from-the-admin")
	c.ExpectMoves(0)
}

func TestBudgetThatShieldsCrashingPodsIsExplained(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Deploy(bed.Deployment("web", 2))
	c.Befall(crashing, c.Pods("web")...)
	c.Budget("keep", "web", 1)

	r := c.Start(quickly()...)

	awaitHold(t, r, "DisruptionBudget", "unhealthyPodEvictionPolicy")
	c.ExpectMoves(0)
}

func TestEvacuationsCountAsMovesInFlight(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Singles("vm", 5, func(w *bed.Workload) *bed.Workload {
		return w.On("n1").Annotate("descheduler.alpha.kubernetes.io/request-evict-only=")
	})...)
	c.Admit(func(a *bed.Admission) {
		if a.Evicts != "" {
			a.Deny(http.StatusTooManyRequests, "Eviction triggered evacuation of VMI "+a.Evicts)
		}
	})
	expectAsked := func(n int) []string {
		t.Helper()
		c.Await("requests to evict", func() bool { return len(evictionRequests(c)) >= n })
		c.Quiet()
		var pods []string
		for _, request := range c.Requests() {
			if request.Resource == "pods/eviction" {
				pods = append(pods, request.Name)
			}
		}
		if len(pods) != n {
			t.Fatalf("asked to evict %v, want %d requests", pods, n)
		}
		return pods
	}
	// The limit's window is short, so only the evacuations themselves can keep it spent.
	c.Start(quickly(c.Policy(taints, "maxNoOfPodsToEvictPerNode: 2", "limitWindow: 1s"))...)

	c.Taint("n1", retired)
	evacuating := expectAsked(2)

	pods := c.Pods()
	c.Delete(pods[slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == evacuating[0] })])
	expectAsked(3)
}

func TestDrainsKeepTheirDisruptionBudget(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNodes(bed.Node("n1"), bed.Node("n2"), bed.Node("n3").Cordoned()) // n3 has just been drained
	c.Deploy(bed.Deployment("web", 3).On("n1", "n1", "n2"))
	c.Budget("keep", "web", 2)
	c.Cordon("n2") // and its turn has come
	r := c.Start(quickly()...)

	c.Uncordon("n3")
	awaitHold(t, r, "Draining")
	c.ExpectMoves(0)

	c.Drain("n2")
	c.Await("the drained pod's replacement", func() bool { return c.Ready("web") == 3 })
	c.Uncordon("n2")
	c.AwaitLayout(bed.Layout{"n1": 1, "n2": 1, "n3": 1})
	expectFloor(t, c, 2, "web")
	expectWasted(t, c, 0)
}
