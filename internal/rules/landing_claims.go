package rules

import (
	"slices"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/move"
	"reseat.dev/reseat/internal/placement"
)

// predictWithoutClaims serves a clean-up whose volumes reseat may not read. The pod's own node
// has them mounted, so if all else fits there, the replacement is sure of a place.
// It returns a nil class if that doesn't apply.
func predictWithoutClaims(ctx *Context, c *Candidate, hold *move.Hold, explain bool) (*cluster.PodClass, placement.Prediction) {
	if hold == nil || hold.Reason != move.Unpredictable || c.Rank != move.CleanUp || len(c.Pod.Volumes.Claims) == 0 {
		return nil, placement.Prediction{}
	}
	unclaimed := Candidate{Proposal: c.Proposal, Node: c.Node, surges: c.surges}
	if unclaimed.Pod = c.Pod.WithoutClaims(); !fitsItsOwnNode(ctx, &unclaimed) {
		return nil, placement.Prediction{}
	}
	next, prediction := predictFor(ctx, &unclaimed, explain)
	c.Finding.Work += unclaimed.Finding.Work
	if prediction.Hold == nil {
		// The other winners stay, because the volumes may be free to follow.
		if prediction.Likely = c.Node; !slices.Contains(prediction.Winners, c.Node) {
			prediction.Winners = append(prediction.Winners, c.Node)
			prediction.Landings.Add(c.Node.Index)
		}
	}
	return next, prediction
}
