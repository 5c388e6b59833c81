package planner

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
)

// An explanation lists this many of the nodes that fit, and of those that each filter refuses.
const (
	fittingShown = 8
	refusedShown = 3
)

// placement predicts the landing of the pod's replacement, if it would have one.
func (h *hearing) placement(wished bool) *move.Placement {
	r, c := h.run, h.candidate
	if !c.replaced() || c.Pod.Node == "" {
		return nil
	}
	_, prediction := r.predictFor(c, true)
	if !wished {
		return r.describe(&prediction, c.node, func(*cluster.NodeState) string { return "" })
	}
	fault := r.faultFinder(c)
	return r.describe(&prediction, c.node, func(node *cluster.NodeState) string {
		switch found := fault(node); {
		case found == nil:
			return ""
		case found.reason == move.OtherArchitecture:
			return "its workload has no Ready pod on " + found.harm
		case found.harm != "":
			return found.harm
		}
		return "a move here would not help"
	})
}

func (s *Session) describe(prediction *placement.Prediction, own *cluster.NodeState, drawback func(*cluster.NodeState) string) *move.Placement {
	described := &move.Placement{NodeCount: len(s.cluster.Nodes())}
	if prediction.Hold != nil {
		described.Problem = prediction.Hold.Detail
	}
	seen := map[string]int{}
	for _, verdict := range prediction.Nodes {
		limit := refusedShown
		if verdict.Filter == "" {
			limit = fittingShown
			described.Fitting++
		}
		if seen[verdict.Filter]++; seen[verdict.Filter] > limit && verdict.Node != own && verdict.Node != prediction.Likely {
			continue
		}
		result := move.NodeResult{
			Node: verdict.Node.Name, Current: verdict.Node == own, CouldWin: slices.Contains(prediction.Winners, verdict.Node),
			Filter: verdict.Filter, Refusal: verdict.Reason, Total: verdict.Total,
		}
		for _, score := range verdict.Scores {
			result.Scores = append(result.Scores, move.NodeScore(score))
		}
		if verdict.Reserved {
			result.Drawback = "pods that are about to land may take its room"
		} else if verdict.Filter == "" && !result.Current {
			result.Drawback = drawback(verdict.Node)
		}
		described.Nodes = append(described.Nodes, result)
	}
	return described
}
