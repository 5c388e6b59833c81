package cluster

import schedulingv1 "k8s.io/api/scheduling/v1"

// PriorityClass is a shrunk PriorityClass.
type PriorityClass struct {
	Name  string
	Value int32
}

// Key implements Object.
func (p *PriorityClass) Key() Key { return Key{Kind: KindPriorityClass, Name: p.Name} }

// PriorityClassOf returns the first by name of the classes that give a priority, or "".
func PriorityClassOf(c *Cluster, priority int32) (name string) {
	for class := range List[*PriorityClass](c, KindPriorityClass, "") {
		if class.Value == priority && (name == "" || class.Name < name) {
			name = class.Name
		}
	}
	return name
}

// ShrinkPriorityClass keeps what reseat needs of a PriorityClass.
func ShrinkPriorityClass(class *schedulingv1.PriorityClass) *PriorityClass {
	return &PriorityClass{class.Name, class.Value}
}
