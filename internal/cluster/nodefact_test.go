package cluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	rack = NewNodeFact(func(node *corev1.Node) string { return node.Annotations["example.com/rack"] })
	room = NewNodeFact(func(node *corev1.Node) string { return node.Annotations["example.com/room"] })
)

func TestANodeKeepsOnlyTheFactsThatItHas(t *testing.T) {
	plain := ShrinkNode(&corev1.Node{})
	placed := ShrinkNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"example.com/room": "cellar", "other": "x"}}})
	if plain.facts != nil || len(placed.facts) != 1 {
		t.Errorf("the nodes keep %v and %v, want nothing and the room", plain.facts, placed.facts)
	}
	if rack.Of(placed) != "" || room.Of(placed) != "cellar" {
		t.Errorf("the rack is %q and the room %q, want none and cellar", rack.Of(placed), room.Of(placed))
	}
	if rack.Differs(plain, placed) || !room.Differs(plain, placed) || !room.Differs(nil, placed) {
		t.Error("want only the room to differ, also for a node that is added")
	}
}
