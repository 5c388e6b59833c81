package explain

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
	"reseat.dev/reseat/internal/rules"
)

// An explanation lists this many of the nodes that fit, and of those that each filter refuses.
const (
	fittingShown = 8
	refusedShown = 3
)

// placement predicts the landing of the pod's replacement, if it would have one.
func (v *evaluation) placement() *move.Placement {
	ctx, c := v.ctx, v.candidate
	if !c.Replaced() || c.Pod.Node == "" {
		return nil
	}
	prediction, drawback := rules.PredictInFull(ctx, c), noDrawback
	if v.proposed {
		drawback = rules.Drawbacks(ctx, c)
	}
	return describe(ctx.Cluster, &prediction, c.Node, drawback)
}

func noDrawback(*cluster.NodeState) string { return "" }

func describe(c *cluster.Cluster, prediction *placement.Prediction, own *cluster.NodeState, drawback func(*cluster.NodeState) string) *move.Placement {
	described := &move.Placement{NodeCount: len(c.Nodes())}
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
