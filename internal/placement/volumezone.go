// This file mirrors kube-scheduler's VolumeZone plugin.

package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
)

// zoneLabels pairs each label that places a volume with the one that replaced it.
var zoneLabels = [...]struct{ key, current string }{
	{corev1.LabelFailureDomainBetaZone, corev1.LabelTopologyZone},
	{corev1.LabelFailureDomainBetaRegion, corev1.LabelTopologyRegion},
	{corev1.LabelTopologyZone, corev1.LabelTopologyZone},
	{corev1.LabelTopologyRegion, corev1.LabelTopologyRegion},
}

// volumeZoneFilter applies the zone and region labels of bound volumes.
type volumeZoneFilter struct {
	*cycle
	rules []zoneRule
}

type zoneRule struct {
	key, current string
	values       []string
	reason       string
}

func (*volumeZoneFilter) plugin() plugin { return volumeZone }

func (f *volumeZoneFilter) prepare(c *cycle) bool {
	f.cycle = c
	f.rules = f.rules[:0]
	for i := range c.mounts {
		m := &c.mounts[i]
		if m.volume == nil {
			continue
		}
		for _, label := range zoneLabels {
			// A volume in several zones lists them; a list with a gap is ignored.
			if values := strings.Split(m.volume.Labels[label.key], "__"); !slices.Contains(values, "") {
				f.rules = append(f.rules, zoneRule{label.key, label.current, values, "node(s) had no available volume zone (" + m.String() + ")"})
			}
		}
	}
	return len(f.rules) > 0
}

// broken returns the first rule that refuses the node, or nil.
func (f *volumeZoneFilter) broken(node *cluster.NodeState) *zoneRule {
	for i := range f.rules {
		rule := &f.rules[i]
		value, ok := node.Labels[rule.key]
		if !ok {
			value = node.Labels[rule.current]
		}
		if !slices.Contains(rule.values, value) && isPlaced(node) {
			return rule
		}
	}
	return nil
}

// isPlaced reports whether the node has any zone or region. One with none takes every volume.
func isPlaced(node *cluster.NodeState) bool {
	for _, label := range slices.Backward(zoneLabels[:]) {
		if _, ok := node.Labels[label.key]; ok {
			return true
		}
	}
	return false
}

func (f *volumeZoneFilter) admits(id nodeID) bool { return f.broken(f.nodes[id]) == nil }

func (f *volumeZoneFilter) complain(reasons []string, id nodeID) []string {
	return append(reasons, f.broken(f.nodes[id]).reason)
}
