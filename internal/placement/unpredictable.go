// This file mirrors no kube-scheduler plugin. It finds the pods that reach one which reseat does not model.

package placement

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

// unpredictable returns a hold if the pod's landing turns on something that the model lacks.
func unpredictable(c *cluster.Cluster, t *cluster.PodClass, profile *profile) *move.Hold {
	held := func(format string, args ...any) *move.Hold {
		return move.Holdf(move.Unpredictable, move.OnRoom, format, args...)
	}
	switch device := c.DeviceResource(t); {
	case t.Gated:
		return held("a scheduling gate keeps the pod from the scheduler")
	case t.ResourceClaims:
		return held("the pod has a resource claim, and reseat can't tell where devices are free")
	case device != "":
		return held("devices supply %s through dynamic resource allocation, and reseat can't tell where they are free", device)
	case t.PodGroup.Name != "" && (!t.PodGroup.Foreign || profile.filtersOnly):
		return held("the pod is scheduled together with its group %s, and reseat predicts one pod at a time", t.PodGroup.Name)
	case t.SizeUnknown:
		hold := held("the pod was resized in place, and reseat can't see the template that its replacement is made from")
		if !c.Readable(t.Owner.Kind) {
			hold.Fixf("let reseat list and watch %s objects", t.Owner.Kind)
		}
		return hold
	}
	return nil
}

// scoresUnknown reports whether the scheduler ranks the nodes for this pod by something that isn't modelled.
func (c *cycle) scoresUnknown() bool {
	if c.profile.filtersOnly {
		return true
	}
	if c.profile.storageScoreOff || !c.profile.hasStorageShape && c.minor < scoresStorageSince {
		return false
	}
	// Only a volume that is yet to be chosen, or made from storage of a known capacity, earns a node a score.
	return slices.ContainsFunc(c.mounts, func(m mount) bool {
		return m.volume == nil && (reportsCapacity(c.cluster, m.driver()) || len(candidatesFor(c.cluster, m.claim)) > 0)
	})
}
