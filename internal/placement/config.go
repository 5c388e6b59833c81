// This file mirrors no kube-scheduler plugin. It holds what the scheduler's profiles say about them all.

package placement

import (
	corev1 "k8s.io/api/core/v1"

	"reseat.dev/reseat/internal/cluster"
)

// Config is how the cluster's schedulers are set up. It never changes once made.
type Config struct {
	profiles map[string]*profile
}

// profile is one scheduler profile, as far as it bears on where pods land.
type profile struct {
	// filtersOnly marks a profile whose scores can't be modelled.
	filtersOnly bool
	filterOff   [pluginCount]bool
	// weights is 0 for a plugin that doesn't score.
	weights [pluginCount]int64
	// percentToScore is 0 to let the size of the cluster decide.
	percentToScore int

	strategy         allocationStrategy
	shape            []shapePoint
	allocated        []scoredResource
	balanced         []scoredResource
	ignoredResources []corev1.ResourceName
	ignoredGroups    []string

	// A scheduler accepts a shape for VolumeBinding only where it scores by storage capacity.
	hasStorageShape, storageScoreOff bool

	// spread has no selectors yet. systemSpread marks the built-in constraints.
	spread       []cluster.Spread
	systemSpread bool

	addedAffinity           *cluster.NodeRules
	hardAffinityWeight      int64
	ignoreOthersPreferences bool
}

var defaultWeights = [pluginCount]int64{
	taintToleration: 3, nodeAffinity: 2, podTopologySpread: 2, interPodAffinity: 2,
	nodeResourcesFit: 1, balancedAllocation: 1, imageLocality: 1,
}

func defaultProfile() *profile {
	resources := []scoredResource{{corev1.ResourceCPU, 1}, {corev1.ResourceMemory, 1}}
	return &profile{
		weights: defaultWeights, allocated: resources, balanced: resources, hardAffinityWeight: 1, systemSpread: true,
		spread: []cluster.Spread{
			{TopologyKey: corev1.LabelHostname, MaxSkew: 3, MinDomains: 1, HonorAffinity: true},
			{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 5, MinDomains: 1, HonorAffinity: true},
		},
	}
}

// foreignProfile stands in for a scheduler that the configuration doesn't name.
var foreignProfile = &profile{filtersOnly: true}

// DefaultConfig describes a kube-scheduler that was given no configuration.
func DefaultConfig() *Config {
	return &Config{profiles: map[string]*profile{corev1.DefaultSchedulerName: defaultProfile()}}
}

func (c *Config) profile(scheduler string) *profile {
	if p := c.profiles[scheduler]; p != nil {
		return p
	}
	return foreignProfile
}
