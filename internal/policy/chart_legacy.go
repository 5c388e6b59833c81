package policy

import (
	"fmt"
	"strings"
)

// chartStrategies are what upstream's charts for v1alpha1 enable. Helm merges a user's strategies into them.
const chartStrategies = `
RemoveDuplicates: {}
RemovePodsHavingTooManyRestarts: {podsHavingTooManyRestarts: {podRestartThreshold: 100}}
RemovePodsViolatingNodeTaints: {}
RemovePodsViolatingNodeAffinity: {}
RemovePodsViolatingInterPodAntiAffinity: {}
RemovePodsViolatingTopologySpreadConstraint: {}
LowNodeUtilization:
  nodeResourceUtilizationThresholds: {thresholds: {cpu: 20, memory: 20, pods: 20}, targetThresholds: {cpu: 50, memory: 50, pods: 50}}
`

// inheritFromChart says what Helm would have added to the strategies in a chart's values. It adds no
// strategy, since nobody asked for those. It adds the chart's arguments to one that can't run without them.
func (l *loader) inheritFromChart(strategies *node) {
	if !strategies.is(mapNode) {
		return
	}
	documents, _ := new(loader).parse(chartStrategies, position{strategies.line, true}) // the constant is valid
	var absent []string
	for _, usual := range documents[0].children {
		strategy := strategies.get(usual.key)
		if strategy == nil {
			absent = append(absent, usual.key)
		} else if len(usual.children) > 0 && isTrue(strategy.get("enabled")) {
			l.inheritArgs(strategy, usual.children[0])
		}
	}
	if len(absent) > 0 {
		l.warn(strategies, "a chart for v1alpha1 may also run "+strings.Join(absent, ", ")+", and reseat does not add the chart's strategies",
			"list each with enabled: true or false, or use the ConfigMap that the chart renders")
	}
}

func (l *loader) inheritArgs(strategy, group *node) {
	var added, left []string
	for _, usual := range group.children {
		var given *node
		if !strategy.contains(func(n *node) bool { given = n; return n.key == usual.key }) {
			added = append(added, usual.describe())
			strategy.children = append(strategy.children, newMap(group.key, strategy.line, usual))
			continue
		}
		for _, resource := range usual.children {
			if given.is(mapNode) && given.get(resource.key) == nil {
				left = append(left, usual.key+"."+resource.describe())
			}
		}
	}
	if len(added) > 0 {
		l.warn(strategy, fmt.Sprintf("%s gets the chart's %s", strategy.key, strings.Join(added, " and ")), "write them under params."+group.key)
	}
	if len(left) > 0 {
		l.warn(strategy, fmt.Sprintf("Helm may add the chart's %s, and reseat does not", strings.Join(left, ", ")), "write them out, or set them to null")
	}
}

// describe writes an entry in YAML's flow style.
func (n *node) describe() string {
	if !n.is(mapNode) {
		return n.key + ": " + n.text
	}
	entries := make([]string, len(n.children))
	for i, child := range n.children {
		entries[i] = child.describe()
	}
	return n.key + ": {" + strings.Join(entries, ", ") + "}"
}
