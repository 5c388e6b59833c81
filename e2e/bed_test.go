package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

// Most scenarios pass when the recorder sees no harm, so this one does harm and checks that it is seen.
func TestBedSeesACarelessDescheduler(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNodes(bed.Node("n1"), bed.Node("n2").Off())
	c.Volume("data", bed.Hostname+"=n1")
	c.Deploy(bed.Deployment("web", 3).On("n1"), bed.StatefulSet("db", 1).Claims("data"), bed.Deployment("cache", 1))
	config, err := clientcmd.BuildConfigFromFlags("", c.Plane.ReseatKubeconfig)
	c.Must(err)
	client := kubernetes.NewForConfigOrDie(config)
	evict := func(pods ...*corev1.Pod) {
		for _, pod := range pods {
			c.Must(client.CoreV1().Pods(c.Namespace).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}))
		}
	}

	lift := c.Doom(kubelet.NeverReady, "web")
	evict(c.Pods("web")[:2]...) // straight back to n1
	c.Await("both to land", func() bool { moves := c.Moves(); return len(moves) == 2 && moves[0].To != "" && moves[1].To != "" })
	lift()
	c.PowerOn("n2")
	c.Taint("n1", "retired:NoSchedule")
	evict(c.Pods("db", "cache")...) // one is left Pending, and one moves

	c.AwaitLayout(bed.Layout{"n2": 1}, "cache")
	c.ExpectMoves(4)
	if wasted, lowest := c.Wasted(), c.LowestReady("web"); wasted != 3 || lowest != 1 {
		t.Errorf("saw %d wasted moves and web down to %d Ready, want 3 and 1", wasted, lowest)
	}
	if requests := c.Requests(); len(requests) != 4 || !requests[0].Writes() || requests[0].Resource != "pods/eviction" {
		t.Errorf("saw requests %+v, want the four evictions", requests)
	}
}
