package rules

import (
	"slices"
	"strings"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
)

func volumeProtection(ctx *Context, c *Candidate) *move.Hold {
	evictor := &ctx.Strategy.Profile.Evictor
	protect, volumes := &evictor.Protect, &c.Pod.Volumes
	switch data := volumes.LocalData(evictor.NodeFiles); {
	case protect.HostPath && data != nil:
		hold := protected("their host folders and devices", "it has the hostPath volume %s", data.Path)
		if !data.Writable && !strings.HasPrefix(data.Path, "/dev/") {
			hold.Fixf("if every node has that path, %s", inEvictor(ctx, "nodeFiles: ["+quoted(append(slices.Clip(evictor.NodeFiles), data.Path))+"], podProtections: {defaultDisabled: [PodsWithNodeFiles]}"))
		}
		return hold
	case protect.HostPath && protect.NodeFiles && len(volumes.HostPaths) > 0:
		return lifted(ctx, protected("reading a file of their node", "it has the hostPath volume %s", volumes.HostPath), "PodsWithNodeFiles")
	case protect.EmptyDir && volumes.EmptyDir:
		return lifted(ctx, protected("their emptyDir volumes", "it has an emptyDir volume"), "PodsWithEmptyDir")
	case protect.StorageEnginePods && runsStorage(c.Pod):
		return added(ctx, protected("running storage", "it is part of a storage engine"), "StorageEnginePods", 0)
	}
	for _, name := range volumes.Claims {
		claim := ctx.Cluster.Claim(c.Pod.Namespace, name)
		if protect.PodsWithPVC && (len(protect.StorageClasses) == 0 || claim == nil || claim.StorageClass == "" ||
			slices.Contains(protect.StorageClasses, claim.StorageClass)) {
			return added(ctx, protected(move.ForClaims, "it has the volume claim %s", name), "PodsWithPVC", move.OnScheduling)
		}
		if protect.PodsWithPVCUnlessEnabled && c.Rank.Optional() && !c.Pod.Marks.Is(cluster.MarkEnabled, "true") &&
			!ctx.Cluster.Namespace(c.Pod.Namespace).Marks.Is(cluster.MarkVolumes, "true") {
			return protected(move.ForClaims, "it has the volume claim %s, and the move is optional", name).
				Fixf("run: kubectl annotate --overwrite namespace %s %s=true", c.Pod.Namespace, cluster.MarkVolumes)
		}
	}
	return nil
}

// The namespaces into which storage engines install themselves, and the labels that they put on their pods anywhere.
var (
	storageNamespaces = []string{"longhorn-system", "rook-ceph", "openebs", "mayastor", "piraeus-datastore", "portworx", "openshift-storage"}
	storageLabels     = []string{
		"longhorn.io/component", "longhorn.io/managed-by", "rook_cluster", "ceph_daemon_type", "openebs.io/component-name", "openebs.io/target", "openebs.io/replica",
	}
)

// runsStorage reports whether other pods' volumes may depend on the pod.
func runsStorage(pod *cluster.Pod) bool {
	return slices.Contains(storageNamespaces, pod.Namespace) || slices.ContainsFunc(storageLabels, func(key string) bool { return pod.Labels[key] != "" })
}

// leavesDataBehind holds a pod whose data would not follow it to another node.
func leavesDataBehind(ctx *Context, pod *cluster.Pod) *move.Hold {
	return ctx.Predictor.LeavesDataBehind(pod, ctx.Strategy.Profile.Evictor.NodeFiles...)
}
