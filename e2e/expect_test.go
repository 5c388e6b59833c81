package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/kubelet"
)

const (
	retired = "retired:NoSchedule"

	taints   = "RemovePodsViolatingNodeTaints"
	restarts = "RemovePodsHavingTooManyRestarts: {podRestartThreshold: 100}"
	lnu      = "LowNodeUtilization: {thresholds: {cpu: 20, memory: 20, pods: 20}, targetThresholds: {cpu: 50, memory: 50, pods: 50}}"
)

// crashing has reached the restart threshold of the default policy, and of restarts above.
var crashing = kubelet.CrashLoops(100)

// quickly shortens the waits that a scenario is not about. Flags that it is given win.
func quickly(flags ...string) []string {
	return append([]string{"--settle-time=300ms", "--eviction-qps=20", "--eviction-burst=20"}, flags...)
}

// on shapes workloads for bed.Singles: where they start, and what each pod requests.
func on(node, cpu, memory string) func(*bed.Workload) *bed.Workload {
	return func(w *bed.Workload) *bed.Workload { return w.On(node).Requests(cpu, memory) }
}

// ballast is load that reseat may not move.
func ballast(node, cpu, memory string) *bed.Workload {
	return bed.Pod("ballast-"+node).On(node).Requests(cpu, memory)
}

// awaitHold waits for reseat to log that it holds a pod. The line must have all the parts.
func awaitHold(t *testing.T, r *bed.Reseat, reason string, parts ...string) bed.Line {
	t.Helper()
	return r.Await(append([]string{"Holding pod", "reason=" + reason}, parts...)...)
}

// expectOnlyCanary shows that reseat is at work and has chosen to evict nothing, where no hold would say so. It makes
// a new pod crash, which the policy must answer, and expects that eviction to be the only one.
func expectOnlyCanary(t *testing.T, c *bed.Cluster, node string) {
	t.Helper()
	c.Deploy(bed.Deployment("canary", 1).Requests("1m", "1Mi").On(node))
	c.Befall(crashing, c.Pods("canary")...)
	if moves := c.ExpectMoves(1); moves[0].Workload != "canary" {
		t.Errorf("evicted %v, want only the canary", moves[0])
	}
}

// logLatency reports how long the first eviction after an event took. That depends on the machine, so it is no check.
func logLatency(t *testing.T, c *bed.Cluster, event string, at time.Time) {
	t.Helper()
	c.Await("an eviction after "+event, func() bool {
		for _, move := range c.Moves() {
			if move.At.After(at) {
				t.Logf("%s to eviction: %v", event, move.At.Sub(at).Round(time.Millisecond))
				return true
			}
		}
		return false
	})
}

func expectLayout(t *testing.T, c *bed.Cluster, want bed.Layout, workloads ...string) {
	t.Helper()
	if got := c.Layout(workloads...); !maps.Equal(got, want) {
		t.Errorf("pods are at %v, want %v", got, want)
	}
}

func expectWasted(t *testing.T, c *bed.Cluster, most int) {
	t.Helper()
	if wasted := c.Wasted(); wasted > most {
		t.Errorf("%d of %d moves were wasted, want at most %d", wasted, len(c.Moves()), most)
	}
}

func expectFloor(t *testing.T, c *bed.Cluster, floor int, workloads ...string) {
	t.Helper()
	for _, workload := range workloads {
		if lowest := c.LowestReady(workload); lowest < floor {
			t.Errorf("%s fell to %d Ready pods, want at least %d", workload, lowest, floor)
		}
	}
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func expectNoWrites(t *testing.T, c *bed.Cluster) {
	t.Helper()
	for _, request := range c.Requests() {
		if request.Writes() {
			t.Errorf("reseat wrote to the cluster: %s %s", request.Verb, request.URI)
		}
	}
}

// evictionRequests returns when the API server received each request to evict, whatever it answered.
func evictionRequests(c *bed.Cluster) []time.Time {
	var times []time.Time
	for _, request := range c.Requests() {
		if request.Resource == "pods/eviction" {
			times = append(times, request.At)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}
