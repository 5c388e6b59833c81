// This file mirrors the Filter of kube-scheduler's VolumeBinding plugin.

package placement

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"reseat.dev/reseat/internal/cluster"
)

// volumeBindingFilter refuses a node that a bound volume can't reach, or where a
// claim that waits for its pod could neither find a volume nor have one made.
type volumeBindingFilter struct {
	*cycle
	bound   []boundVolume
	waiting []waitingClaim
	reach   perNode[*cluster.PersistentVolume, bool]
	chosen  []*cluster.PersistentVolume
}

type boundVolume struct {
	reaches []bool
	reason  string
}

type waitingClaim struct {
	*mount
	// candidates are the volumes that would serve, smallest first.
	candidates []*cluster.PersistentVolume
	// pools have room for a new volume. They matter only if the driver reports its capacity.
	pools           []*cluster.StorageCapacity
	reportsCapacity bool

	noVolume, noStorage string
}

func (*volumeBindingFilter) plugin() plugin { return volumeBinding }

func (f *volumeBindingFilter) prepare(c *cycle) bool {
	f.cycle = c
	f.bound, f.waiting = f.bound[:0], f.waiting[:0]
	for i := range c.mounts {
		switch m := &c.mounts[i]; {
		case m.volume == nil:
			f.waiting = append(f.waiting, newWaitingClaim(c.cluster, m))
		case m.volume.Confined():
			f.bound = append(f.bound, boundVolume{
				f.reach.get(c.index.epoch, m.volume, c.nodes, func(node *cluster.NodeState) bool { return m.volume.Reaches(node.Node) }),
				"node(s) didn't match PersistentVolume's node affinity (" + m.String() + ")",
			})
		}
	}
	slices.SortStableFunc(f.waiting, func(a, b waitingClaim) int { return cmp.Compare(a.claim.Size, b.claim.Size) })
	return len(f.bound)+len(f.waiting) > 0
}

func newWaitingClaim(c *cluster.Cluster, m *mount) waitingClaim {
	w := waitingClaim{
		mount: m, reportsCapacity: reportsCapacity(c, m.class.Driver),
		noVolume:  "node(s) didn't find available persistent volumes to bind (" + m.String() + ")",
		noStorage: "node(s) did not have enough free storage (" + m.String() + ")",
	}
	if m.claim.SelectedNode == "" {
		w.candidates = candidatesFor(c, m.claim)
	}
	if w.reportsCapacity {
		for object := range c.All(cluster.KindStorageCapacity) {
			if pool, ok := object.(*cluster.StorageCapacity); ok && pool.StorageClass == m.class.Name && pool.Largest >= m.claim.Size {
				w.pools = append(w.pools, pool)
			}
		}
	}
	return w
}

func candidatesFor(c *cluster.Cluster, claim *cluster.Claim) []*cluster.PersistentVolume {
	var candidates []*cluster.PersistentVolume
	for volume := range cluster.List[*cluster.PersistentVolume](c, cluster.KindPersistentVolume, "") {
		switch {
		case volume.StorageClass != claim.StorageClass || volume.Size < claim.Size || volume.Block != claim.Block || volume.Deleting ||
			volume.AttributesClass != claim.AttributesClass:
		case volume.ClaimedBy == claim.Key() && (volume.ClaimUID == "" || volume.ClaimUID == claim.UID):
			return []*cluster.PersistentVolume{volume}
		case volume.ClaimedBy.Name == "" && volume.Available && suits(volume, claim):
			candidates = append(candidates, volume)
		}
	}
	slices.SortFunc(candidates, func(a, b *cluster.PersistentVolume) int {
		return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(a.Name, b.Name))
	})
	return candidates
}

func suits(volume *cluster.PersistentVolume, claim *cluster.Claim) bool {
	for _, mode := range claim.AccessModes {
		if !slices.Contains(volume.AccessModes, mode) {
			return false
		}
	}
	return claim.Selector == nil || claim.Selector.Matches(labels.Set(volume.Labels))
}

// objection returns why the node won't do, or "".
func (f *volumeBindingFilter) objection(node *cluster.NodeState) string {
	for i := range f.bound {
		if !f.bound[i].reaches[node.Index] {
			return f.bound[i].reason
		}
	}
	f.chosen = f.chosen[:0]
	for i := range f.waiting {
		w := &f.waiting[i]
		found := slices.IndexFunc(w.candidates, func(volume *cluster.PersistentVolume) bool {
			return !slices.Contains(f.chosen, volume) && volume.Reaches(node.Node)
		})
		switch {
		case found >= 0:
			f.chosen = append(f.chosen, w.candidates[found])
		case w.claim.SelectedNode != "" && w.claim.SelectedNode != node.Name, w.class.Driver == "", !w.class.Allows(node.Node):
			return w.noVolume
		case w.reportsCapacity && !w.hasPool(node):
			return w.noStorage
		}
	}
	return ""
}

func (w *waitingClaim) hasPool(node *cluster.NodeState) bool {
	return slices.ContainsFunc(w.pools, func(pool *cluster.StorageCapacity) bool { return pool.Nodes.Matches(labels.Set(node.Labels)) })
}

func (f *volumeBindingFilter) admits(id nodeID) bool { return f.objection(f.nodes[id]) == "" }

func (f *volumeBindingFilter) complain(reasons []string, id nodeID) []string {
	return append(reasons, f.objection(f.nodes[id]))
}
