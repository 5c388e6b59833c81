package policy_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

const cleanBody = `maxNoOfPodsToEvictPerNode: 3
profiles:
- name: main
  pluginConfig:
  - name: PodLifeTime
    args:
      maxPodLifeTimeSeconds: 604800
      includingInitContainers: true
      namespaces:
        include: [shop, web]
  plugins:
    deschedule:
      enabled: [PodLifeTime]
`

const (
	clean     = v2 + cleanBody
	configMap = "apiVersion: v1\nkind: ConfigMap\ndata:\n"
)

func cleanForms(t testing.TB) map[string]string {
	t.Helper()
	asJSON, err := yaml.YAMLToJSON([]byte(clean))
	if err != nil {
		t.Fatal(err)
	}
	utf16LE, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+clean)))
	if err != nil {
		t.Fatal(err)
	}
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	values := "deschedulerPolicy:\n" + indent(cleanBody, 2)
	application := "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec:\n  source:\n    helm:\n"
	return map[string]string{
		"a ConfigMap":                  configMap + "  policy.yaml: |\n" + indent(clean, 4),
		"a ConfigMap with another key": configMap + "  descheduler.yml: |-\n" + indent(clean, 4) + "  notes: 'profiles: {'\n",
		"a ConfigMap with a backup":    configMap + "  policy.yaml: |\n" + indent(clean, 4) + "  old.yaml: |\n" + indent(withTop(""), 4),
		"a ConfigMap in one string":    configMap + fmt.Sprintf("  policy.yaml: %q\n", clean),
		"a ConfigMap that was applied": configMap + "  policy.yaml: |\n" + indent(clean, 4) + fmt.Sprintf("metadata: {annotations: {last-applied: %q}}\n", withTop("")),
		"a List":                       "apiVersion: v1\nkind: List\nitems:\n-\n" + indent(configMap+"  policy.yaml: |\n"+indent(clean, 4), 2),
		"several documents":            "---\n# nothing\n---\nkind: KubeSchedulerConfiguration\nprofiles: [{}]\n---\n" + clean + "...\n---\nkind: Service\n",
		"Helm values":                  "kind: CronJob\nnodeSelector: {a: b}\nimage: {tag: '${TAG}'}\ncmdOptions: {v: 3, dry-run: false}\nsuspend: false\n" + values,
		"a subchart's values":          "global: {}\nprofiles: [dev]\ndescheduler:\n" + indent(values, 2),
		"values that unset strategies": values + "  strategies: null\n",
		"a HelmRelease":                "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nspec:\n  values:\n" + indent(values, 4),
		"an Application's values":      application + "      values: |\n" + indent(values, 8),
		"an Application's object":      application + "      valuesObject:\n" + indent(values, 8),
		"JSON":                         string(asJSON),
		"JSON with tabs":               strings.NewReplacer("{", "{\n\t", ",", ",\n\t").Replace(string(asJSON)),
		"CRLF":                         edit("\n", "\r\n"),
		"a byte-order mark":            "\ufeff" + clean,
		"UTF-16":                       string(utf16LE),
		"a Latin-1 comment":            "# caf\xe9\n" + clean,
		"no-break spaces":              edit("  ", "\u00a0 "),
		"no final newline":             strings.TrimSpace(clean),
		"a quoted key":                 edit("apiVersion:", `"apiVersion" :`),
		"quoted scalars":               edit("604800", `"604800"`, "true", `'true'`),
		"Helm's exponent":              edit("604800", "6.048e+05"),
		"YAML 1.1's yes":               edit("true", "yes"),
		"another order and a repeat":   edit("[shop, web]", "[web, shop, web]"),
		"explicit nulls":               edit("    args:\n", "    args:\n      states: ~\n      labelSelector:\n", "    deschedule:", "    balance: {enabled: null}\n    deschedule:") + "nodeSelector: null\n",
		"explicit defaults":            edit("  pluginConfig:\n", "  pluginConfig:\n  - {name: DefaultEvictor, args: {ignorePvcPods: false, noEvictionPolicy: Preferred, minReplicas: 1}}\n"),
		"anchors and a merge":          "x-scope: &s {namespaces: {include: [shop, web]}, maxPodLifeTimeSeconds: 1}\n" + edit("      namespaces:\n        include: [shop, web]\n", "      <<: *s\n", "name: PodLifeTime", "name: &n PodLifeTime", "[PodLifeTime]", "[*n]"),
	}
}

func TestEveryFormOfAPolicyMeansTheSame(t *testing.T) { // D1, D2
	want := convert(t, mustLoad(t, clean))
	for name, text := range cleanForms(t) {
		t.Run(name, func(t *testing.T) {
			p, problems := load(text)
			wantProblems(t, problems)
			if diff := cmp.Diff(want, convert(t, p)); diff != "" {
				t.Errorf("(-clean +this form):\n%s", diff)
			}
		})
	}
}

func TestLinesCountFromTheTopOfTheFile(t *testing.T) {
	broken := clean + "maxNoOfPodsToEvictTotal: many\n"
	for name, text := range map[string]string{
		"a ConfigMap":            configMap + "  policy.yaml: |\n\n" + indent(broken, 4),
		"one quoted string":      configMap + fmt.Sprintf("  policy.yaml: %q\n", broken),
		"a second document":      "kind: Service\n---\n" + broken,
		"a string in a string":   "kind: Application\nvalues: |\n  # values\n  deschedulerPolicy: |\n" + indent(broken, 4),
		"a syntax error in text": configMap + "  policy.yaml: |\n" + indent(clean+"a: many: b\n", 4),
	} {
		t.Run(name, func(t *testing.T) {
			before, _, _ := strings.Cut(text, "many")
			_, problems := load(text)
			wantProblems(t, problems, fmt.Sprintf("%d: error: ", strings.Count(before, "\n")+1))
		})
	}
}

func TestShapeTellsTheFormat(t *testing.T) {
	for text, want := range map[string]policy.Format{
		cleanBody: policy.Plain,
		"strategies: {RemoveDuplicates: {enabled: true}}":  policy.Legacy,
		strings.TrimPrefix(withMigration(""), koordinator): policy.Koordinator,
	} {
		p, problems := load(text)
		wantProblems(t, problems, "1: warning: apiVersion is missing")
		if p.Format != want {
			t.Errorf("format of %q is %q, want %q", text, p.Format, want)
		}
	}
}

func TestTheChartsOwnValues(t *testing.T) {
	for values, tc := range map[string]struct {
		window   time.Duration
		problems []string
	}{
		`schedule: "*/15 * * * *"`: {window: 15 * time.Minute},
		`schedule: "*/7 * * * *"`:  {window: 7 * time.Minute},
		"kind: Deployment":         {window: 5 * time.Minute},
		`schedule: "@hourly"`:      {window: time.Hour},
		"kind: Deployment\nschedule: '0 * * * *'\ndeschedulingInterval: 10m": {window: 10 * time.Minute},
		"kind: CronJob\nschedule: '0 * * * *'\ndeschedulingInterval: 10m":    {window: time.Hour},
		`schedule: "0 3 * * *"`:            {24 * time.Hour, []string{"1: warning: any time of day"}},
		`schedule: "*/5 9-17 * * MON-FRI"`: {5 * time.Minute, []string{"1: warning: set windows"}},
		`schedule: "TZ=x"`:                 {0, []string{"1: warning: not a cron schedule"}},
		`schedule: "0 0 30 2 *"`:           {0, []string{"1: warning: not a cron schedule"}},
		"suspend: true":                    {0, []string{"1: warning: reseat pause"}},
		"cmdOptions:\n  dry-run:":          {0, []string{"2: warning: --dry-run"}},
	} {
		t.Run(values, func(t *testing.T) {
			p, problems := load(values + "\ndeschedulerPolicy:\n" + indent(cleanBody, 2))
			wantProblems(t, problems, tc.problems...)
			if p.Limits.Window != tc.window {
				t.Errorf("limitWindow is %s, want %s", p.Limits.Window, tc.window)
			}
		})
	}
}

func TestWhatHelmWouldMergeIntoAnOldChartsValuesIsSaid(t *testing.T) {
	const others = "2: warning: does not add the chart's strategies"
	inValues := func(strategy string) string { return "deschedulerPolicy:\n  strategies:\n    " + strategy }
	const thresholds = "nodeResourceUtilizationThresholds: {thresholds: {cpu: 20, memory: 20, pods: 20}, targetThresholds: {cpu: 50, memory: 50, pods: 50}}"
	for _, tc := range []struct {
		text, meant string
		problems    []string
	}{
		{inValues(taints + ": {enabled: true}"), withParams(taints, ""), []string{others}},
		{inValues(lnu + ": {enabled: true}"), withParams(lnu, thresholds), []string{others, "3: warning: the chart's thresholds: {cpu: 20"}},
		{
			inValues(lnu + ": {enabled: true, params: {nodeResourceUtilizationThresholds: {" + bounds + "}}}"),
			withParams(lnu, "nodeResourceUtilizationThresholds: {"+bounds+"}"), []string{others, "3: warning: thresholds.memory: 20"},
		},
	} {
		p, problems := load(tc.text)
		wantProblems(t, problems, tc.problems...)
		if p == nil || convert(t, p) != convert(t, mustLoad(t, tc.meant)) {
			t.Errorf("%s\nis not read as\n%s", tc.text, tc.meant)
		}
	}
}

func TestValuesOfReseatsOwnChart(t *testing.T) {
	const limited = "preset: homelab\nmaxNoOfPodsToEvictTotal: 3"
	for values, meant := range map[string]string{
		"preset: homelab\npolicy: {maxNoOfPodsToEvictTotal: 3}":               limited,
		"kind: Job\npreset: homelab\npolicy: |\n  maxNoOfPodsToEvictTotal: 3": limited,
		"preset: cost\nsurge: true":                                           "preset: cost",
		read(t, "../../deploy/chart/values.yaml"):                             "preset: default",
		"preset: default\npolicy:\n" + indent(clean, 2):                       clean,
		"preset: default\nprofiles: [{pluginConfig: [{name: DefaultEvictor, args: {evictLocalStoragePods: false}}]}]": "preset: default\n" +
			"profiles: [{pluginConfig: [{name: DefaultEvictor, args: {podProtections: {extraEnabled: [PodsWithEmptyDir]}}}]}]",
	} {
		if diff := cmp.Diff(convert(t, mustLoad(t, meant)), convert(t, mustLoad(t, values))); diff != "" {
			t.Errorf("%.80s\n(-meant +read):\n%s", values, diff)
		}
	}
}

func TestLoadConfigMapChoosesTheKey(t *testing.T) {
	for name, tc := range map[string]struct {
		data  map[string]string
		loads bool
	}{
		"the usual key":    {map[string]string{"policy.yaml": clean, "README": "hello"}, true},
		"the only key":     {map[string]string{"mine": clean}, true},
		"two unusual keys": {map[string]string{"a": clean, "b": clean}, false},
		"no key":           {nil, false},
	} {
		if p, problems := policy.DefaultPreset.LoadConfigMap("ns/name", tc.data, strategies.Catalog); (p != nil) != tc.loads || (len(problems) == 0) != tc.loads {
			t.Errorf("%s: loaded is %t, with problems %v", name, p != nil, problems)
		}
	}
}
