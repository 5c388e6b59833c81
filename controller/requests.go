package controller

import (
	"cmp"
	"slices"

	"reseat.dev/reseat/internal/move"
)

// heldRequests returns what keeps the pods that were asked to move, for reseat move to show.
func (c *Controller) heldRequests() []move.HeldRequest {
	var requests []move.HeldRequest
	for key, holding := range c.holds.byKey {
		if key.Strategy != move.Requested {
			continue
		}
		for i := range holding.held {
			requests = append(requests, holding.held[i].Request())
		}
	}
	slices.SortFunc(requests, func(a, b move.HeldRequest) int {
		return cmp.Or(cmp.Compare(a.UID, b.UID), cmp.Compare(a.Detail, b.Detail))
	})
	return requests
}
