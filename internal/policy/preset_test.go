package policy_test

import (
	"strings"
	"testing"

	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

func TestAPolicyGoesOnTopOfAPreset(t *testing.T) {
	const evictor = "{preset: homelab, profiles: [{pluginConfig: [{name: DefaultEvictor, args: {podProtections: %s}}]}]}"
	for name, tc := range map[string]struct {
		flag       policy.Preset
		text       string
		has, lacks string
	}{
		"one setting alone":          {"", "{allowOtherArchitectures: true}", "PodsWithPVCUnlessEnabled", "RemoveFailedPods"},
		"on the flag's preset":       {policy.Homelab, "{allowOtherArchitectures: true}", "RemoveFailedPods", "PodsWithPVCUnlessEnabled"},
		"a policy with no preset":    {"", v2 + "profiles: [{name: p, pluginConfig: [{name: Rebalance}], plugins: {balance: {enabled: [Rebalance]}}}]", "Rebalance", "RemoveDuplicates"},
		"one argument of a strategy": {"", "{preset: default, profiles: [{pluginConfig: [{name: Rebalance, args: {startGap: 10}}]}]}", "startGap: 10\n          skipAutoscaledNodes: true", "stopGap"},
		"a strategy turned off":      {"", "{preset: default, profiles: [{plugins: {balance: {disabled: [Rebalance]}}}]}", "RemoveDuplicates", "Rebalance"},
		"one more protection lifted": {"", strings.Replace(evictor, "%s", "{defaultDisabled: [SystemCriticalPods]}", 1), "PodsWithNodeFiles\n              - SystemCriticalPods", "BarePods"},
		"a protection put back":      {"", strings.Replace(evictor, "%s", "{extraEnabled: [PodsWithEmptyDir]}", 1), "StorageEnginePods", "PodsWithEmptyDir"},
	} {
		p, problems := tc.flag.Load("policy.yaml", []byte(tc.text), strategies.Catalog)
		if len(problems) > 0 {
			t.Errorf("%s: %v", name, problems)
			continue
		}
		if got := convert(t, p); !strings.Contains(got, tc.has) || strings.Contains(got, tc.lacks) {
			t.Errorf("%s: want %q and no %q in:\n%s", name, tc.has, tc.lacks, got)
		}
	}
}

func TestEachPresetIsKnownAgainOnceItIsWrittenOut(t *testing.T) {
	for _, name := range policy.Presets() {
		written := mustLoad(t, convert(t, policy.Preset(name).Policy(strategies.Catalog)))
		if known := policy.AsPreset(written, strategies.Catalog); string(known.Preset) != name {
			t.Errorf("%s is taken for %q", name, known.Preset)
		}
	}
}

func TestMistakesAboutPresets(t *testing.T) {
	for text, want := range map[string]string{
		"preset: homlab": `unknown preset "homlab"`,
		"{preset: homelab, strategies: {RemoveDuplicates: {enabled: true}}}": "can go on top of a preset",
		"{preset: homelab, profiles: 3}":                                     "profiles is a single value",
	} {
		if p, problems := load(text); p != nil || !strings.Contains(problems[0].String(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, problems, want)
		}
	}
}
