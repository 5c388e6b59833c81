// This file mirrors no kube-scheduler plugin. It reads their arguments from a KubeSchedulerConfiguration.

package placement

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"reseat.dev/reseat/internal/cluster"
)

// pluginArgs are one plugin's arguments in a KubeSchedulerConfiguration.
type pluginArgs interface {
	apply(r *profileReader) error
}

func (r *profileReader) readArgs(name string, raw json.RawMessage) error {
	args := map[string]pluginArgs{
		nodeResourcesFit.String(): &fitArgs{}, balancedAllocation.String(): &balanceArgs{},
		podTopologySpread.String(): &spreadArgs{}, interPodAffinity.String(): &podAffinityArgs{},
		nodeAffinity.String(): &nodeAffinityArgs{}, volumeBinding.String(): &volumeBindingArgs{},
	}[name]
	if args == nil || len(raw) == 0 {
		return nil
	}
	if err := json.Unmarshal(raw, args); err != nil {
		return err
	}
	// Having passed once, the arguments can fail only for a field that reseat doesn't know.
	strict := json.NewDecoder(bytes.NewReader(raw))
	strict.DisallowUnknownFields()
	if err := strict.Decode(args); err != nil {
		r.cannotModel("the %s of %s", strings.TrimPrefix(err.Error(), "json: "), name)
	}
	return args.apply(r)
}

type fitArgs struct {
	metav1.TypeMeta
	IgnoredResources      []corev1.ResourceName `json:"ignoredResources"`
	IgnoredResourceGroups []string              `json:"ignoredResourceGroups"`
	ScoringStrategy       struct {
		Type      string           `json:"type"`
		Resources []scoredResource `json:"resources"`
		Ratio     struct {
			Shape []shapePoint `json:"shape"`
		} `json:"requestedToCapacityRatio"`
	} `json:"scoringStrategy"`
}

func (a *fitArgs) apply(r *profileReader) (err error) {
	r.ignoredResources, r.ignoredGroups = a.IgnoredResources, a.IgnoredResourceGroups
	if r.allocated, err = weighted(a.ScoringStrategy.Resources, r.allocated); err != nil {
		return err
	}
	switch a.ScoringStrategy.Type {
	case "", "LeastAllocated":
	case "MostAllocated":
		r.strategy = mostAllocated
	case "RequestedToCapacityRatio":
		r.strategy, r.shape = requestedToCapacityRatio, a.ScoringStrategy.Ratio.Shape
		return checkShape(r.shape)
	default:
		r.cannotModel("the scoring strategy %q", a.ScoringStrategy.Type)
	}
	return nil
}

func weighted(resources, defaults []scoredResource) ([]scoredResource, error) {
	if len(resources) == 0 {
		return defaults, nil
	}
	for i := range resources {
		resource := &resources[i]
		if resource.Weight = cmp.Or(resource.Weight, 1); resource.Weight < 1 || resource.Weight > 100 {
			return nil, fmt.Errorf("the weight of %s must be from 1 to 100", resource.Name)
		}
	}
	return resources, nil
}

func checkShape(shape []shapePoint) error {
	if len(shape) == 0 {
		return errors.New("requestedToCapacityRatio needs a shape")
	}
	for i, point := range shape {
		if point.Utilization < 0 || point.Utilization > 100 || i > 0 && point.Utilization <= shape[i-1].Utilization {
			return errors.New("the shape's utilization must rise, within 0 to 100")
		}
		if point.Score < 0 || point.Score > maxShapeScore {
			return fmt.Errorf("the shape's scores must be from 0 to %d", maxShapeScore)
		}
	}
	return nil
}

type balanceArgs struct {
	metav1.TypeMeta
	Resources []scoredResource `json:"resources"`
}

func (a *balanceArgs) apply(r *profileReader) (err error) {
	r.balanced, err = weighted(a.Resources, r.balanced)
	return err
}

type spreadArgs struct {
	metav1.TypeMeta
	DefaultConstraints []corev1.TopologySpreadConstraint `json:"defaultConstraints"`
	DefaultingType     string                            `json:"defaultingType"`
}

func (a *spreadArgs) apply(r *profileReader) error {
	if a.DefaultingType != "List" {
		if len(a.DefaultConstraints) > 0 || cmp.Or(a.DefaultingType, "System") != "System" {
			return errors.New("defaultingType must be List, or System with no defaultConstraints")
		}
		return nil
	}
	r.spread, r.systemSpread = nil, false
	for i := range a.DefaultConstraints {
		constraint := &a.DefaultConstraints[i]
		if when := constraint.WhenUnsatisfiable; constraint.MaxSkew < 1 || constraint.TopologyKey == "" ||
			when != corev1.DoNotSchedule && when != corev1.ScheduleAnyway {
			return errors.New("a default constraint needs a topologyKey, a maxSkew above 0, and DoNotSchedule or ScheduleAnyway")
		}
		r.spread = append(r.spread, cluster.SpreadOf(constraint, nil))
	}
	return nil
}

type podAffinityArgs struct {
	metav1.TypeMeta
	HardPodAffinityWeight *int64 `json:"hardPodAffinityWeight"`
	IgnorePreferred       bool   `json:"ignorePreferredTermsOfExistingPods"`
}

func (a *podAffinityArgs) apply(r *profileReader) error {
	r.hardAffinityWeight, r.ignoreOthersPreferences = ptr.Deref(a.HardPodAffinityWeight, 1), a.IgnorePreferred
	if r.hardAffinityWeight < 0 || r.hardAffinityWeight > 100 {
		return errors.New("hardPodAffinityWeight must be from 0 to 100")
	}
	return nil
}

type nodeAffinityArgs struct {
	metav1.TypeMeta
	AddedAffinity *corev1.NodeAffinity `json:"addedAffinity"`
}

func (a *nodeAffinityArgs) apply(r *profileReader) error {
	if a.AddedAffinity == nil {
		return nil
	}
	if required := a.AddedAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		if _, err := nodeaffinity.NewNodeSelector(required); err != nil {
			return fmt.Errorf("addedAffinity: %w", err)
		}
	}
	if _, err := nodeaffinity.NewPreferredSchedulingTerms(a.AddedAffinity.PreferredDuringSchedulingIgnoredDuringExecution); err != nil {
		return fmt.Errorf("addedAffinity: %w", err)
	}
	r.addedAffinity = cluster.ShrinkPod(&corev1.Pod{Spec: corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: a.AddedAffinity}}}).Rules
	return nil
}

type volumeBindingArgs struct {
	metav1.TypeMeta
	BindTimeoutSeconds int64        `json:"bindTimeoutSeconds"`
	Shape              []shapePoint `json:"shape"`
}

func (a *volumeBindingArgs) apply(r *profileReader) error {
	r.hasStorageShape = len(a.Shape) > 0
	return nil
}
