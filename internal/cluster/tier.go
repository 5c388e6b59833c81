package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Tier is Koordinator's class of a pod, from the most expendable up.
type Tier int

// The tiers.
const (
	Free Tier = iota
	Batch
	Mid
	Prod
)

var tierLabels = []string{Free: "koord-free", Batch: "koord-batch", Mid: "koord-mid", Prod: "koord-prod"}

// Tier goes by Koordinator's label, else by its bands of priority, else by QoS.
func (t *PodClass) Tier() Tier {
	if tier := slices.Index(tierLabels, t.Labels["koordinator.sh/priority-class"]); tier >= 0 {
		return Tier(tier)
	}
	if tier := slices.Index([]int32{Free: 3, Batch: 5, Mid: 7, Prod: 9}, t.Priority/1000); tier >= 0 {
		return Tier(tier)
	}
	if class := t.Labels["koordinator.sh/qosClass"]; class == "BE" || class == "" && t.QOS == corev1.PodQOSBestEffort {
		return Batch
	}
	return Prod
}
