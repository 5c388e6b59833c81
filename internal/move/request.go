package move

import "k8s.io/apimachinery/pkg/types"

// Requested is the strategy of the moves that were asked for by hand.
const Requested = "Requested"

// TakeBack is the strategy of the moves that take a failed replacement off its node.
const TakeBack = "TakeBack"

// HeldRequest is why a pod that was asked to move is still there. Its JSON form is
// a stable format.
type HeldRequest struct {
	UID    types.UID `json:"uid"`
	Reason Reason    `json:"reason"`
	Detail string    `json:"detail"`
	Fix    string    `json:"fix,omitempty"`
}

// Request returns the hold as it is stored.
func (h *Held) Request() HeldRequest { return HeldRequest{h.Pod.UID, h.Reason, h.Detail, h.Fix} }
