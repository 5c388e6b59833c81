package offline

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/watchers"
)

var storageKinds = []cluster.Kind{
	cluster.KindClaim, cluster.KindPersistentVolume, cluster.KindStorageClass, cluster.KindCSINode,
	cluster.KindCSIDriver, cluster.KindStorageCapacity, cluster.KindVolumeAttachment,
}

// costs are those of the kinds that the controller would not start without.
var costs = map[cluster.Kind]string{
	cluster.KindNamespace: "none counts as opted in",
	cluster.KindBudget:    "if the cluster has some, they may hold pods that move here",
}

// Command returns the kubectl command that prints the kinds.
func Command(kinds []watchers.Kind) string {
	resources := make([]string, len(kinds))
	for i, kind := range kinds {
		resources[i] = kind.Resource()
	}
	return fmt.Sprintf("kubectl get %s -A -o yaml", strings.Join(resources, ","))
}

// Cost says what is lost without a kind.
func Cost(kind watchers.Kind) string {
	if cost := kind.Cost(); cost != "" {
		return cost
	}
	return costs[kind.Name()]
}

// Finish completes the model, and returns the absent kinds that may matter.
func (d *Dump) Finish() ([]watchers.Kind, error) {
	var lacking []string
	for _, kind := range []cluster.Kind{cluster.KindNode, cluster.KindPod} {
		if !d.seen[kind] {
			lacking = append(lacking, "no "+strings.ToLower(string(kind))+"s")
		}
	}
	if len(lacking) > 0 {
		return nil, fmt.Errorf("the input has %s. This prints all that reseat reads:\n  %s", strings.Join(lacking, " and "), Command(watchers.Kinds()))
	}

	implied := d.implied()
	var missing []watchers.Kind
	for _, kind := range watchers.Kinds() {
		if !d.seen[kind.Name()] && implied[kind.Name()] {
			missing = append(missing, kind)
			d.Cluster.SetReadable(kind.Name(), false)
		}
	}
	for workload := range d.Cluster.Workloads("") {
		if name := workload.Key.Namespace; d.Cluster.Namespace(name).Name == "" {
			d.Cluster.Put(&cluster.Namespace{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}})
		}
	}
	return missing, nil
}

// implied returns the kinds whose absence is worth a word. kubectl prints the
// same for a kind that has no objects as for one that it was not asked for, so
// the other objects must tell.
func (d *Dump) implied() map[cluster.Kind]bool {
	// Every cluster has these. One without budgets can't be told from a dump without them.
	implied := map[cluster.Kind]bool{cluster.KindNamespace: true, cluster.KindService: true, cluster.KindPriorityClass: true, cluster.KindBudget: true}
	for workload := range d.Cluster.Workloads("") {
		implied[workload.Key.Kind] = true
		for _, pod := range workload.Pods {
			implied[pod.Owner.Kind] = true
			if len(pod.Volumes.Claims)+len(pod.Volumes.Ephemeral) == 0 {
				continue
			}
			// Every kubelet makes a CSINode, so with those the storage kinds were asked for.
			for _, kind := range storageKinds {
				implied[kind] = !d.seen[cluster.KindCSINode] || slices.Contains(storageKinds[:2], kind)
			}
		}
	}
	return implied
}
