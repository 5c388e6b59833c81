package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/controlplane"
	"reseat.dev/reseat/e2e/kubelet"
)

func TestUpstreamsRightsShowAPinAndAllowACleanUp(t *testing.T) {
	t.Parallel()
	c := bed.NewPrivate(t, controlplane.Options{})
	c.Nodes("n1", "n2")
	c.Volume("data", "kubernetes.io/hostname=n2")
	c.Deploy(
		bed.Deployment("pinned", 1).With(func(template *corev1.PodTemplateSpec) { template.Spec.NodeName = "n1" }),
		bed.Deployment("scheduled", 1).Prefers("kubernetes.io/hostname=n1"), bed.Deployment("db", 1).Claims("data"),
	)
	c.Befall(crashing, c.Pods("db")...)
	c.Taint("n1", retired)

	r := dropIn(t, c, chartPolicy(c), "--secure-port=0")

	r.Succeeds()
	awaitHold(t, r, "WouldNotHelp", "pinned-", "template names the node n1")
	expectLayout(t, c, bed.Layout{"n2": 2}, "scheduled", "db")
	if c.ExpectMoves(2); c.Ready("db") != 1 {
		t.Error("the pod with a claim was not replaced by one that is Ready")
	}
}

func TestAResizedPodMovesWhereItsTemplateFits(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNodes(bed.Node("n1"), bed.Node("small").Size("2", "8Gi"))
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	pod := c.Pods("web")[0]
	// The API server resizes a pod only if its kubelet reports the container's resources.
	pods := c.Client.CoreV1().Pods(pod.Namespace)
	_, err := pods.Patch(t.Context(), pod.Name, types.JSONPatchType,
		[]byte(`[{"op": "add", "path": "/status/containerStatuses/0/resources", "value": {}}]`), metav1.PatchOptions{}, "status")
	c.Must(err)
	_, err = pods.Patch(t.Context(), pod.Name, types.StrategicMergePatchType,
		[]byte(`{"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "3"}}}]}}`), metav1.PatchOptions{}, "resize")
	if apierrors.IsNotFound(err) {
		t.Skip("this version of Kubernetes has no in-place resize")
	}
	c.Must(err)
	c.Taint("n1", retired)

	c.Start(quickly()...)

	c.AwaitLayout(bed.Layout{"small": 1})
	c.ExpectMoves(1)
}

func TestAnOldPodOutlastsAStuckRollout(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.StatefulSet("db", 2).On("n1", "n2"))
	c.Kubelets.Doom(kubelet.CannotPull, func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image != bed.Image })
	_, err := c.Client.AppsV1().StatefulSets(c.Namespace).Patch(t.Context(), "db", types.StrategicMergePatchType,
		[]byte(`{"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "example/app:typo"}]}}}}`), metav1.PatchOptions{})
	c.Must(err)
	var old *corev1.Pod
	c.Await("the rollout to stick", func() bool {
		pods := c.Pods("db")
		i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image != bed.Image })
		if len(pods) == 2 && i >= 0 {
			old = pods[1-i]
		}
		return old != nil
	})
	c.Befall(crashing, old)

	r := c.Start(quickly()...)

	awaitHold(t, r, "RollingOut", old.Name)
	c.Quiet()
	if requests := evictionRequests(c); len(requests) > 0 {
		t.Errorf("it asked for %d evictions", len(requests))
	}
}

func TestAWebhookThatMigratesIsAskedBeforeTheBudget(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("vm", 1).On("n1").Annotate("descheduler.alpha.kubernetes.io/request-evict-only="))
	c.Budget("guard", "vm", 1)
	var asked atomic.Bool
	c.Admit(func(a *bed.Admission) {
		if a.Evicts != "" {
			asked.Store(true)
			a.Deny(http.StatusTooManyRequests, "Eviction triggered evacuation of VMI "+a.Evicts)
		}
	})
	c.Start(quickly()...)

	c.Taint("n1", retired)

	c.Await("the webhook to be asked", asked.Load)
}

// slowClock has the node renew its Lease with a time that is two minutes behind.
func slowClock(t *testing.T, c *bed.Cluster, node string) {
	c.Must(c.Kubelets.Silence(t.Context(), node))
	var renewing sync.WaitGroup
	t.Cleanup(renewing.Wait)
	renewing.Go(func() {
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			patch := fmt.Appendf(nil, `{"spec": {"renewTime": %q}}`, time.Now().Add(-2*time.Minute).UTC().Format(metav1.RFC3339Micro))
			_, _ = c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{})
		}, 3*time.Second)
	})
}

func TestANodeWithASlowClockCountsAsUp(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.AddNodes(bed.Node("n1"), bed.Node("slow"), bed.Node("dead").Cordoned())
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	c.Taint("n1", retired)
	slowClock(t, c, "slow")
	c.Must(c.Kubelets.Silence(t.Context(), "dead"))

	expectText(t, c.Command("plan").Succeeds(), "1 move", "an expired Lease that was not renewed: dead.")

	// The silenced kubelet starts no pod, so the run would wait out the whole timeout.
	c.Launch(quickly("--once", "--move-timeout=2s")...).Succeeds()
	expectLayout(t, c, bed.Layout{"slow": 1})
}

func TestAPodWaitsOutANodesProblem(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	report := func(status corev1.ConditionStatus) {
		_, err := c.Client.CoreV1().Nodes().PatchStatus(t.Context(), "n2",
			fmt.Appendf(nil, `{"status": {"conditions": [{"type": "ReadonlyFilesystem", "status": %q}]}}`, status))
		c.Must(err)
	}
	report(corev1.ConditionTrue)
	c.Taint("n1", retired)

	awaitHold(t, c.Start(quickly()...), "UnsafeNode", "ReadonlyFilesystem=True")
	c.ExpectMoves(0)

	report(corev1.ConditionFalse)
	c.AwaitLayout(bed.Layout{"n2": 1})
}
