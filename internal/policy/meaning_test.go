package policy_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

func TestTheDefaultPolicy(t *testing.T) {
	p := policy.Default(strategies.Catalog)
	convert(t, p)
	want := policy.Protections{HostPath: true, NodeFiles: true, DaemonSetPods: true, SystemCriticalPods: true, BarePods: true, FailedBarePods: true, PodsWithPVCUnlessEnabled: true}
	if diff := cmp.Diff(want, p.Profiles[0].Evictor.Protect); diff != "" {
		t.Errorf("protections (-want +got):\n%s", diff)
	}
	if !p.IsDefault || len(p.Profiles[0].Strategies) != 7 || !p.Enables("Rebalance") {
		t.Errorf("want seven strategies with Rebalance, got %+v", p)
	}
}

// equivalents pair a form of a setting with the plain way to say it.
var equivalents = map[string][2]string{
	"the old switches": {
		withEvictor("evictLocalStoragePods: true, evictDaemonSetPods: true, evictSystemCriticalPods: true, evictFailedBarePods: true, ignorePvcPods: true, ignorePodsWithoutPDB: true"),
		withEvictor("podProtections: {defaultDisabled: [PodsWithEmptyDir, PodsWithHostPath, DaemonSetPods, SystemCriticalPods, FailedBarePods], extraEnabled: [PodsWithPVC, PodsWithoutPDB]}"),
	},
	"selectors": {
		withEvictor("labelSelector: {matchLabels: {e: null}, matchExpressions: [{key: a, operator: In, values: [b]}, {key: c, operator: NotIn, values: [d]}]}"),
		withEvictor("labelSelector: 'e=,c!=d,a==b'"),
	},
	"windows": {
		withTop("windows: [{days: [Fri, Mon-Thu], start: 00:00, end: 5:00, timeZone: Asia/Tokyo}]"),
		withTop("windows: Mon-Fri 00:00-05:00 Asia/Tokyo"),
	},
	"v1alpha1's lifetime": {
		withParams("PodLifeTime", "thresholdPriorityClassName: low, podLifeTime: {states: [Running], podStatusPhases: [Pending]}") + "ignorePvcPods: true",
		strings.Replace(v2+profile("PodLifeTime", "states: [Pending, Running]", "ignorePvcPods: true, priorityThreshold: {name: low}"), "main", "strategy-PodLifeTime-profile", 1),
	},
	"v1alpha1's utilization": {
		withParams(lnu, "nodeFit: true, namespaces: {exclude: [a]}, nodeResourceUtilizationThresholds: {numberOfNodes: 2, "+bounds+"}"),
		strings.Replace(v2+profile(lnu, "numberOfNodes: 2, evictableNamespaces: {exclude: [a]}, "+bounds, "nodeFit: true"), "main", "strategy-"+lnu+"-profile", 1),
	},
	"Koordinator's defaults": { // D10
		withMigration("") + "deschedulingInterval: 90s\ndryRun: true\nnodeSelector: {matchLabels: {a: b}}",
		withEvictor(`migrationLimits: {maxMigratingPerNode: 2, maxMigratingPerWorkload: auto, maxUnavailablePerWorkload: auto, checkExpectedReplicas: true,
			evictQPS: 10, objectLimiters: {workload: {duration: 5m}}}`) + "limitWindow: 1m30s\ndryRun: true\nnodeSelector: a=b",
	},
	"Koordinator's settings": {
		withMigration(`evictionPolicy: SoftEviction, evictAllBarePods: true, evictQPS: "2.5", maxMigratingPerNode: 0, maxMigratingPerWorkload: 10%, dryRun: true,
			namespaces: {exclude: [a]}, objectLimiters: {namespace: {duration: 1m, maxMigrating: 4}}, defaultDeleteOptions: {gracePeriodSeconds: 7},
			skipEvictionGates: [ExpectedReplicas, MaxUnavailablePerWorkload, LocalStorage]`),
		withEvictor(`evictionPolicy: SoftEviction, namespaces: {exclude: [a]}, podProtections: {defaultDisabled: [BarePods, FailedBarePods, PodsWithLocalStorage]},
			migrationLimits: {evictQPS: 2.5, maxMigratingPerWorkload: 10%, objectLimiters: {namespace: {duration: 1m, maxMigrating: 4}}}`) + "  dryRun: true\ngracePeriodSeconds: 7",
	},
	"Koordinator with DefaultEvictor alone": {
		koordinator + strings.Replace(profile(taints, "", "minReplicas: 3"), "plugins: {", `plugins: {evict: &d {disabled: [{name: "*"}], enabled: [{name: DefaultEvictor}]}, filter: *d, `, 1),
		withEvictor("minReplicas: 3"),
	},
	"Koordinator with both filters": {
		strings.Replace(withMigration("evictLocalStoragePods: true, labelSelector: a=b, priorityThreshold: {value: 9}"), "plugins: {", "plugins: {filter: {enabled: [{name: DefaultEvictor}]}, ", 1) +
			"  - {name: DefaultEvictor, args: {ignorePvcPods: true, labelSelector: c=d, priorityThreshold: {value: 5}}}",
		withMigration("ignorePvcPods: true, labelSelector: 'a=b,c=d', priorityThreshold: {value: 5}"),
	},
	"LowNodeLoad's pools inherit": {
		withArgs("LowNodeLoad", "lowThresholds: {cpu: 30}, highThresholds: {cpu: 70}, anomalyCondition: {timeout: 2m}, nodePools: [{name: a, nodeSelector: p=a}]"),
		withArgs("LowNodeLoad", `lowThresholds: &l {cpu: 30}, highThresholds: &h {cpu: 70}, anomalyCondition: &c {timeout: 2m, consecutiveAbnormalities: 5},
			nodePools: [{name: a, nodeSelector: p=a, lowThresholds: *l, highThresholds: *h, anomalyCondition: *c}]`) + "metricsProviders: [{source: KubernetesMetrics}]",
	},
}

func TestEquivalentPoliciesConvertAlike(t *testing.T) {
	for name, pair := range equivalents {
		t.Run(name, func(t *testing.T) {
			p, problems := load(pair[0])
			wantProblems(t, problems)
			if diff := cmp.Diff(convert(t, mustLoad(t, pair[1])), convert(t, p)); diff != "" {
				t.Errorf("(-plain +this form):\n%s", diff)
			}
		})
	}
}

func TestKoordinatorSettingsThatDoNotCarryOver(t *testing.T) {
	_, problems := load(strings.Replace(withMigration("schedulerNames: [a], defaultJobTTL: 1h"), "EvictDirectly", "ReservationFirst", 1) + "leaderElection: {resourceName: koord}")
	wantProblems(t, problems, "7: warning: ReservationFirst", "7: warning: defaultJobTTL", "7: warning: schedulerNames", "8: warning: never takes another tool's Lease")
}

func TestKoordinatorsLimitsByWorkloadSize(t *testing.T) {
	type limits struct {
		InFlight int
		Every    time.Duration
		Frozen   bool
	}
	for _, tc := range []struct {
		args     string
		replicas int
		want     limits
	}{
		{"", 1, limits{1, 5 * time.Minute, true}},
		{"", 3, limits{1, 5 * time.Minute, false}},
		{"", 5, limits{2, 150 * time.Second, false}},
		{"", 11, limits{1, 5 * time.Minute, false}},
		{"", 100, limits{10, 30 * time.Second, false}},
		{"maxMigratingPerWorkload: 25%", 3, limits{1, 5 * time.Minute, false}},
		{"maxMigratingPerWorkload: 9", 4, limits{4, 75 * time.Second, true}},
		{"maxUnavailablePerWorkload: 2", 2, limits{1, 5 * time.Minute, true}},
		{"skipCheckExpectedReplicas: true, objectLimiters: {workload: {duration: 0s}}", 1, limits{1, 0, false}},
	} {
		m := mustLoad(t, withMigration(tc.args)).Profiles[0].Evictor.Migration
		inFlight, _ := m.MaxPerWorkload.Of(tc.replicas)
		bucket, _ := m.WorkloadBucket(tc.replicas)
		if got := (limits{inFlight, bucket.Every, m.Freezes(tc.replicas)}); got != tc.want {
			t.Errorf("{%s} with %d replicas: got %+v, want %+v", tc.args, tc.replicas, got, tc.want)
		}
	}
}

func TestScopeCovers(t *testing.T) {
	scope := mustLoad(t, withEvictor("namespaces: {exclude: [db]}, labelSelector: 'tier>1'")).Profiles[0].Evictor.Scope
	if !scope.Covers("web", map[string]string{"tier": "2"}) || scope.Covers("db", map[string]string{"tier": "2"}) || scope.Covers("web", nil) {
		t.Errorf("%+v covers the wrong pods", scope)
	}
	if !new(policy.Scope).Covers("any", nil) {
		t.Error("the zero scope must cover every pod")
	}
}

func TestAuditComparesThePolicyWithTheCluster(t *testing.T) { // D9
	p := mustLoad(t, withArgs(taints, "namespaces: {include: [shop, web]}")+"nodeSelector: pool=gpu\n")
	onlyWeb := func(namespace string) bool { return namespace == "web" }
	wantProblems(t, p.Audit(slices.Values([]map[string]string{{"pool": "cpu"}}), onlyWeb), "9: warning: matches no node", "7: warning: annotate namespace shop")
	wantProblems(t, p.Audit(slices.Values([]map[string]string{nil, {"pool": "gpu"}}), func(string) bool { return true }))
}
