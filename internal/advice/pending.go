package advice

import (
	"slices"
	"time"

	"reseat.dev/reseat/controller/planner"
	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/policy"
	"reseat.dev/reseat/strategies"
)

// Placement is a Pending pod that moves would make room for. Its JSON form is a stable format.
type Placement struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Node      string `json:"node"`
	Moves     int    `json:"moves"`
	// Needs are the settings that this takes, and that are off. With none, it is part of the plan.
	Needs []string `json:"needs,omitempty"`
}

// Unschedulable returns the pods that the scheduler has found no node for.
func Unschedulable(c *cluster.Cluster) []*cluster.Pod {
	pods := slices.DeleteFunc(slices.Collect(c.Unscheduled()), func(pod *cluster.Pod) bool { return pod.Unschedulable() == "" })
	slices.SortFunc(pods, func(a, b *cluster.Pod) int { return a.Key().Compare(b.Key()) })
	return pods
}

// Placements says which of the pods a plan has placed, and which more settings would. The model must show the plan as made.
func Placements(s Setup, pods []*cluster.Pod, made *planner.Plan) []Placement {
	placements, pods := placedBy(s.Cluster, pods, made, nil)
	const name = "MakeRoom"
	var needs []string
	try := func(setting string) {
		if needs = append(slices.Clip(needs), setting); len(pods) > 0 {
			plan, end := s.plan()
			defer end()
			var more []Placement
			more, pods = placedBy(s.Cluster, pods, plan, needs)
			placements = append(placements, more...)
		}
	}
	if !s.Policy.Enables(name) && len(s.Policy.Profiles) > 0 {
		with := *s.Policy
		with.Profiles = slices.Clone(with.Profiles)
		for i := range with.Profiles {
			with.Profiles[i].Strategies = []policy.Strategy{{Name: name, Args: &strategies.MakeRoom{AutoscalerHeadStart: new(time.Duration)}}}
		}
		s.Policy = &with
		try("the strategy " + name)
	}
	if !s.Config.Pin {
		s.Config.Pin = true
		try("--pin")
	}
	return placements
}

func placedBy(c *cluster.Cluster, pods []*cluster.Pod, plan *planner.Plan, needs []string) (placed []Placement, left []*cluster.Pod) {
	moves := map[move.Goal]int{}
	for _, step := range plan.Steps {
		moves[step.Goal]++
	}
	for _, pod := range pods {
		if standIn := cluster.StandInOf(c, pod); standIn != nil && standIn.Node != "" {
			placed = append(placed, Placement{pod.Namespace, pod.Name, standIn.Node, moves[move.RoomFor(pod)], needs})
		} else {
			left = append(left, pod)
		}
	}
	return placed, left
}
