package rules

import (
	"slices"
	"strings"
	"unique"

	"reseat.dev/reseat/internal/cluster"
)

// runsOn reports whether anything shows that the pod's images run on an architecture.
func runsOn(ctx *Context, c *Candidate, arch string) bool {
	if ctx.Policy.AllowOtherArchitectures || arch == "" || arch == c.Node.Arch || c.Node.Arch == "" {
		return true
	}
	runs, known := c.architectures[arch]
	if !known {
		if runs = servesOn(ctx.Cluster, c.Pod, arch) || pulledOn(ctx.Cluster, c.Pod, arch); c.architectures == nil {
			c.architectures = map[string]bool{}
		}
		c.architectures[arch] = runs
	}
	return runs
}

func servesOn(c *cluster.Cluster, pod *cluster.Pod, arch string) bool {
	return slices.ContainsFunc(c.Workload(pod.Workload()).Pods, func(other *cluster.Pod) bool {
		return c.Serving(other) && c.Node(other.Node).Arch == arch
	})
}

// pulledOn reports whether each of the pod's images is listed by some node of the architecture.
func pulledOn(c *cluster.Cluster, pod *cluster.Pod, arch string) bool {
	return len(pod.Images) > 0 && !slices.ContainsFunc(pod.Images, func(image string) bool {
		return !slices.ContainsFunc(listedNames(image), func(name string) bool {
			handle := unique.Make(name)
			return c.NodesWithImage(handle) > 0 && slices.ContainsFunc(c.Nodes(), func(node *cluster.NodeState) bool {
				return node.Arch == arch && slices.ContainsFunc(node.Images, func(held cluster.Image) bool { return held.Name == handle })
			})
		})
	})
}

// listedNames returns the names under which a runtime may list an image. It adds the registry and the tag
// that a pod leaves out, and drops the tag of an image that is pulled by digest.
func listedNames(image string) []string {
	name, digest, byDigest := strings.Cut(image, "@")
	switch colon := strings.LastIndex(name, ":"); {
	case colon > strings.LastIndex(name, "/") && byDigest:
		name = name[:colon] + "@" + digest
	case byDigest:
		name = image
	case colon <= strings.LastIndex(name, "/"):
		name += ":latest"
	}
	return []string{name, "docker.io/" + name, "docker.io/library/" + strings.TrimPrefix(name, "docker.io/")}
}
