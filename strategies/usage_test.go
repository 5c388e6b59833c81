package strategies

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	. "reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy/policytest"
)

const (
	fromMetrics  = "metricsUtilization: {source: KubernetesMetrics}"
	measuredLNU  = "LowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 50}, " + fromMetrics + "}"
	fromQuery    = "metricsUtilization: {source: Prometheus, prometheus: {query: busy}}"
	promProvider = "metricsProviders: [{source: Prometheus, prometheus: {url: 'http://localhost'}}]"
	every        = 15 * time.Second
)

// percents are nodes' CPU usage. A node that is left out gives no sample.
type percents map[string]int64

// gauged is a strategy over a cluster in which every pod asks for next to nothing,
// and uses a tenth of a node unless it is named "unseen".
type gauged struct {
	*willing
	needs []cluster.UsageNeed
	notes []string
	holds []string
}

func newGauged(t *testing.T, config string, parts ...Part) *gauged {
	t.Helper()
	p := policytest.Enabling(t, Catalog, config, promProvider)
	g := &gauged{willing: &willing{strategy: p.Profiles[0].Strategies[0].Args.(Strategy)}, needs: UsageNeeds(p)}
	g.view = &View{Cluster: Cluster(parts...), Planner: g, Now: Now, Effort: NewEffort()}
	return g
}

func (g *gauged) Note(text string) { g.notes = append(g.notes, text) }

func (g *gauged) Offer(p Proposal) Answer {
	if p.Wait != nil {
		g.holds = append(g.holds, p.Wait.Detail)
	}
	return g.willing.Offer(p)
}

// see takes one sample after another.
func (g *gauged) see(samples ...percents) *gauged {
	for _, sample := range samples {
		g.view.Now = g.view.Now.Add(every)
		at := cluster.Sample{At: g.view.Now, Window: every}
		poll := &cluster.Poll{At: at.At, Nodes: map[string]cluster.Sample{}, Pods: cluster.PodSamples{}}
		for name, percent := range sample {
			at.MilliCPU, at.Share = 40*percent, float64(percent)/100
			poll.Nodes[name] = at
			for _, pod := range g.view.Node(name).Pods {
				if at.MilliCPU = 400; pod.Name != "unseen" && !pod.Assumed {
					poll.Pods.Set(pod.Namespace, pod.Name, at)
				}
			}
		}
		for _, need := range g.needs {
			g.view.Record(need, poll)
		}
	}
	return g
}

func (g *gauged) expect(t *testing.T, want ...string) {
	t.Helper()
	g.moves, g.notes, g.holds = nil, nil, nil
	if diff := cmp.Diff(want, g.run().moves); diff != "" {
		t.Errorf("moves (-want +got):\n%s", diff)
	}
}

func said(t *testing.T, texts []string, want string) {
	t.Helper()
	if !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, want) }) {
		t.Errorf("it said %q, want %q", texts, want)
	}
}

func light(name string) PodBuilder { return Pod(name).Requests("1m", "1Mi") }

func times(n int, sample percents) []percents { return slices.Repeat([]percents{sample}, n) }

func TestUsageMustLast(t *testing.T) {
	hot, calm := percents{"a": 80, "b": 10}, percents{"a": 40, "b": 10}
	g := newGauged(t, measuredLNU, Nodes("a", "b"), light("p").Singles(8, "a"))
	g.expect(t)
	g.see(hot).expect(t)
	said(t, g.holds, "1 of the 3 samples")
	g.see(calm, hot, hot).expect(t)
	g.see(hot).expect(t, "p-0 to b", "p-1 to b", "p-2 to b")
}

func TestWhatHasMovedIsSubtracted(t *testing.T) {
	hot := percents{"a": 80, "b": 0, "c": 0}
	g := newGauged(t, measuredLNU, Nodes("a", "b", "c"), light("p").Singles(8, "a"))
	g.see(hot, hot, hot).expect(t, "p-0 to b", "p-1 to c", "p-2 to b")
	g.expect(t)
	// This sample's window began before the moves.
	g.see(hot).expect(t)
	// These were taken without the three pods, and the node is hot all the same.
	g.see(times(4, percents{"a": 60, "b": 0, "c": 0})...).expect(t, "p-3 to c")
}

func TestNodesWithoutAFreshSampleAreLeftOut(t *testing.T) {
	g := newGauged(t, measuredLNU, Nodes("a", "never", "old", "z"), light("p").Singles(6, "a"), light("q").Singles(9, "old"))
	g.see(times(3, percents{"old": 90})...).see(times(13, percents{"a": 60, "z": 10})...).expect(t, "p-0 to z")
	said(t, g.notes, "node never")
	said(t, g.notes, "node old")

	g.see(times(13, percents{})...).expect(t)
	said(t, g.notes, "moves nothing")
	// The samples from before the outage no longer count.
	g.see(percents{"old": 90, "z": 10}).expect(t)
	said(t, g.holds, "1 of the 3 samples")
}

func TestMeasuredMoves(t *testing.T) {
	hot := times(3, percents{"a": 80, "b": 10})
	for name, tc := range map[string]struct {
		config  string
		samples []percents
		want    []string
	}{
		"a target is judged by its busiest sample": {measuredLNU, append(times(2, percents{"a": 80, "b": 30}), hot[0]), nil},
		"deviations from the mean": {
			"LowNodeUtilization: {useDeviationThresholds: true, thresholds: {cpu: 20}, targetThresholds: {cpu: 20}, " + fromMetrics + "}",
			hot, moves("p-0 to b", "p-1 to b"),
		},
		"a query's figure is split by requests": {
			"LowNodeUtilization: {thresholds: {MetricResource: 20}, targetThresholds: {MetricResource: 65}, " + fromQuery + "}",
			hot, moves("p-0 to b", "p-1 to b"),
		},
		"Rebalance":                {"Rebalance: {" + fromMetrics + "}", hot, moves("p-0 to b", "p-1 to b", "p-2 to b")},
		"Rebalance on a query":     {"Rebalance: {" + fromQuery + "}", hot, moves("p-0 to b", "p-1 to b", "p-2 to b")},
		"Rebalance ignores spikes": {"Rebalance: {" + fromMetrics + "}", append(times(2, percents{"a": 20, "b": 10}), percents{"a": 100, "b": 10}), nil},
		"requests see nothing":     {"Rebalance: {startGap: 25}", hot, nil},
	} {
		t.Run(name, func(t *testing.T) {
			newGauged(t, tc.config, Nodes("a", "b"), light("p").Singles(8, "a")).see(tc.samples...).expect(t, tc.want...)
		})
	}
}

func TestAnUnmeasuredPodWaits(t *testing.T) {
	g := newGauged(t, measuredLNU, Nodes("a", "b"), Pod("unseen").On("a"))
	g.see(times(3, percents{"a": 80, "b": 10})...).expect(t)
	said(t, g.holds, "what the pod uses")
}

func TestLowNodeLoad(t *testing.T) {
	const bounds = "lowThresholds: {cpu: 20}, highThresholds: {cpu: 60}"
	const quick = bounds + ", anomalyCondition: {consecutiveAbnormalities: 2, consecutiveNormalities: 2}"
	hot, calm := percents{"a": 70, "b": 10, "c": 10}, percents{"a": 40, "b": 10, "c": 10}
	batch := light("z").Label("koordinator.sh/priority-class", "koord-batch")
	for name, tc := range map[string]struct {
		args    string
		more    []Part
		samples []percents
		want    []string
	}{
		"five hot samples":                {args: bounds, samples: times(5, hot), want: moves("p-0 to b")},
		"four are too few":                {args: bounds, samples: times(4, hot)},
		"they must be in a row":           {args: bounds, samples: []percents{hot, hot, hot, calm, hot, hot, hot}},
		"one calm sample doesn't disarm":  {args: quick, samples: []percents{hot, hot, calm, hot}, want: moves("p-0 to b")},
		"two do":                          {args: quick, samples: []percents{hot, hot, calm, calm, hot}},
		"and so does the timeout":         {args: bounds + ", anomalyCondition: {consecutiveAbnormalities: 2, timeout: 20s}", samples: []percents{hot, hot, calm, hot}},
		"a silence starts the count anew": {args: quick + ", detectorCacheTimeout: 20s", samples: []percents{hot, {}, hot}},
		"samples expire":                  {args: quick + ", nodeMetricExpirationSeconds: 20", samples: []percents{hot, hot, {}, {}}},
		"paused":                          {args: quick + ", paused: true", samples: times(2, hot)},
		"too few cool nodes":              {args: quick + ", numberOfNodes: 2", samples: times(2, hot)},
		"pod selectors":                   {args: quick + ", podSelectors: [{selector: {matchLabels: {app: p-3}}}]", samples: times(2, hot), want: moves("p-3 to b")},
		"lower tiers go first":            {args: quick, more: []Part{batch.On("a")}, samples: times(2, hot), want: moves("z to b")},
		"a pool keeps its pods":           {args: quick + ", nodePools: [{nodeSelector: {matchLabels: {pool: x}}}]", samples: times(2, hot), want: moves("p-0 to c")},
		"and has its own bounds":          {args: quick + ", nodePools: [{nodeSelector: {matchLabels: {pool: x}}, highThresholds: {cpu: 75}}]", samples: times(2, hot)},
		"deviations": {
			args: "useDeviationThresholds: true, lowThresholds: {cpu: 10, pods: 0}, highThresholds: {cpu: 35, pods: 0}", samples: times(5, hot), want: moves("p-0 to b"),
		},
		"prod pods have bounds of their own": {
			args: quick + ", prodLowThresholds: {cpu: 10}, prodHighThresholds: {cpu: 30}", more: []Part{batch.On("a")}, samples: times(2, calm), want: moves("p-0 to b"),
		},
		"an overcommitted node is as large as it really is": {
			args: quick, samples: times(2, hot), want: moves("p-0 to b"),
			more: []Part{Node("a").Size("8", "8Gi").Annotate(cluster.MarkRawAllocatable, `{"cpu": "4"}`)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			parts := append([]Part{Node("a").Label("pool", "x"), Node("b"), Node("c").Label("pool", "x"), light("p").Singles(4, "a")}, tc.more...)
			newGauged(t, "LowNodeLoad: {"+tc.args+"}", parts...).see(tc.samples...).expect(t, tc.want...)
		})
	}
}

func TestMeasuringStrategiesGuardOnlyWhatTheyMeasure(t *testing.T) {
	for _, config := range []string{measuredLNU, "Rebalance: {" + fromMetrics + "}", "LowNodeLoad: {lowThresholds: {cpu: 20}, highThresholds: {cpu: 50}}"} {
		g := newGauged(t, config, Nodes("a", "busy", "idle", "unknown"), light("p").On("a")).see(percents{"a": 30, "busy": 45, "idle": 0})
		objection := g.strategy.(Guard).Guard(g.view, g.view.Pod(Namespace, "p"))
		for node, want := range map[string]bool{"busy": true, "idle": false, "unknown": false} {
			if harm, _ := objection(g.view.Node(node)); (harm != "") != want {
				t.Errorf("%s says %q of a landing on %s", config, harm, node)
			}
		}
		for source, want := range map[cluster.UsageSource]int{"": 1, "busy": 0} {
			change := move.Change{What: move.UsageMeasured, New: &cluster.Usage{UsageNeed: cluster.UsageNeed{Source: source}}}
			if got := g.strategy.Concerns(g.view, change); len(got) != want {
				t.Errorf("for %s a sample from %s concerns %v", config, source, got)
			}
		}
	}
}

func TestUsageNeeds(t *testing.T) {
	p := policytest.Enabling(t, Catalog, measuredLNU, "LowNodeLoad: {}", "Rebalance: {"+fromQuery+"}", promProvider)
	if got, want := fmt.Sprint(UsageNeeds(p)), "[{Prometheus 3 3} {metrics.k8s.io 13 5}]"; got != want {
		t.Errorf("needs are %s, want %s", got, want)
	}
	if got := UsageNeeds(policytest.Enabling(t, Catalog, "Rebalance: {}", "LowNodeLoad: {paused: true}")); got != nil {
		t.Errorf("needs are %v, want none", got)
	}
}

func TestTiers(t *testing.T) {
	bestEffort := Pod("p").Edit(func(pod *corev1.Pod) { pod.Status.QOSClass = corev1.PodQOSBestEffort })
	for i, tc := range []struct {
		pod  PodBuilder
		want cluster.Tier
	}{
		{Pod("p"), cluster.Prod},
		{bestEffort, cluster.Batch},
		{Pod("p").Label("koordinator.sh/qosClass", "BE"), cluster.Batch},
		{Pod("p").Priority(7500), cluster.Mid},
		{Pod("p").Priority(9000).Label("koordinator.sh/priority-class", "koord-free"), cluster.Free},
	} {
		if got := tc.pod.Shrunk().Tier(); got != tc.want {
			t.Errorf("pod %d is of tier %d, want %d", i, got, tc.want)
		}
	}
}
