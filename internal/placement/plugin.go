// This file mirrors no kube-scheduler plugin. It names them, and stands for the framework's Filter and Score interfaces.

package placement

// plugin is one of kube-scheduler's plugins that reseat models.
type plugin uint8

const (
	nodeName plugin = iota
	nodeUnschedulable
	taintToleration
	nodeAffinity
	nodePorts
	nodeResourcesFit
	volumeRestrictions
	nodeVolumeLimits
	volumeBinding
	volumeZone
	podTopologySpread
	interPodAffinity
	nodeDeclaredFeatures
	balancedAllocation
	imageLocality

	pluginCount
)

var pluginNames = [pluginCount]string{
	nodeName: "NodeName", nodeUnschedulable: "NodeUnschedulable", taintToleration: "TaintToleration",
	nodeAffinity: "NodeAffinity", nodePorts: "NodePorts", nodeResourcesFit: "NodeResourcesFit",
	volumeRestrictions: "VolumeRestrictions", nodeVolumeLimits: "NodeVolumeLimits", volumeBinding: "VolumeBinding",
	volumeZone: "VolumeZone", podTopologySpread: "PodTopologySpread", interPodAffinity: "InterPodAffinity",
	nodeDeclaredFeatures: "NodeDeclaredFeatures", balancedAllocation: "NodeResourcesBalancedAllocation", imageLocality: "ImageLocality",
}

func (p plugin) String() string { return pluginNames[p] }

// relative reports whether a node's score depends on which others are scored with it.
func (p plugin) relative() bool {
	return p != nodeResourcesFit && p != balancedAllocation && p != imageLocality
}

// ignoresPods reports whether a filter's verdict holds whichever pods come and go.
func (p plugin) ignoresPods() bool {
	return p == nodeName || p == nodeUnschedulable || p == taintToleration || p == nodeAffinity || p == nodeDeclaredFeatures
}

// filter rules nodes out.
type filter interface {
	plugin() plugin
	// prepare does the work that all nodes share. It returns false if the filter
	// could refuse none.
	prepare(c *cycle) bool
	admits(id nodeID) bool
	// complain appends, in the scheduler's words, why the node is not admitted.
	complain(reasons []string, id nodeID) []string
}

// maxScore is the most that one scorer gives, before its weight.
const maxScore = 100

// scorer ranks the nodes that fit.
type scorer interface {
	plugin() plugin
	// prepare does the work that all nodes share. It returns false if all would
	// score the same.
	prepare(c *cycle) bool
	// score writes each node's score at the node's position in scores.
	score(nodes []nodeID, scores []int64)
}

// scaleToBest gives the largest raw value maxScore, and the others their share of it.
func scaleToBest(raw []int64, nodes []nodeID, scores []int64) {
	var best int64
	for _, id := range nodes {
		best = max(best, raw[id])
	}
	for i, id := range nodes {
		if scores[i] = 0; raw[id] > 0 {
			scores[i] = maxScore * raw[id] / best
		}
	}
}

// zeroed returns size zero values, in the buffer if it has room.
func zeroed[T any](buffer []T, size int) []T {
	if cap(buffer) < size {
		return make([]T, size)
	}
	buffer = buffer[:size]
	clear(buffer)
	return buffer
}
