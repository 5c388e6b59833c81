package e2e

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

func TestReplacementsThatComeBackMeanGrowingBackOff(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	c.Redirect("web", "n1")
	r := c.Start(quickly("--backoff=1s")...)

	c.Taint("n1", retired)

	r.Await("Move ended", "outcome=DidNotHelp")
	awaitHold(t, r, "BackingOff")
	expectGrowingWaits(t, c.AwaitMoves(4), time.Second)
}

func TestBackOffSurvivesARestart(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	c.Redirect("web", "n1")
	c.Taint("n1", retired)
	first := c.Start(quickly("--backoff=10m")...)
	awaitHold(t, first, "BackingOff")

	first.Stop()
	second := c.Start(quickly("--backoff=10m")...)

	awaitHold(t, second, "BackingOff")
	c.ExpectMoves(1)
}

func TestNodeThatCannotStartPodsGetsNoMore(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.PowerCut()
	mend := c.BreakNode("n2")
	r := c.Start(quickly("--move-timeout=20s", "--backoff=1s")...)

	c.PowerOn("n2")

	r.Await("overdue", "no more pods", "to=n2")
	r.Await("Move ended", "outcome=NeverReady") // from here on, the cap on moves in flight protects nothing
	c.Quiet()
	if lost := len(c.Moves()); lost > 5 {
		t.Errorf("lost %d pods to n2, want at most 5", lost)
	}

	mend()
	c.Await("n2 to get its share", func() bool { return c.Layout()["n2"] >= 9 })
	expectFloor(t, c, 2, "web", "api")
}

func TestBreakerTripsWhenEveryReplacementFails(t *testing.T) {
	t.Parallel()
	for name, stopReplacements := range map[string]func(*testing.T, *bed.Cluster) (lift func()){
		"a dead registry": func(_ *testing.T, c *bed.Cluster) func() { return c.Doom(kubelet.CannotPull) },
		"a webhook": func(_ *testing.T, c *bed.Cluster) func() {
			return c.Admit(func(a *bed.Admission) {
				if a.Pod != nil {
					a.Deny(http.StatusForbidden, "the image is not signed")
				}
			})
		},
		"a quota": forbidNewPods,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			c.Nodes("old", "n1", "n2", "n3", "n4")
			// Each has a node of its own to go to, so that no hold on a single node can stand in for the breaker.
			for i, name := range bed.Names("app", 8) {
				c.Deploy(bed.Deployment(name, 1).On("old").Prefers(bed.Hostname + "=" + bed.Names("n", 4)[i%4]))
			}
			r := c.Start(c.Policy(taints), "--eviction-qps=1", "--eviction-burst=1", "--move-timeout=10s", "--backoff=1s")

			lift := stopReplacements(t, c)
			c.Taint("old", retired)

			awaitHold(t, r, "BreakerOpen")
			c.Quiet() // for an eviction that was already on its way
			lost := len(c.Moves())
			t.Logf("%d pods were lost before the breaker tripped", lost)
			c.ExpectMoves(lost)

			lift()
			c.Await("the rest to move", func() bool { return c.Layout()["old"] == 0 && c.Ready() == 8 })
		})
	}
}

func forbidNewPods(t *testing.T, c *bed.Cluster) (lift func()) {
	t.Helper()
	quotas := c.Client.CoreV1().ResourceQuotas(c.Namespace)
	c.Create(&corev1.ResourceQuota{ObjectMeta: c.Meta("none"), Spec: corev1.ResourceQuotaSpec{
		Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")},
	}})
	c.Await("the quota to be counted", func() bool {
		quota, err := quotas.Get(t.Context(), "none", metav1.GetOptions{})
		return err == nil && len(quota.Status.Used) > 0
	})
	return func() { c.Must(quotas.Delete(t.Context(), "none", metav1.DeleteOptions{})) }
}
