package planner

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	ct "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/internal/policy/policytest"
	"reseat.dev/reseat/strategies"
)

func numbered(n int) string { return fmt.Sprintf("n%04d", n) }

func largeNode(n int) ct.NodeBuilder {
	return ct.Node(numbered(n)).Zone(fmt.Sprint("z", n%3)).Size("12", "64Gi")
}

// largeCluster has 30 pods on each node, in workloads of ten. Vary may change a
// workload's pod and its nodes.
func largeCluster(nodes int, vary func(workload int, pod ct.PodBuilder, on []string)) *cluster.Cluster {
	c := ct.Cluster()
	for n := range nodes {
		ct.Put(c, largeNode(n))
	}
	for w := range 3 * nodes {
		pod, on := ct.Pod(fmt.Sprint("app", w)), make([]string, 10)
		for i := range on {
			on[i] = numbered((10*w + i) % nodes)
		}
		vary(w, pod, on)
		ct.Put(c, pod.Replicas(on...))
	}
	return c
}

// withRules spreads a fifth of the workloads over zones, and gives a tenth anti-affinity.
func withRules(w int, pod ct.PodBuilder) {
	if w%5 == 2 {
		pod.Spreads(corev1.LabelTopologyZone, corev1.DoNotSchedule)
	}
	if w%10 == 0 {
		pod.Avoids(pod.API.Name, corev1.LabelHostname)
	}
}

// withFaults gives each strategy enough to find that its moves reach their cap at either size.
func withFaults(w int, pod ct.PodBuilder, on []string) {
	withRules(w, pod)
	switch w % 110 {
	case 0, 1:
		on[1] = on[0]
	case 2:
		on[1] = on[3]
	case 3:
		pod.Restarts(150)
	case 4:
		pod.Selects(corev1.LabelTopologyZone, "z0")
	case 5:
		pod.Phase(corev1.PodFailed)
	case 6:
		pod.Created(ct.Now.AddDate(0, -1, 0))
	case 8:
		pod.Needs("app9", corev1.LabelHostname)
	}
	if w%310 == 11 {
		pod.Requests("4", "1Gi")
	}
}

// pass runs a policy over the whole cluster, until the moves in flight are at their cap.
func pass(c *cluster.Cluster, p *policy.Policy) (found Decision) {
	config := DefaultConfig()
	config.Burst = 100
	session := New(c, p, config, nil).Begin(ct.Now)
	defer session.End()
	for keys := session.Keys(move.Everything); len(keys) > 0; keys = keys[1:] {
		decision := session.Run(keys[0])
		if keys = append(keys, decision.Next...); decision.Unfinished {
			keys = append(keys, keys[0])
		} else {
			found.Held = append(found.Held, decision.Held...)
		}
		found.Moves = append(found.Moves, decision.Moves...)
	}
	return found
}

func TestOneEmptyNodeAmongManyIsNotWeighedAgainstEveryPod(t *testing.T) {
	const nodes = 400
	c := largeCluster(nodes, func(int, ct.PodBuilder, []string) {})
	ct.Put(c, largeNode(nodes))
	rebalance := policytest.Enabling(t, strategies.Catalog, "Rebalance")
	found := pass(c, rebalance)
	if held := len(found.Held); len(found.Moves) > 0 || held == 0 || held > nodes/10 {
		t.Errorf("%d moves and %d holds, want a few sources held, because few samples have the empty node", len(found.Moves), held)
	}

	// Giving up on the large pool must not starve a small one, whose nodes are less full.
	ct.Put(c, ct.Node("gpu-1").Size("12", "64Gi").Label("gpu", "yes").Taint("gpu:NoSchedule"),
		ct.Node("gpu-2").Size("12", "64Gi").Label("gpu", "yes").Taint("gpu:NoSchedule"),
		ct.Pod("model").Selects("gpu", "yes").Tolerates("gpu").Singles(29, "gpu-1"))
	if !slices.ContainsFunc(pass(c, rebalance).Moves, func(m *move.Move) bool { return m.To == "gpu-2" }) {
		t.Error("nothing moved within the small pool")
	}
}

// measure gives the cluster one sample, in which each pod uses what it requests.
func measure(c *cluster.Cluster) {
	using := func(r *cluster.Resources) cluster.Sample {
		return cluster.Sample{At: ct.Now, Amount: cluster.Amount{MilliCPU: r.MilliCPU, Memory: r.Memory}}
	}
	poll := &cluster.Poll{At: ct.Now, Nodes: map[string]cluster.Sample{}, Pods: cluster.PodSamples{}}
	for _, node := range c.Nodes() {
		poll.Nodes[node.Name] = using(&node.Used.Requests)
		for _, pod := range node.Pods {
			poll.Pods.Set(pod.Namespace, pod.Name, using(&pod.Requests))
		}
	}
	c.Record(cluster.UsageNeed{Samples: 1, Wanted: 1}, poll)
}

// A full pass that finds nothing should make little garbage, because the collector delays the webhook.
func BenchmarkPassWithNothingToDo(b *testing.B) {
	c := largeCluster(5000, func(w int, pod ct.PodBuilder, _ []string) { withRules(w, pod) })
	for _, strategy := range []string{"RemovePodsViolatingInterPodAntiAffinity", "RemovePodsViolatingTopologySpreadConstraint", "Rebalance"} {
		p := policytest.Enabling(b, strategies.Catalog, strategy)
		b.Run(strategy, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if found := pass(c, p); len(found.Moves) > 0 {
					b.Fatalf("%d moves, want none", len(found.Moves))
				}
			}
		})
	}
}

func BenchmarkStrategies(b *testing.B) {
	for _, nodes := range []int{1000, 5000} {
		c := largeCluster(nodes, withFaults)
		ct.Put(c, largeNode(555).Taint("maintenance:NoSchedule"), largeNode(nodes), ct.Pod("idle").On(numbered(nodes)))
		measure(c)
		for _, strategy := range []string{
			"RemoveFailedPods", "RemovePodsHavingTooManyRestarts: {podRestartThreshold: 100}", "PodLifeTime: {maxPodLifeTimeSeconds: 86400}",
			"RemovePodsViolatingNodeTaints", "RemovePodsViolatingNodeAffinity: {nodeAffinityType: [requiredDuringSchedulingIgnoredDuringExecution]}",
			"RemovePodsViolatingInterPodAntiAffinity", "RemovePodsViolatingInterPodAffinity",
			"RemovePodsViolatingTopologySpreadConstraint", "RemoveDuplicates", "Rebalance",
			"LowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}", "HighNodeUtilization: {thresholds: {cpu: 26}}",
			"LowNodeLoad: {lowThresholds: {cpu: 20}, highThresholds: {cpu: 50}}",
		} {
			p := policytest.Enabling(b, strategies.Catalog, strategy)
			b.Run(fmt.Sprintf("%s/%d pods", p.Profiles[0].Strategies[0].Name, 30*nodes), func(b *testing.B) {
				b.ReportAllocs()
				var found Decision
				for b.Loop() {
					if found = pass(c, p); len(found.Moves) == 0 || len(found.Held) == 0 {
						b.Fatalf("%d moves and %d holds, want the pass to stop at the cap", len(found.Moves), len(found.Held))
					}
				}
				b.ReportMetric(float64(len(found.Moves)), "moves")
				b.ReportMetric(float64(len(found.Held)), "holds")
			})
		}
	}
}

func BenchmarkPlanOfOneLargeWorkload(b *testing.B) {
	for _, replicas := range []int{300, 3000} {
		c, on := ct.Cluster(), make([]string, replicas)
		for i := range on {
			on[i] = numbered(i % (replicas / 30))
		}
		for n := range replicas / 15 {
			ct.Put(c, largeNode(n))
		}
		ct.Put(c, ct.Pod("web").Spreads(corev1.LabelTopologyZone, corev1.ScheduleAnyway).Replicas(on...))
		config := DefaultConfig()
		config.DryRun = true
		b.Run(fmt.Sprint(replicas, " replicas"), func(b *testing.B) {
			for b.Loop() {
				plan := New(c, policy.Default(strategies.Catalog), config, nil).Plan(nil, ct.Now)
				plan.End()
				b.ReportMetric(float64(len(plan.Steps)), "moves")
			}
		})
	}
}

// BenchmarkGoals reports the longest single run too, since that is what a taint's answer may have to wait for.
func BenchmarkGoals(b *testing.B) {
	c := largeCluster(5000, func(_ int, pod ct.PodBuilder, _ []string) { pod.Requests("300m", "1Gi") })
	var never ct.Objects
	for i := range 10_000 {
		never = append(never, ct.Pod(fmt.Sprint("never", i)).Requests("13", "1Gi").Unschedulable().Objects()...)
	}
	for name, tc := range map[string]struct {
		policy  string
		pending ct.Part
		evictor string
	}{
		"one Pending pod":          {"MakeRoom", ct.Pod("large").Requests("6", "8Gi").Unschedulable(), ""},
		"one among protected pods": {"MakeRoom", ct.Pod("large").Requests("6", "8Gi").Unschedulable(), "minReplicas: 99"},
		"one that nothing places":  {"MakeRoom", ct.Pod("large").Requests("6", "8Gi").Priority(-1).Unschedulable(), ""},
		"10,000 that never fit":    {"MakeRoom", never, ""},
		"consolidation":            {"Consolidate", ct.Objects{}, ""},
	} {
		b.Run(name, func(b *testing.B) {
			defer c.Try()()
			ct.Put(c, tc.pending)
			config := DefaultConfig()
			config.Pin = true
			var longest time.Duration
			for b.Loop() {
				session := New(c, policytest.Enabling(b, strategies.Catalog, tc.policy, "DefaultEvictor: {"+tc.evictor+"}"), config, nil).Begin(ct.Now)
				for _, key := range session.Keys(move.Everything) {
					for unfinished := key.Strategy == tc.policy; unfinished; {
						began := time.Now()
						decision := session.Run(key)
						unfinished, longest = decision.Unfinished, max(longest, time.Since(began))
						b.ReportMetric(float64(len(decision.Moves)), "moves")
					}
				}
				session.End()
			}
			b.ReportMetric(float64(longest.Milliseconds()), "ms/longest-run")
		})
	}
}
