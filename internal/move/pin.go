package move

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"reseat.dev/reseat/internal/cluster"
)

// Pin says which new pod to gate, and which node to nominate it to. Its JSON form is stored.
type Pin struct {
	// ID is the UID of the pod that is replaced.
	ID        types.UID `json:"id"`
	Namespace string    `json:"namespace"`
	// Owner is the controller that will make the replacement. Name is set if that reuses names.
	Owner types.UID `json:"owner"`
	Name  string    `json:"name,omitempty"`
	Node  string    `json:"node"`
	// Deadline is when the pin ends, whatever has become of its move.
	Deadline time.Time `json:"deadline"`
	// RoomOnly says that the pod exists already and is Pending, so that there is nothing to gate. ID is then its own UID.
	RoomOnly bool `json:"roomOnly,omitempty"`
	// Room is nil unless a placeholder is to hold the room meanwhile.
	Room *Room `json:"room,omitempty"`
}

// Key names the pin among the temporary writes.
func (p *Pin) Key() cluster.Key {
	return cluster.Key{Kind: "Pin", Namespace: p.Namespace, Name: string(p.ID)}
}

// Room is what a placeholder holds.
type Room struct {
	Requests      corev1.ResourceList `json:"requests"`
	PriorityClass string              `json:"priorityClass,omitempty"`
	// Required says that the pod stays if the placeholder is refused.
	Required bool `json:"required,omitempty"`
}

// Reservation says whether a move reserves its room before it evicts.
type Reservation uint8

// The kinds of reservation.
const (
	NoReservation Reservation = iota
	// ReservationWanted lets the move go on without one, if the cluster refuses it.
	ReservationWanted
	ReservationRequired
)
