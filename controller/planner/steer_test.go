package planner

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/policy/policytest"
	"reseat.dev/reseat/strategies"
)

func decidedWithSteering(t *testing.T, c *cluster.Cluster, policy string) string {
	config := DefaultConfig()
	config.Steer = true
	return decided(New(c, policytest.Enabling(t, strategies.Catalog, policy), config, nil))
}

func TestSteeringKeepsAPodFromComingBackInALargeCluster(t *testing.T) {
	large := func() *cluster.Cluster {
		c := Cluster(Node("a"), webPod().Requests("1m", "1Mi").Annotate(cluster.MarkMove, "true"))
		for i := range 200 {
			name := fmt.Sprintf("n%03d", i)
			Put(c, Node(name), Pod("load-"+name).Requests("1", "1Gi").On(name))
		}
		return c
	}
	ruleCases{"unaided": {[]string{"RemoveFailedPods"}, large(), "SchedulerSampling"}, "it says so": {[]string{"RemoveFailedPods"}, large(), "--steer"}}.check(t)
	if got := decidedWithSteering(t, large(), "RemoveFailedPods"); !strings.HasPrefix(got, "web to n") {
		t.Errorf("with steering it decided: %s", got)
	}
}

func TestNoNodeIsHalfEmptiedForAWorkloadThatIsShort(t *testing.T) {
	const consolidate = "HighNodeUtilization: {thresholds: {cpu: 20}}"
	short := Pod("short").Requests("10m", "")
	c := Cluster(Nodes("a", "b", "c"), Pod("ballast").Requests("2", "").On("c"), Pod("large").Requests("200m", "").On("a"),
		short.Replicas("a", "c"), short.Copy("short-1").On("c").Phase(corev1.PodPending).Unready())
	if got := decidedWithSteering(t, c, consolidate); !strings.HasPrefix(got, "short-0: WorkloadBusy") {
		t.Errorf("decided:\n%s\nwant a left whole, and the reason", got)
	}

	Put(c, Pod("other").Requests("400m", "").On("b"))
	if got := decidedWithSteering(t, c, consolidate); got != "other to a" {
		t.Errorf("decided:\n%s\nwant b emptied in its place", got)
	}
}
