package bed

import (
	"fmt"
	"slices"
	"strings"
)

var balancePlugins = []string{
	"Consolidate", "MakeRoom", "HighNodeUtilization", "LowNodeLoad", "LowNodeUtilization", "Rebalance", "RemoveDuplicates",
	"RemovePodsViolatingTopologySpreadConstraint",
}

// Policy writes a policy of one profile, and returns the flag that names it. Each part is in YAML's flow style:
// a plugin ("RemoveDuplicates"), a plugin with its arguments ("PodLifeTime: {maxPodLifeTimeSeconds: 5}"), or, if it
// begins in lower case, a top-level setting ("maxNoOfPodsToEvictPerNode: 2").
func (c *Cluster) Policy(parts ...string) string {
	c.t.Helper()
	var settings, configs, deschedule, balance []string
	for _, part := range parts {
		name, args, _ := strings.Cut(part, ":")
		switch {
		case name[0] >= 'a':
			settings = append(settings, part)
			continue
		case slices.Contains(balancePlugins, name):
			balance = append(balance, name)
		case name != "DefaultEvictor":
			deschedule = append(deschedule, name)
		}
		configs = append(configs, fmt.Sprintf("  - name: %s\n    args:%s", name, args))
	}
	return "--policy-config-file=" + File(c.t, "policy.yaml", fmt.Sprintf(`apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
%s
profiles:
- name: scenario
  pluginConfig:
%s
  plugins:
    deschedule: {enabled: [%s]}
    balance: {enabled: [%s]}
`, strings.Join(settings, "\n"), strings.Join(configs, "\n"), strings.Join(deschedule, ", "), strings.Join(balance, ", ")))
}
