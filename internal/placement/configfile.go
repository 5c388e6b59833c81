// This file mirrors no kube-scheduler plugin. It reads a KubeSchedulerConfiguration.

package placement

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

const (
	configKind  = "KubeSchedulerConfiguration"
	configGroup = "kubescheduler.config.k8s.io"
)

type configFile struct {
	APIVersion string        `json:"apiVersion"`
	Kind       string        `json:"kind"`
	Percentage *int          `json:"percentageOfNodesToScore"`
	Profiles   []profileFile `json:"profiles"`
	Extenders  []struct{}    `json:"extenders"`
}

type profileFile struct {
	SchedulerName string               `json:"schedulerName"`
	Percentage    *int                 `json:"percentageOfNodesToScore"`
	Plugins       map[string]pluginSet `json:"plugins"`
	PluginConfig  []struct {
		Name string          `json:"name"`
		Args json.RawMessage `json:"args"`
	} `json:"pluginConfig"`
}

type pluginSet struct {
	Enabled  []pluginEntry `json:"enabled"`
	Disabled []pluginEntry `json:"disabled"`
}

type pluginEntry struct {
	Name   string `json:"name"`
	Weight int32  `json:"weight"`
}

// bystanders are the scheduler's own plugins that have no say in where a pod that
// reseat would move lands.
var bystanders = []string{
	"PrioritySort", "SchedulingGates", "DefaultPreemption", "DefaultBinder", "DynamicResources",
	"GangScheduling", "TopologyPlacementGenerator", "PodGroupPodsCount", "DeferredPodScheduling",
	"EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits",
}

// decidingPoints are the extension points that choose a node; the rest come before or after, or serve pod groups.
var (
	decidingPoints = []string{"multiPoint", "preFilter", "filter", "preScore", "score"}
	otherPoints    = []string{
		"preEnqueue", "queueSort", "postFilter", "reserve", "permit", "preBind", "bind", "postBind",
		"placementGenerate", "placementScore", "podGroupPostFilter",
	}
)

// ParseConfig reads a KubeSchedulerConfiguration. Each warning names a setting that
// can't be modelled, and so leaves its profile's pods to the filters alone.
func ParseConfig(data []byte) (config *Config, warnings []string, err error) {
	var file configFile
	if err := yaml.Unmarshal(data, &file); err != nil {
		return nil, nil, fmt.Errorf("not a %s: %w", configKind, err)
	}
	if file.Kind != configKind {
		return nil, nil, fmt.Errorf("kind is %q, but must be %s: give the file that kube-scheduler's --config names", file.Kind, configKind)
	}
	if file.APIVersion != configGroup+"/v1" && file.APIVersion != configGroup+"/v1beta3" {
		return nil, nil, fmt.Errorf("apiVersion is %q, but must be %s/v1", file.APIVersion, configGroup)
	}
	if len(file.Profiles) == 0 {
		file.Profiles = []profileFile{{}}
	}
	// A file for a second scheduler says nothing of the first.
	config = DefaultConfig()
	named := map[string]bool{}
	for i := range file.Profiles {
		name := cmp.Or(file.Profiles[i].SchedulerName, corev1.DefaultSchedulerName)
		if named[name] {
			return nil, nil, fmt.Errorf("two profiles are named %q", name)
		}
		named[name] = true
		reader := profileReader{profile: defaultProfile()}
		if err := reader.read(&file, &file.Profiles[i]); err != nil {
			return nil, nil, fmt.Errorf("profile %q: %w", name, err)
		}
		for _, setting := range reader.unmodelled {
			warnings = append(warnings, fmt.Sprintf(
				"profile %q: reseat can't model %s, so it assumes that the profile's pods may land on any node that fits", name, setting))
		}
		reader.filtersOnly = len(reader.unmodelled) > 0
		config.profiles[name] = reader.profile
	}
	return config, warnings, nil
}

type profileReader struct {
	*profile
	unmodelled []string
}

func (r *profileReader) cannotModel(format string, args ...any) {
	if setting := fmt.Sprintf(format, args...); !slices.Contains(r.unmodelled, setting) {
		r.unmodelled = append(r.unmodelled, setting)
	}
}

func (r *profileReader) read(file *configFile, source *profileFile) error {
	r.percentToScore = ptr.Deref(cmp.Or(source.Percentage, file.Percentage), 0)
	if r.percentToScore < 0 || r.percentToScore > 100 {
		return errors.New("percentageOfNodesToScore must be from 0 to 100")
	}
	if len(file.Extenders) > 0 {
		r.cannotModel("an extender")
	}
	if err := r.readPlugins(source.Plugins); err != nil {
		return err
	}
	for _, entry := range source.PluginConfig {
		if err := r.readArgs(entry.Name, entry.Args); err != nil {
			return fmt.Errorf("args of %s: %w", entry.Name, err)
		}
	}
	return nil
}

func (r *profileReader) readPlugins(points map[string]pluginSet) error {
	for _, point := range slices.Sorted(maps.Keys(points)) {
		if slices.Contains(otherPoints, point) {
			continue
		}
		if !slices.Contains(decidingPoints, point) {
			r.cannotModel("the extension point %q", point)
		}
		if (point == "preFilter" || point == "preScore") && len(points[point].Disabled) > 0 {
			r.cannotModel("plugins that are disabled under %q", point)
		}
		for _, entry := range points[point].Enabled {
			if entry.Weight < 0 {
				return fmt.Errorf("the weight of %s must not be negative", entry.Name)
			}
			if !slices.Contains(pluginNames[:], entry.Name) && !slices.Contains(bystanders, entry.Name) {
				r.cannotModel("the plugin %q", entry.Name)
			}
		}
	}
	everywhere := points["multiPoint"]
	for p := range pluginCount {
		weight := everywhere.weight(p, max(1, defaultWeights[p]))
		r.filterOff[p] = points["filter"].weight(p, weight) == 0
		if defaultWeights[p] > 0 {
			r.weights[p] = points["score"].weight(p, weight)
		} else if p == volumeBinding {
			r.storageScoreOff = points["score"].weight(p, weight) == 0
		}
	}
	return nil
}

// weight returns the plugin's weight once the set is applied, or 0 if it is off.
func (s pluginSet) weight(p plugin, inherited int64) int64 {
	for _, entry := range s.Enabled {
		if entry.Name == p.String() {
			return max(1, int64(entry.Weight))
		}
	}
	if slices.ContainsFunc(s.Disabled, func(entry pluginEntry) bool { return entry.Name == "*" || entry.Name == p.String() }) {
		return 0
	}
	return inherited
}
