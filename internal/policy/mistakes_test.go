package policy_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// plainMistakes have one meaning, which is that of the policy beside them.
var plainMistakes = map[string]struct{ text, meant, warning string }{
	// D3
	"a balance plugin under deschedule": {strings.Replace(withArgs(lnu, bounds), "balance", "deschedule", 1), withArgs(lnu, bounds), "5: warning: plugins.balance.enabled"},
	"a plugin with no pluginConfig":     {v2 + "profiles: [{name: main, plugins: {deschedule: {enabled: [" + taints + "]}}}]", withTop(""), "3: warning: no entry in pluginConfig"},
	"the README's preEvictionFilter":    {strings.Replace(withTop(""), "plugins: {", "plugins: {preEvictionFilter: {enabled: [DefaultEvictor]}, ", 1), withTop(""), "5: warning: rename it to preevictionfilter"},
	"strategies under v1alpha2":         {strings.Replace(withParams(taints, ""), v1, v2, 1), withParams(taints, ""), "3: warning: reseat runs them"},
	"profiles under v1alpha1":           {v1 + profile(taints, "", ""), withTop(""), "3: warning: reseat runs them"},
	"a list with no enabled":            {strings.Replace(withTop(""), "{enabled: ["+taints+"]}", "["+taints+"]", 1), withTop(""), "5: warning: under enabled"},
	// D4
	"labels with no matchLabels":  {withArgs(taints, "labelSelector: {gpu: a}"), withArgs(taints, "labelSelector: {matchLabels: {gpu: a}}"), "7: warning: under matchLabels"},
	"labels beside matchLabels":   {withEvictor("labelSelector: {matchLabels: null, a: b}"), withEvictor("labelSelector: a=b"), "8: warning: under matchLabels"},
	"a node selector as a map":    {withTop("nodeSelector: {pool: web}"), withTop("nodeSelector: pool=web"), "9: warning: under matchLabels"},
	"matchLabels loose in params": {withParams(taints, "matchLabels: {a: b}"), withParams(taints, "labelSelector: a=b"), "4: warning: under labelSelector"},
	"matchLabels in podLifeTime": {withParams("PodLifeTime", "podLifeTime: {maxPodLifeTimeSeconds: 9, matchLabels: {a: b}}"),
		withParams("PodLifeTime", "podLifeTime: {maxPodLifeTimeSeconds: 9}, labelSelector: a=b"), "4: warning: under labelSelector"},
	"matchExpressions beside the selector": {withArgs(taints, "labelSelector: a=b, matchExpressions: [{key: c, operator: Exists}]"), withArgs(taints, "labelSelector: 'c,a=b'"), "7: warning: under labelSelector"},
	"an emptied namespace selector":        {withEvictor("namespaceLabelSelector: null, matchLabels: {a: b}"), withEvictor("namespaceLabelSelector: a=b"), "8: warning: under namespaceLabelSelector"},
	"exclude the following":                {withArgs(taints, "namespaces: {exclude the following: [a]}"), withArgs(taints, "namespaces: {exclude: [a]}"), "7: warning: rename it to exclude"},
	"namespaces as a list":                 {withArgs(taints, "namespaces: [a]"), withArgs(taints, "namespaces: {include: [a]}"), "7: warning: under include"},
	"one namespace for a list":             {withArgs(taints, "namespaces: {exclude: a}"), withArgs(taints, "namespaces: {exclude: [a]}"), "7: warning: list of one"},
	"namespaces on a load strategy":        {withArgs(lnu, bounds+", namespaces: {exclude: [a]}"), withArgs(lnu, bounds+", evictableNamespaces: {exclude: [a]}"), "7: warning: evictableNamespaces"},
	"an argument beside args":              {strings.Replace(withTop(""), "args: {}", "excludedTaints: [a]", 1), withArgs(taints, "excludedTaints: [a]"), "7: warning: indent it under args"},
	"namespaces beside params":             {strings.Replace(withParams(taints, ""), "params: {}", "namespaces: {include: [a]}", 1), withParams(taints, "namespaces: {include: [a]}"), "4: warning: directly under params"},
	"v1alpha2's threshold in params":       {withParams(taints, "priorityThreshold: {name: high}"), withParams(taints, "thresholdPriorityClassName: high"), "4: warning: thresholdPriorityClassName"},
	// D6
	"nodeFit among the thresholds' keys": {withParams(lnu, "nodeResourceUtilizationThresholds: {nodeFit: true, "+bounds+"}"),
		withParams(lnu, "nodeFit: true, nodeResourceUtilizationThresholds: {"+bounds+"}"), "4: warning: directly under params"},
	"nodeFit in a strategy's args":     {withArgs(taints, "nodeFit: true"), withTop(""), "7: warning: args of DefaultEvictor"},
	"nodeFit as a resource":            {withArgs(lnu, "thresholds: {cpu: 20, nodeFit: true}, targetThresholds: {cpu: 50}"), withArgs(lnu, bounds), "7: warning: args of DefaultEvictor"},
	"nodeFit as a label":               {withArgs(taints, "labelSelector: {matchLabels: {a: b, nodeFit: true}}"), withArgs(taints, "labelSelector: a=b"), "7: warning: args of DefaultEvictor"},
	"a strategy under one that is off": {withParams(taints, "") + "  PodLifeTime: {enabled: false, RemoveDuplicates: {enabled: true}}", withParams(taints, ""), "5: warning: directly under strategies"},
	"a name for the policy":            {withTop("name: prod"), withTop(""), "9: warning: is ignored"},
	"a leftover that evicts more":      {withTop("evictLocalStoragePods: true"), withTop(""), "9: warning: args of DefaultEvictor"},
	"a leftover that protects":         {withTop("ignorePvcPods: true"), withEvictor("ignorePvcPods: true"), "9: warning: applied to every profile"},
	"v1alpha1's group in args":         {withArgs(lnu, "nodeResourceUtilizationThresholds: {"+bounds+"}"), withArgs(lnu, bounds), "7: warning: directly under args"},
	"includeSoftConstraints":           {withArgs(spread, "includeSoftConstraints: true"), withArgs(spread, "constraints: [ScheduleAnyway, DoNotSchedule]"), "7: warning: under constraints"},
	"another strategy's threshold":     {withArgs("HighNodeUtilization", bounds), withArgs("HighNodeUtilization", "thresholds: {cpu: 20}"), "7: warning: args of LowNodeUtilization"},
	// Others.
	"a key in another case":      {withArgs("RemoveFailedPods", "minPodLifeTimeSeconds: 0"), withArgs("RemoveFailedPods", "minPodLifetimeSeconds: 0"), "7: warning: rename it"},
	"a value in another case":    {withEvictor("noEvictionPolicy: mandatory"), withEvictor("noEvictionPolicy: Mandatory"), "8: warning: read as Mandatory"},
	"a duration for seconds":     {withArgs("PodLifeTime", "maxPodLifeTimeSeconds: 2h"), withArgs("PodLifeTime", "maxPodLifeTimeSeconds: 7200"), "7: warning: 7200 seconds"},
	"a percent sign":             {withArgs(lnu, "thresholds: {cpu: 20%}, targetThresholds: {cpu: 50}"), withArgs(lnu, bounds), "7: warning: percent sign"},
	"a harmless misspelling":     {withEvictor("evictLocalStoragePod: true"), withTop(""), "8: warning: did you mean evictLocalStoragePods"},
	"another tool's setting":     {withTop("tracing: {serviceNamespace: x}"), withTop(""), "9: warning: --otel"},
	"an unknown top-level key":   {withTop("owner: platform"), withTop(""), "9: warning: is ignored"},
	"a configured, idle plugin":  {withTop("  - {name: RemoveDuplicates}"), withTop(""), "9: warning: not enabled"},
	"an idle plugin of a fork":   {withTop("  - {name: LoadAware}"), withTop(""), "9: warning: is ignored"},
	"usage with no provider":     {withArgs("Rebalance", "metricsUtilization: {metricsServer: true}"), withArgs("Rebalance", "metricsUtilization: {source: KubernetesMetrics}") + "metricsCollector: {enabled: true}", "7: warning: turns it on"},
	"both ways of protecting":    {withEvictor("ignorePvcPods: true, podProtections: {extraEnabled: [PodsWithoutPDB]}"), withEvictor("podProtections: {extraEnabled: [PodsWithPVC, PodsWithoutPDB]}"), "8: warning: both apply"},
	"a strategy without enabled": {withParams(taints, "") + "  RemoveDuplicates: {params: {}}", withParams(taints, ""), "5: warning: does not run"},
	"enabled and disabled":       {strings.Replace(withTop(""), "plugins: {", "plugins: {sort: {disabled: [Rebalance]}, balance: {enabled: [Rebalance]}, ", 1), withTop(""), "5: warning: both enabled and disabled"},
}

func TestAMistakeWithOneMeaningIsTakenAsMeant(t *testing.T) {
	for name, tc := range plainMistakes {
		t.Run(name, func(t *testing.T) {
			p, problems := load(tc.text)
			wantProblems(t, problems, tc.warning)
			if diff := cmp.Diff(convert(t, mustLoad(t, tc.meant)), convert(t, p)); diff != "" {
				t.Errorf("(-meant +read):\n%s", diff)
			}
		})
	}
}

var refusals = map[string]struct{ text, problem string }{
	// D5
	"a misspelt limit":             {withTop("maxNoOfPodsToEvictPerNod: 1"), "9: error: did you mean maxNoOfPodsToEvictPerNode?"},
	"an invented limit":            {withTop("maxEvictions: 1"), "9: error: maxNoOfPodsToEvictTotal"},
	"a limit in an unknown key":    {withTop("settings: {maxNoOfPodsToEvictTotal: 1}"), "9: error: unknown key"},
	"a limit in the evictor":       {withEvictor("maxNoOfPodsToEvictPerNode: 1"), "8: error: at the top level"},
	"a limit in a strategy's args": {withArgs(taints, "maxNoOfPodsToEvictPerNode: 1"), "7: error: at the top level"},
	"a fork's plugin, configured":  {withArgs("VendorBalance", ""), "5: error: unknown plugin"},
	"a misspelt name to disable":   {"preset: cost\nprofiles: [{plugins: {balance: {disabled: [Consolidat]}}}]", "2: error: did you mean Consolidate?"},
	"OpenShift's resource":         {"apiVersion: operator.openshift.io/v1\nkind: KubeDescheduler\nspec: {profiles: [AffinityAndTaints]}", "1: error: get configmap cluster"},
	"a later setting in v1alpha1":  {withParams(taints, "minReplicas: 2"), "4: error: reseat convert"},
	"a limit beside Helm's key":    {"maxNoOfPodsToEvictTotal: 1\ndeschedulerPolicy:\n" + indent(cleanBody, 2), "1: error: under deschedulerPolicy"},
	"a misspelt exclude":           {withArgs(taints, "namespaces: {exlude: [a]}"), "7: error: did you mean exclude?"},
	"a misspelt key in params":     {withParams(taints, "namespace: {exclude: [a]}"), "4: error: did you mean namespaces?"},
	"a misspelt params":            {strings.Replace(withParams(taints, "namespaces: [a]"), "params", "parms", 1), "4: error: did you mean params"},
	"a misspelt pluginConfig":      {strings.Replace(withTop(""), "pluginConfig", "pluginConfigs", 1), "6: error: did you mean pluginConfig?"},
	"a misspelt matchLabels":       {withArgs(taints, "labelSelector: {matchLabel: {a: b}}"), "7: error: did you mean matchLabels?"},
	"a misspelt required key":      {withArgs("RemovePodsHavingTooManyRestarts", "podRestartTreshold: 3"), "7: error: did you mean podRestartThreshold?"},
	"a misspelt evictor":           {withTop("  - {name: DefaultEvicter, args: {ignorePvcPods: true}}"), "9: error: did you mean DefaultEvictor?"},
	"a misspelt protection":        {withEvictor("podProtections: {extraEnabled: [PodsWithPVCs]}"), "8: error: did you mean PodsWithPVC?"},
	"a misspelt resource":          {withArgs(lnu, "thresholds: {memroy: 20}, targetThresholds: {memory: 50}"), "7: error: did you mean memory?"},
	"a misspelt state":             {withArgs("PodLifeTime", "states: [Pendin]"), "7: error: did you mean Pending?"},
	"a top-level namespaces":       {withTop("namespaces: {exclude: [a]}"), "9: error: args of DefaultEvictor"},
	"a protection in a strategy":   {withArgs(taints, "thresholdPriority: 100"), "7: error: priorityThreshold.value"},
	"another strategy's filter":    {withArgs(taints, "excludeOwnerKinds: [Job]"), "7: error: args of RemoveFailedPods or"},
	"an unknown argument":          {withArgs(taints, "app: web"), "7: error: unknown key"},
	"a selector that cannot match": {withTop(`nodeSelector: "role=a,role=b"`), "9: error: role in (a,b)"},
	"a label present and absent":   {withEvictor(`labelSelector: "a,!a"`), "8: error: can never match"},
	"a selector in YAML's syntax":  {withTop(`nodeSelector: "role: a"`), "9: error: not a label selector"},
	"an operator with no values":   {withEvictor("labelSelector: {matchExpressions: [{key: a, operator: In}]}"), "8: error: not a label selector"},
	"include with exclude":         {withArgs(taints, "namespaces: {include: [a], exclude: [b]}"), "7: error: keep one"},
	"a wildcard namespace":         {withArgs(taints, "namespaces: {exclude: [kube-*]}"), "7: error: exact name"},
	"a blank namespace":            {withArgs(taints, `namespaces: {include: [""]}`), "7: error: empty item"},
	"a taint with its effect":      {withArgs(taints, `excludedTaints: ["a=b:NoSchedule"]`), "7: error: no effect"},
	"a second, stricter evictor":   {withTop("  - {name: DefaultEvictor, args: {ignorePvcPods: true}}"), "9: error: after line 8"},
	// D7
	"a fork's plugin":                 {v2 + "profiles: [{plugins: {balance: {enabled: [LoadAware]}}}]", `3: error: unknown plugin "LoadAware"`},
	"a fork's strategy":               {withParams("LoadAware", ""), `4: error: unknown plugin "LoadAware"`},
	"a plugin only Koordinator has":   {strings.Replace(withMigration(""), taints, "FragmentationAware", 1), "5: error: FragmentationAware is not supported"},
	"a threshold above its target":    {withArgs(lnu, "thresholds: {cpu: 60}, targetThresholds: {cpu: 50}"), "7: error: (60) is above"},
	"a threshold with no target":      {withArgs(lnu, "thresholds: {cpu: 20, pods: 5}, targetThresholds: {cpu: 50}"), "7: error: pods is in thresholds"},
	"a threshold over 100":            {withArgs(lnu, "thresholds: {cpu: 120}, targetThresholds: {cpu: 50}"), "7: error: not a percentage"},
	"a threshold of NaN":              {withArgs(lnu, "thresholds: {cpu: NaN}, targetThresholds: {cpu: 50}"), "7: error: not a number"},
	"a lifetime with no filter":       {withArgs("PodLifeTime", ""), "7: error: every pod would match"},
	"a lifetime that overflows":       {withArgs("PodLifeTime", "maxPodLifeTimeSeconds: 1e18"), "7: error: too large"},
	"a negative limit":                {withTop("maxNoOfPodsToEvictTotal: -1"), "9: error: 0 or more"},
	"an age with no unit":             {withEvictor("minPodAge: 300"), "8: error: with a unit"},
	"two priority thresholds":         {withParams(taints, "thresholdPriority: 1, thresholdPriorityClassName: a"), "4: error: keep one"},
	"a query with no provider":        {withArgs("Rebalance", "metricsUtilization: {source: Prometheus, prometheus: {query: up}}"), "7: error: metricsProviders"},
	"a provider with no address":      {withTop("metricsProviders: [{source: Prometheus}]"), "9: error: prometheus.url"},
	"a window in no zone":             {withTop("windows: [{start: '01:00', end: '02:00', timeZone: Mars/Base}]"), "9: error: not a time zone"},
	"a window with no end":            {withTop("windows: [{start: '01:00'}]"), "9: error: a start and an end"},
	"an empty file":                   {"", "1: error: empty"},
	"a file of comments":              {"# later\n---\n", "1: error: empty"},
	"another kind of file":            {"apiVersion: v1\nkind: Service\n", "1: error: no policy found"},
	"an empty ConfigMap key":          {configMap + "  policy.yaml: |\n" + clean, "4: error: indentation"},
	"an unknown version":              {strings.Replace(clean, "v1alpha2", "v2", 1), "1: error: unknown apiVersion"},
	"two policies":                    {withTop("---") + clean, "10: error: second policy"},
	"a repeated key":                  {withTop("dryRun: true\ndryRun: false"), "10: error: repeated from line 9"},
	"a code fence":                    {"```yaml\n" + clean + "```\n", "1: error: code fence"},
	"a strategy switched off in args": {withArgs(taints, "enabled: false"), "7: error: under plugins"},
	"a tab":                           {v2 + "profiles:\n\t- name: a\n", "4: error: tab"},
	"an unrendered variable":          {withTop("maxNoOfPodsToEvictTotal: ${max}"), "9: error: unrendered"},
	"a variable in flow style":        {withArgs(taints, "namespaces: {include: [${ns}]}"), "7: error: unrendered"},
	"an unrendered Helm value":        {withTop("nodeSelector: {{ .Values.nodes }}"), "9: error: unrendered"},
	"an unknown anchor":               {withTop("nodeSelector: *nodes"), "9: error: define the anchor"},
	"a file over 1 MiB":               {clean + strings.Repeat("#", 1<<20), "1: error: 1 MiB"},
	"runaway aliases":                 {billionLaughs(), "1: error: aliases"},
	"an alias of itself":              {"a: &a [*a]", "1: error: aliases"},
}

func billionLaughs() string {
	text := "{a0: &a0 [x]"
	for i := range 20 {
		text += fmt.Sprintf(", a%d: &a%[1]d [%s]", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	return text + "}"
}

func TestAMistakeThatCouldEvictMoreIsRefused(t *testing.T) {
	for name, tc := range refusals {
		t.Run(name, func(t *testing.T) {
			p, problems := load(tc.text)
			if p != nil {
				t.Error("the policy was accepted")
			}
			wantProblems(t, problems, tc.problem)
		})
	}
}

func TestAPasteThatLostItsIndentationIsRefused(t *testing.T) {
	for _, text := range []string{clean, v1 + "strategies:\n  RemoveDuplicates:\n    enabled: true\n"} {
		p, problems := load(regexp.MustCompile(`(?m)^ +`).ReplaceAllString(text, ""))
		if p != nil || !strings.Contains(fmt.Sprint(problems), "indentation") {
			t.Errorf("accepted is %t, with problems %v", p != nil, problems)
		}
	}
}

func TestAllMistakesComeAtOnce(t *testing.T) {
	_, problems := load(v2 + profile("RemovePodsHavingTooManyRestarts", "states: [Lost]", "minPodAge: soon") + "nodeSelector: ${nodes}\ntracing: {}\n")
	wantProblems(t, problems, "7: error: Lost", "7: error: podRestartThreshold is missing", "8: error: soon", "9: error: unrendered", "10: warning: tracing")
}

func TestMessagesStayText(t *testing.T) {
	_, problems := load(withArgs(lnu, `thresholds: {"\e[2J/\n": 20}, targetThresholds: {cpu: 50}`))
	if text := fmt.Sprint(problems); !strings.Contains(text, `\x1b[2J`) || strings.ContainsAny(text, "\x1b\n") {
		t.Errorf("control characters are not escaped in %q", text)
	}
}

func TestLegalButSurprising(t *testing.T) { // D9
	both := strings.Replace(withArgs(lnu, bounds), "["+lnu, "[HighNodeUtilization, "+lnu, 1) + "  - {name: HighNodeUtilization, args: {thresholds: {cpu: 20}}}\n"
	for text, warning := range map[string]string{
		both: "7: warning: HighNodeUtilization empties",
		withArgs(lnu, "useDeviationThresholds: true, thresholds: {cpu: 20}, targetThresholds: {cpu: 80}"): "7: warning: 80 points above",
		withArgs("HighNodeUtilization", "thresholds: {cpu: 0.2}"):                                         "7: warning: write 20",
		withArgs(taints, "includedTaints: []"):                                                            "7: warning: nothing will move",
		withTop("maxNoOfPodsToEvictTotal: 0"):                                                             "9: warning: no eviction at all",
		withEvictor("evictSystemCriticalPods: true, priorityThreshold: {value: 0}"):                       "8: warning: still applies",
		v2: "1: warning: enables no strategy",
	} {
		p, problems := load(text)
		wantProblems(t, problems, warning)
		convert(t, p)
	}
}
