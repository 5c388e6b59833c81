package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

// Each header is two lines long.
const (
	v2          = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n"
	v1          = "apiVersion: descheduler/v1alpha1\nkind: DeschedulerPolicy\n"
	koordinator = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerConfiguration\n"

	taints = "RemovePodsViolatingNodeTaints"
	spread = "RemovePodsViolatingTopologySpreadConstraint"
	lnu    = "LowNodeUtilization"
	bounds = "thresholds: {cpu: 20}, targetThresholds: {cpu: 50}"
)

// profile is a policy's profiles with one strategy. After a header, the
// strategy's args are on line 7 and the evictor's on line 8.
func profile(strategy, args, evictor string) string {
	point := policy.Deschedule
	for _, entry := range strategies.Catalog {
		if entry.Name == strategy {
			point = entry.Point
		}
	}
	return fmt.Sprintf(`profiles:
- name: main
  plugins: {%s: {enabled: [%s]}}
  pluginConfig:
  - {name: %[2]s, args: {%s}}
  - {name: DefaultEvictor, args: {%s}}
`, point, strategy, args, evictor)
}

func withArgs(strategy, args string) string { return v2 + profile(strategy, args, "") }
func withEvictor(args string) string        { return v2 + profile(taints, "", args) }

// withTop has its extra text on line 9.
func withTop(text string) string { return withArgs(taints, "") + text + "\n" }

// withParams is a v1alpha1 policy with its params on line 4.
func withParams(strategy, params string) string {
	return v1 + fmt.Sprintf("strategies:\n  %s: {enabled: true, params: {%s}}\n", strategy, params)
}

// withMigration is a Koordinator policy with MigrationController's args on line 7.
func withMigration(args string) string {
	return koordinator + fmt.Sprintf(`profiles:
- name: main
  plugins: {deschedule: {enabled: [{name: %s}]}}
  pluginConfig:
  - {name: MigrationController, args: {defaultJobMode: EvictDirectly, %s}}
`, taints, args)
}

func indent(text string, spaces int) string {
	pad := strings.Repeat(" ", spaces)
	return pad + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+pad) + "\n"
}

func load(text string) (*policy.Policy, []policy.Problem) {
	return policy.Load("p.yaml", []byte(text), strategies.Catalog)
}

func mustLoad(t testing.TB, text string) *policy.Policy {
	t.Helper()
	p, problems := load(text)
	if p == nil {
		t.Fatalf("refused: %v\n%s", problems, text)
	}
	return p
}

// convert returns the plain form, having checked that it converts to itself.
func convert(t testing.TB, p *policy.Policy) string {
	t.Helper()
	marshal := func(p *policy.Policy) string {
		text, err := policy.Marshal(p, strategies.Catalog)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	text := marshal(p)
	again := mustLoad(t, text)
	if diff := cmp.Diff(text, marshal(again)); diff != "" {
		t.Fatalf("converting twice changed the text (-first +second):\n%s", diff)
	}
	// The text could be stable and still have lost a setting.
	printed := cmp.Options{
		cmp.Comparer(func(a, b policy.Selector) bool { return a.String() == b.String() }),
		cmp.Comparer(func(a, b policy.Replicas) bool { return a == b }),
		cmp.Comparer(func(a, b policy.Zone) bool { return a.String() == b.String() }),
		cmp.FilterPath(func(path cmp.Path) bool {
			name := path.String()
			return name == "source" || name == "Format" || name == "Differences" || name == "IsDefault" || name == "Preset"
		}, cmp.Ignore()),
	}
	if diff := cmp.Diff(p, again, printed); diff != "" {
		t.Fatalf("converting changed the meaning (-before +after):\n%s", diff)
	}
	return text
}

// wantProblems checks each problem against a "line: severity: words", in order.
func wantProblems(t *testing.T, got []policy.Problem, want ...string) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d problems, want %q:\n%v", len(got), want, got)
	}
	for i, p := range got {
		head := fmt.Sprintf("%d: %s: ", p.Line, p.Severity)
		if words, ok := strings.CutPrefix(want[i], head); !ok || !strings.Contains(p.String(), words) || p.Fix == "" || p.File != "p.yaml" {
			t.Errorf("got %s\nwant %s", p, want[i])
		}
	}
}
