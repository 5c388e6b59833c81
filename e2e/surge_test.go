package e2e

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

const (
	surgeAnnotation = "reseat.dev/surge=true"
	releasedMark    = "reseat.dev/released"
)

// surgeable makes two nodes, and on n1 a single-replica Deployment of each name.
func surgeable(t *testing.T, names ...string) *bed.Cluster {
	t.Helper()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.AnnotateNamespace(c.Namespace, surgeAnnotation)
	var workloads []*bed.Workload
	for _, name := range names {
		workloads = append(workloads, bed.Deployment(name, 1).On("n1"))
	}
	c.Deploy(workloads...)
	return c
}

// storedPods reads from the API server, so that it shows what a process has just written.
func storedPods(t *testing.T, c *bed.Cluster) []corev1.Pod {
	t.Helper()
	list, err := c.Client.CoreV1().Pods(c.Namespace).List(t.Context(), metav1.ListOptions{})
	c.Must(err)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// strays returns the pods that have no owner, or any trace of a surge.
func strays(t *testing.T, c *bed.Cluster) (names []string) {
	t.Helper()
	for _, pod := range storedPods(t, c) {
		if metav1.GetControllerOf(&pod) == nil || pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == "" ||
			pod.Labels[releasedMark] != "" || pod.Annotations[releasedMark] != "" {
			names = append(names, pod.Name)
		}
	}
	return names
}

func awaitNoStrays(t *testing.T, c *bed.Cluster) {
	t.Helper()
	c.Await("every pod to have its owner", func() bool { return len(strays(t, c)) == 0 })
}

// serve gives a workload a Service, and follows every version of its EndpointSlices.
// The result waits for the endpoint to be on a node, and tells how many versions had none that was ready.
func serve(t *testing.T, c *bed.Cluster, workload string) (outagesUntilOn func(node string) int32) {
	t.Helper()
	changes, err := c.Client.DiscoveryV1().EndpointSlices(c.Namespace).
		Watch(t.Context(), metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + workload, ResourceVersion: "0"})
	c.Must(err)
	t.Cleanup(changes.Stop)
	var outages atomic.Int32
	var readyOn atomic.Value
	go func() {
		bySlice := map[string][]string{}
		for change := range changes.ResultChan() {
			slice, ok := change.Object.(*discoveryv1.EndpointSlice)
			if !ok {
				continue
			}
			delete(bySlice, slice.Name)
			for _, endpoint := range slice.Endpoints {
				if change.Type != watch.Deleted && ptr.Deref(endpoint.Conditions.Ready, false) {
					bySlice[slice.Name] = append(bySlice[slice.Name], *endpoint.NodeName)
				}
			}
			if len(bySlice) == 0 && readyOn.Load() != nil {
				outages.Add(1)
			} else if len(bySlice) > 0 {
				readyOn.Store(strings.Join(slices.Concat(slices.Collect(maps.Values(bySlice))...), ","))
			}
		}
	}()
	c.Create(&corev1.Service{ObjectMeta: c.Meta(workload), Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, Selector: bed.Selector(workload).MatchLabels, Ports: []corev1.ServicePort{{Port: 80}},
	}})
	c.Await("a ready endpoint of "+workload, func() bool { return readyOn.Load() != nil })
	return func(node string) int32 {
		c.Await("the only endpoint of "+workload+" to be on "+node, func() bool { return readyOn.Load() == node })
		return outages.Load()
	}
}

func TestSurgeNeverLeavesAServiceWithoutAnEndpoint(t *testing.T) {
	t.Parallel()
	surging := []string{"unbudgeted", "one-available", "all-available", "one-unavailable"}
	c, receiver := surgeable(t, surging...), &otlpReceiver{}
	// A plain eviction shows that the watch can see an outage.
	c.Deploy(bed.Deployment("plain", 1).On("n1").Annotate("reseat.dev/surge=false"), bed.StatefulSet("db", 1).On("n1"))
	c.Budget("one-available", "one-available", 1)
	c.Create(
		&policyv1.PodDisruptionBudget{ObjectMeta: c.Meta("all-available"), Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: bed.Selector("all-available"), MinAvailable: new(intstr.FromString("100%")),
		}},
		&policyv1.PodDisruptionBudget{ObjectMeta: c.Meta("one-unavailable"), Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: bed.Selector("one-unavailable"), MaxUnavailable: new(intstr.FromInt(1)),
		}})
	outages := map[string]func(string) int32{}
	for _, name := range append(surging, "plain") {
		outages[name] = serve(t, c, name)
	}
	r, port := c.StartWithMetrics(quickly("--surge", c.Policy(taints), "--otel-collector-endpoint="+receiver.overGRPC(t))...)
	lift := c.Doom(kubelet.NeverReady, "plain")

	c.Taint("n1", retired)

	c.AwaitLayout(bed.Layout{"n2": 4}, surging...)
	for _, name := range surging {
		if count := outages[name]("n2"); count > 0 {
			t.Errorf("the Service of %s had no ready endpoint %d times", name, count)
		}
	}
	c.Await("the plain eviction to show as an outage", func() bool { return outages["plain"]("n1") > 0 })
	lift()
	awaitHold(t, r, "CannotSurge", "db-0", "only a Deployment")
	expectFloor(t, c, 1, append(surging, "db")...)
	port.AwaitMetric(4, "reseat_temporary_writes_total", `action="Release"`)
	port.AwaitMetric(5, "reseat_moves_total", `outcome="Helped"`)
	c.Await("the span of a release", func() bool { return receiver.named("release") != nil })
	if names, _ := receiver.lineage(receiver.named("release")); !slices.Equal(names, []string{"trigger", "queue", "strategy", "release"}) {
		t.Errorf("the release is traced as %v", names)
	}
}

func TestFailedSurgePutsThePodBackAsItWas(t *testing.T) {
	t.Parallel()
	for outcome, obstruct := range map[string]func(*testing.T, *bed.Cluster) (timeout string){
		"NeverReady": func(_ *testing.T, c *bed.Cluster) string {
			c.Doom(kubelet.NeverReady, "web")
			return "--move-timeout=3s"
		},
		"NeverCreated": func(t *testing.T, c *bed.Cluster) string {
			c.Create(&corev1.ResourceQuota{ObjectMeta: c.Meta("one"), Spec: corev1.ResourceQuotaSpec{
				Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")},
			}})
			c.Await("the quota to be counted", func() bool {
				quota, err := c.Client.CoreV1().ResourceQuotas(c.Namespace).Get(t.Context(), "one", metav1.GetOptions{})
				return err == nil && quota.Status.Used.Pods().Value() == 1
			})
			return "--move-timeout=20s"
		},
	} {
		t.Run(outcome, func(t *testing.T) {
			t.Parallel()
			c := surgeable(t, "web")
			before := storedPods(t, c)[0]
			r := c.Start(quickly("--surge", c.Policy(taints), obstruct(t, c))...)

			c.Taint("n1", retired)

			r.Await("Put pod back")
			awaitHold(t, r, "BackingOff")
			c.AwaitLayout(bed.Layout{"n1": 1})
			awaitNoStrays(t, c)
			after := storedPods(t, c)[0]
			if after.UID != before.UID || !maps.Equal(after.Labels, before.Labels) || !maps.Equal(after.Annotations, before.Annotations) ||
				!reflect.DeepEqual(after.OwnerReferences, before.OwnerReferences) {
				t.Errorf("the pod was\n%+v\nand is\n%+v", before.ObjectMeta, after.ObjectMeta)
			}
			if requests := evictionRequests(c); len(requests) > 0 {
				t.Errorf("reseat asked for %d evictions", len(requests))
			}
		})
	}
}

func TestChangesInMidSurgeLeaveNoStrayPod(t *testing.T) {
	t.Parallel()
	c := surgeable(t, "rolled", "scaled", "deleted")
	c.Budget("deleted", "deleted", 1) // it outlives the Deployment, and would refuse an eviction
	lift := c.Doom(kubelet.NeverReady)
	r := c.Start(quickly("--surge", c.Policy(taints))...)
	c.Taint("n1", retired)
	c.Await("the replacements", func() bool { return c.Layout()["n2"] == 3 })

	c.RollOut("rolled")
	c.Scale("scaled", 0)
	c.Must(c.Client.AppsV1().Deployments(c.Namespace).Delete(t.Context(), "deleted", metav1.DeleteOptions{}))

	r.AwaitLines(3, "Move ended", "outcome=Cancelled")
	r.AwaitLines(3, "Put pod back")
	lift()
	c.Await("only the new revision to be left", func() bool {
		pods := c.Pods()
		return len(pods) == 1 && pods[0].Spec.Containers[0].Image == "example/app:2" && kubelet.IsReady(pods[0])
	})
	expectFloor(t, c, 1, "rolled")
}

// endings are the ways in which a process can end and leave its writes to be undone.
// Each returns once they must have been, or to a new leader once it has started.
var endings = map[string]func(c *bed.Cluster, r *bed.Reseat, lift func(), flags []string) (resumed bool){
	"killed, then a new leader": func(c *bed.Cluster, r *bed.Reseat, lift func(), flags []string) bool {
		r.Kill()
		lift()
		c.Start(flags...)
		return true
	},
	"killed, then cleanup": func(c *bed.Cluster, r *bed.Reseat, lift func(), _ []string) bool {
		r.Kill()
		c.Command("cleanup").Succeeds()
		lift()
		return false
	},
	"stopped": func(_ *bed.Cluster, r *bed.Reseat, lift func(), _ []string) bool {
		r.Stop()
		lift()
		return false
	},
}

// One workload is stuck at each step of a surge when the process ends.
func TestSurgeIsUndoneAtEveryStep(t *testing.T) {
	t.Parallel()
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			steps := []string{"uncreated", "unready", "unevicted", "evicted"}
			c := surgeable(t, steps...)
			var uncreated, unevicted atomic.Bool
			admit := c.Admit(func(a *bed.Admission) {
				switch {
				case a.Pod != nil && a.Pod.Labels["app"] == "uncreated":
					uncreated.Store(true)
					a.Deny(403, "not now")
				case strings.HasPrefix(a.Evicts, "unevicted-"):
					unevicted.Store(true)
					a.Deny(403, "not now")
				}
			})
			start := c.Doom(kubelet.NeverReady, "unready")
			flags := quickly("--surge", c.Policy(taints), "--move-timeout=1h")
			r := c.Start(flags...)
			c.Taint("n1", retired)
			c.Await("each surge to reach its step", func() bool {
				return uncreated.Load() && unevicted.Load() && len(c.Pods("unready")) == 2 && len(c.Moves("evicted")) == 1 &&
					!slices.Contains(strays(t, c), c.Moves("evicted")[0].Pod)
			})
			if released := strays(t, c); len(released) != 3 {
				t.Fatalf("the released pods are %v, want three", released)
			}

			resumed := end(c, r, func() { admit(); start() }, flags)

			if resumed {
				c.AwaitLayout(bed.Layout{"n2": 4})
			}
			awaitNoStrays(t, c)
			c.Await("one Ready pod of each workload", func() bool { return len(c.Pods()) == 4 && c.Ready() == 4 })
			expectFloor(t, c, 1, steps...)
		})
	}
}

func TestSurgeAndSteerSayWhatTheyLack(t *testing.T) {
	t.Parallel()
	c := surgeable(t, "web")
	c.Create(
		&corev1.ServiceAccount{ObjectMeta: c.Meta("evictor")},
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch", "create", "update"}},
		}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: c.Namespace},
			Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: c.Namespace, Name: "evictor"}},
		})
	kubeconfig, err := c.Plane.ServiceAccountKubeconfig(t.Context(), c.Namespace, "evictor")
	c.Must(err)

	expectRefusal(t, c.Launch("--kubeconfig="+kubeconfig, "--surge", "--steer"), "patch on pods, for --surge", "patch on nodes, for --steer")

	r := c.Start(quickly("--kubeconfig="+kubeconfig, c.Policy(taints))...)
	c.Taint("n1", retired)
	awaitHold(t, r, "CannotSurge", "without --surge", "patch on pods")
	c.ExpectMoves(0)
}
