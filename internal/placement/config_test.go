package placement

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	ct "reseat.dev/reseat/internal/cluster/clustertest"
)

const configHeader = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func argsOf(plugin, args string) string {
	return fmt.Sprintf("profiles: [{pluginConfig: [{name: %s, args: {%s}}]}]", plugin, args)
}

func pluginsOf(plugins string) string { return "profiles: [{plugins: {" + plugins + "}}]" }

var hardHostSpread = argsOf("PodTopologySpread",
	"defaultingType: List, defaultConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}]")

func TestConfiguredLandings(t *testing.T) {
	uneven := parts{ct.Node("a"), ct.Node("b").Label("disk", "ssd"), ct.Node("c"), load("b", 40), load("c", 80)}
	web, picky := ct.Pod("web"), ct.Pod("web").Prefers("disk", "ssd", 1)
	const packing = "profiles: [{schedulerName: packer, pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]}]"
	const ssd = "{matchExpressions: [{key: disk, operator: Exists}]}"
	checkLandings(t, map[string]landing{
		"a named profile":                   {cluster: uneven, config: packing, pod: ct.Pod("web").Edit(func(p *corev1.Pod) { p.Spec.SchedulerName = "packer" }), want: "c"},
		"leaves the default scheduler be":   {cluster: uneven, config: packing, pod: web, want: "a"},
		"a weight":                          {cluster: uneven, config: pluginsOf("score: {enabled: [{name: NodeResourcesFit, weight: 9}]}"), pod: picky, want: "a"},
		"a weight for all points":           {cluster: uneven, config: pluginsOf("multiPoint: {enabled: [{name: NodeResourcesFit, weight: 9}]}"), pod: picky, want: "a"},
		"no scores":                         {cluster: uneven, config: pluginsOf("score: {disabled: [{name: '*'}]}"), pod: picky, want: "a b c"},
		"one score":                         {cluster: uneven, config: pluginsOf("score: {disabled: [{name: '*'}], enabled: [{name: NodeResourcesFit}]}"), pod: picky, want: "a"},
		"a disabled filter":                 {cluster: uneven, config: pluginsOf("multiPoint: {disabled: [{name: NodeAffinity}]}"), pod: ct.Pod("web").Selects("disk", "ssd"), want: "a"},
		"an unknown plugin hides the score": {cluster: uneven, config: pluginsOf("score: {enabled: [{name: Trimaran}]}"), pod: web, want: "a b c"},
		"a shape": {cluster: uneven, pod: web, want: "b", config: argsOf("NodeResourcesFit", `scoringStrategy: {type: RequestedToCapacityRatio,
  requestedToCapacityRatio: {shape: [{utilization: 0, score: 0}, {utilization: 50, score: 10}, {utilization: 100, score: 0}]}}`)},
		"an added preference": {cluster: uneven, pod: web, want: "b", config: argsOf("NodeAffinity",
			"addedAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: "+ssd+"}]}")},
		"an added requirement": {cluster: parts{ct.Node("a")}, pod: web, want: "NoRoom: scheduler-enforced", config: argsOf("NodeAffinity",
			"addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: ["+ssd+"]}}")},
		"a hard default constraint": {cluster: parts{ct.Nodes("a", "b"), load("b", 80), web.Replicas("a")}, config: hardHostSpread, pod: web, want: "b"},
		"residents' preferences can be ignored": {
			cluster: parts{ct.Nodes("a", "b"), leaning(ghost("db"), "web", 1).On("a")}, pod: web, want: "a b",
			config: argsOf("InterPodAffinity", "ignorePreferredTermsOfExistingPods: true"),
		},
	})
}

func TestConfiguredSpread(t *testing.T) {
	for name, tc := range map[string]landing{
		"listed constraints select the owner's pods": {config: hardHostSpread, pod: ct.Pod("web"), want: "kubernetes.io/hostname app=web,pod-template-hash=r1"},
		"the system's are left out":                  {pod: ct.Pod("web")},
		"a pod's own come first":                     {config: hardHostSpread, pod: ct.Pod("web").Spreads(zone, corev1.ScheduleAnyway)},
		"a bare pod has no siblings":                 {config: hardHostSpread, pod: ct.Pod("web").Bare()},
	} {
		t.Run(name, func(t *testing.T) {
			tc.cluster = parts{ct.Pod("web").Owners(1)}
			got := ""
			for _, constraint := range tc.predictor(t).ConfiguredSpread(tc.pod.Shrunk().PodClass) {
				got += constraint.TopologyKey + " " + constraint.Selector.String()
			}
			if got != tc.want {
				t.Errorf("constraints are %q, want %q", got, tc.want)
			}
		})
	}
}

func TestConfigWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"leaderElection: {leaderElect: true}\nparallelism: 8":                      "",
		pluginsOf("postFilter: {enabled: [{name: Other}]}"):                        "",
		pluginsOf("multiPoint: {enabled: [{name: DefaultBinder}]}"):                "",
		argsOf("NodeResourcesFit", "apiVersion: v1, kind: NodeResourcesFitArgs"):   "",
		argsOf("DefaultPreemption", "minCandidateNodesAbsolute: 5"):                "",
		"extenders: [{urlPrefix: 'http://localhost'}]":                             "an extender",
		pluginsOf("filter: {enabled: [{name: A}]}, score: {enabled: [{name: A}]}"): `the plugin "A"`,
		pluginsOf("scores: {}"): `the extension point "scores"`,
		argsOf("NodeResourcesFit", "scoringStrategy: {type: Novel}"):                     `the scoring strategy "Novel"`,
		argsOf("NodeResourcesFit", "scoringStrategi: {}"):                                `the unknown field "scoringStrategi" of NodeResourcesFit`,
		argsOf("VolumeBinding", "shape: [{utilization: 0, score: 1}]"):                   "",
		pluginsOf("multiPoint: {enabled: [{name: GangScheduling}]}, placementScore: {}"): "",
	} {
		config, warnings, err := ParseConfig([]byte(configHeader + text))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		filtersOnly := config.profile(corev1.DefaultSchedulerName).filtersOnly
		if len(warnings) != min(len(want), 1) || !strings.Contains(strings.Join(warnings, ""), want) || filtersOnly != (want != "") {
			t.Errorf("%s: warnings are %q and filtersOnly is %t, want %q", text, warnings, filtersOnly, want)
		}
	}
}

func TestConfigErrors(t *testing.T) {
	ratio := func(shape string) string {
		return configHeader + argsOf("NodeResourcesFit", "scoringStrategy: {type: RequestedToCapacityRatio, requestedToCapacityRatio: {shape: ["+shape+"]}}")
	}
	for _, tc := range []struct{ text, want string }{
		{"", `kind is ""`},
		{"{", "not a KubeSchedulerConfiguration"},
		{"kind: DeschedulerPolicy", `kind is "DeschedulerPolicy"`},
		{"kind: KubeSchedulerConfiguration\napiVersion: v1", `apiVersion is "v1"`},
		{configHeader + "percentageOfNodesToScore: 101", "from 0 to 100"},
		{configHeader + "profiles: [{}, {schedulerName: default-scheduler}]", "two profiles"},
		{configHeader + pluginsOf("score: {enabled: [{name: ImageLocality, weight: -1}]}"), "negative"},
		{configHeader + argsOf("NodeResourcesFit", "scoringStrategy: 3"), "args of NodeResourcesFit"},
		{configHeader + argsOf("NodeResourcesBalancedAllocation", "resources: [{name: cpu, weight: 101}]"), "from 1 to 100"},
		{ratio(""), "needs a shape"},
		{ratio("{utilization: 5}, {utilization: 5}"), "must rise"},
		{ratio("{score: 11}"), "from 0 to 10"},
		{configHeader + argsOf("PodTopologySpread", "defaultConstraints: [{}]"), "defaultingType must be List"},
		{configHeader + argsOf("PodTopologySpread", "defaultingType: List, defaultConstraints: [{}]"), "needs a topologyKey"},
		{configHeader + argsOf("InterPodAffinity", "hardPodAffinityWeight: -1"), "from 0 to 100"},
		{configHeader + argsOf("NodeAffinity", "addedAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{}]}}]}"), "addedAffinity"},
	} {
		if _, _, err := ParseConfig([]byte(tc.text)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: error is %v, want %q", tc.text, err, tc.want)
		}
	}
}
