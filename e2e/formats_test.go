package e2e

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"reseat.dev/reseat/e2e/bed"
)

// koordinator returns the flag for a Koordinator ConfigMap that runs the taints strategy.
// The arguments of MigrationController are in flow style, and so is the top-level setting.
func koordinator(t *testing.T, migration, setting string) string {
	return "--policy-config-file=" + bed.File(t, "koordinator.yaml", fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
data:
  koord-descheduler-config: |
    apiVersion: descheduler/v1alpha2
    kind: DeschedulerConfiguration
    leaderElection: {resourceName: koord-descheduler, resourceNamespace: kube-system}
    %s
    profiles:
    - plugins:
        balance: {disabled: [{name: "*"}]}
        deschedule: {enabled: [{name: RemovePodsViolatingNodeTaints}]}
      pluginConfig:
      - {name: RemovePodsViolatingNodeTaints, args: {excludedTaints: [deschedule=not-allow]}}
      - {name: MigrationController, args: {%s}}
`, setting, migration))
}

func TestD10TaintsUnderKoordinatorsConfiguration(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2", "n3")
	c.Deploy(bed.Deployment("web", 3).On("n1", "n2", "n3"))
	r := c.Start(koordinator(t, "", ""), "--leader-elect")
	r.Await("warning", "ReservationFirst")

	c.Taint("n1", "deschedule=not-allow:NoSchedule")
	c.Taint("n2", "deschedule=allow:NoSchedule")

	c.AwaitLayout(bed.Layout{"n1": 1, "n3": 2})
	c.ExpectMoves(1)
	if _, err := c.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "koord-descheduler", metav1.GetOptions{}); err == nil {
		t.Error("Koordinator's Lease was taken")
	}
}

func TestD10KoordinatorsDefaultLimits(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"), bed.Deployment("single", 1).On("n1"), bed.Deployment("dear", 3).On("n1").Annotate("scheduling.koordinator.sh/eviction-cost=2147483647"))
	r := c.Start(quickly(koordinator(t, "", ""))...)

	c.Taint("n1", retired)

	awaitHold(t, r, "Protected", "single", "skipCheckExpectedReplicas")
	awaitHold(t, r, "Protected", "dear", "eviction-cost")
	r.Await("Holding pod", "web", "objectLimiters.workload")
	c.ExpectMoves(1)
}

func TestD10KoordinatorsCapOnMovesInFlight(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Singles("app", 3, on("n1", "100m", "100Mi"))...)
	c.BreakNode("n2") // so that no move ends
	r := c.Start(quickly(koordinator(t, "skipCheckExpectedReplicas: true, evictBurst: 5", ""))...)

	c.Taint("n1", retired)

	awaitHold(t, r, "TooManyMoves", "maxMigratingPerNode is 2")
	c.ExpectMoves(2)
}

func TestD10EvictionPolicies(t *testing.T) {
	t.Parallel()
	const softEviction = "scheduling.koordinator.sh/soft-eviction"
	held := func(t *testing.T, c *bed.Cluster, r *bed.Reseat) {
		awaitHold(t, r, "DisruptionBudget")
		c.ExpectMoves(0)
	}
	marked := func(t *testing.T, c *bed.Cluster, _ *bed.Reseat) {
		c.Await("the annotation", func() bool { return c.Pods("web")[0].Annotations[softEviction] != "" })
		expectText(t, c.Pods("web")[0].Annotations[softEviction], taints, "timestamp")
		c.ExpectMoves(0)
	}
	for name, tc := range map[string]struct {
		policy, label string
		minAvailable  int
		expect        func(*testing.T, *bed.Cluster, *bed.Reseat)
	}{
		"Eviction honours a budget":  {"Eviction", "Delete", 1, held},
		"Delete bypasses it":         {"Delete", "", 1, func(_ *testing.T, c *bed.Cluster, _ *bed.Reseat) { c.AwaitLayout(bed.Layout{"n2": 1}) }},
		"a pod can ask for Eviction": {"Delete", "Eviction", 1, held},
		"SoftEviction marks the pod": {"SoftEviction", "", 0, marked},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := bed.New(t)
			c.Nodes("n1", "n2")
			c.Deploy(bed.Deployment("web", 1).On("n1").With(func(pod *corev1.PodTemplateSpec) { pod.Labels["koordinator.sh/evict-policy"] = tc.label }))
			c.Budget("web", "web", tc.minAvailable)
			r := c.Start(koordinator(t, "skipCheckExpectedReplicas: true, evictionPolicy: "+tc.policy, ""))
			c.Taint("n1", retired)
			tc.expect(t, c, r)
		})
	}
}

func TestD10KoordinatorsDryRun(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1", "n2", "n2"))
	r := c.Start(koordinator(t, "", "dryRun: true"), "--leader-elect")

	c.Taint("n1", retired)

	r.Await("Would move pod")
	c.ExpectMoves(0)
	expectNoWrites(t, c)
}

func TestD4LooseLabelsUnderV1alpha1(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1")
	c.Deploy(bed.Deployment("other", 1))
	c.Deploy(bed.Deployment("cache", 1).Label("role=cache"))
	r := c.Start("--policy-config-file=" + bed.File(t, "policy.yaml", `apiVersion: descheduler/v1alpha1
kind: DeschedulerPolicy
strategies:
  PodLifeTime:
    enabled: true
    params:
      podLifeTime: {maxPodLifeTimeSeconds: 2}
      matchLabels: {role: cache}
`))
	r.Await("policy.yaml:8: warning", "labelSelector")

	c.AwaitMoves(1)
	c.Sleep(time.Second)
	if moves := c.Moves("other"); len(moves) > 0 {
		t.Errorf("evicted %v, which is older but outside the selector", moves)
	}
}
