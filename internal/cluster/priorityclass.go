package cluster

import schedulingv1 "k8s.io/api/scheduling/v1"

// PriorityClass is a shrunk PriorityClass.
type PriorityClass struct {
	Name  string
	Value int32
}

// Key implements Object.
func (p *PriorityClass) Key() Key { return Key{Kind: KindPriorityClass, Name: p.Name} }

// ShrinkPriorityClass keeps what reseat needs of a PriorityClass.
func ShrinkPriorityClass(class *schedulingv1.PriorityClass) *PriorityClass {
	return &PriorityClass{class.Name, class.Value}
}
