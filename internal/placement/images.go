// This file mirrors kube-scheduler's ImageLocality plugin.

package placement

import (
	"strings"
	"unique"

	"reseat.dev/reseat/internal/cluster"
)

// Below the first size images earn nothing, and above the second for each image, nothing more.
const (
	smallImages = 23 << 20
	largeImage  = 1000 << 20
)

// imageScorer favours nodes that have pulled the pod's images.
type imageScorer struct {
	sizes   perNode[unique.Handle[string], int64]
	pulled  []int64
	ceiling int64
}

func (*imageScorer) plugin() plugin { return imageLocality }

func (s *imageScorer) prepare(c *cycle) bool {
	s.pulled, s.ceiling = nil, 0
	s.count(c, c.pod.Images)
	if c.minor >= countsImageVolumeSince {
		s.count(c, c.pod.Volumes.Images)
	}
	return s.pulled != nil
}

func (s *imageScorer) count(c *cycle, images []string) {
	for _, image := range images {
		s.ceiling += largeImage
		if strings.LastIndex(image, ":") <= strings.LastIndex(image, "/") {
			image += ":latest"
		}
		name := unique.Make(image)
		holders := c.cluster.NodesWithImage(name)
		if holders == 0 {
			continue
		}
		if s.pulled == nil {
			s.pulled = c.counters(len(c.nodes))
		}
		// A rare image counts for less, or its few nodes would draw every pod.
		spread := float64(holders) / float64(len(c.nodes))
		sizes := s.sizes.get(c.cluster.Version(cluster.KindNode), name, c.nodes, func(node *cluster.NodeState) int64 {
			for _, held := range node.Images {
				if held.Name == name {
					return held.Size
				}
			}
			return 0
		})
		for id, size := range sizes {
			s.pulled[id] += int64(float64(size) * spread)
		}
	}
}

func (s *imageScorer) score(nodes []nodeID, scores []int64) {
	for i, id := range nodes {
		scores[i] = maxScore * (min(max(s.pulled[id], smallImages), s.ceiling) - smallImages) / (s.ceiling - smallImages)
	}
}
