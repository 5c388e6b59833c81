// Package policytest writes short policies for tests.
package policytest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"reseat.dev/reseat/internal/policy"
)

// Enabling loads a policy of one profile. Each part is a plugin's name, a name
// with its arguments as in "PodLifeTime: {states: [Pending]}", or a top-level
// setting as in "evictWithoutRoom: true".
func Enabling(t testing.TB, catalog policy.Catalog, parts ...string) *policy.Policy {
	t.Helper()
	text := "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n"
	var configs []string
	enabled := map[policy.Point][]string{}
	for _, part := range parts {
		name, args, _ := strings.Cut(part, ":")
		at := slices.IndexFunc(catalog, func(entry policy.Entry) bool { return entry.Name == name })
		if at < 0 && name != "DefaultEvictor" {
			text += part + "\n"
			continue
		}
		configs = append(configs, fmt.Sprintf("{name: %s, args: %s}", name, args))
		if at >= 0 {
			enabled[catalog[at].Point] = append(enabled[catalog[at].Point], name)
		}
	}
	text += fmt.Sprintf("profiles:\n- name: test\n  pluginConfig: [%s]\n  plugins: {deschedule: {enabled: [%s]}, balance: {enabled: [%s]}}\n",
		strings.Join(configs, ", "), strings.Join(enabled[policy.Deschedule], ", "), strings.Join(enabled[policy.Balance], ", "))
	loaded, problems := policy.Load("test.yaml", []byte(text), catalog)
	if loaded == nil {
		t.Fatalf("the policy is refused: %v\n%s", problems, text)
	}
	return loaded
}
