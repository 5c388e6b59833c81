package cluster

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Resources is an amount of everything that a node can give out.
type Resources struct {
	MilliCPU  int64
	Memory    int64
	Ephemeral int64
	Pods      int64
	// Scalars are extended resources and huge pages. It is nil without any.
	Scalars map[corev1.ResourceName]int64
}

// ResourcesOf converts a resource list.
func ResourcesOf(list corev1.ResourceList) Resources {
	var r Resources
	for name, quantity := range list {
		switch name {
		case corev1.ResourceCPU:
			r.MilliCPU = quantity.MilliValue()
		case corev1.ResourceMemory:
			r.Memory = quantity.Value()
		case corev1.ResourceEphemeralStorage:
			r.Ephemeral = quantity.Value()
		case corev1.ResourcePods:
			r.Pods = quantity.Value()
		default:
			r.addScalar(name, quantity.Value())
		}
	}
	return r
}

// ListOf is the inverse of ResourcesOf. It leaves out the pod slots, and whatever there is none of.
func ListOf(r *Resources) corev1.ResourceList {
	list := corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewMilliQuantity(r.MilliCPU, resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(r.Memory, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(r.Ephemeral, resource.BinarySI),
	}
	for name, amount := range r.Scalars {
		list[name] = *resource.NewQuantity(amount, resource.DecimalSI)
	}
	maps.DeleteFunc(list, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.IsZero() })
	return list
}

// Get returns the amount of one resource, CPU in millicores.
func (r *Resources) Get(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return r.MilliCPU
	case corev1.ResourceMemory:
		return r.Memory
	case corev1.ResourceEphemeralStorage:
		return r.Ephemeral
	case corev1.ResourcePods:
		return r.Pods
	default:
		return r.Scalars[name]
	}
}

// Add adds times × other to r. A negative factor subtracts.
func (r *Resources) Add(other *Resources, times int64) {
	r.MilliCPU += times * other.MilliCPU
	r.Memory += times * other.Memory
	r.Ephemeral += times * other.Ephemeral
	r.Pods += times * other.Pods
	for name, amount := range other.Scalars {
		r.addScalar(name, times*amount)
	}
}

func (r *Resources) addScalar(name corev1.ResourceName, amount int64) {
	sum := r.Scalars[name] + amount
	switch {
	case sum == 0:
		delete(r.Scalars, name)
	case r.Scalars == nil:
		r.Scalars = map[corev1.ResourceName]int64{name: sum}
	default:
		r.Scalars[name] = sum
	}
}

// Exceeds reports whether r has more of anything than other.
func (r *Resources) Exceeds(other *Resources) bool {
	for name, amount := range r.Scalars {
		if amount > other.Scalars[name] {
			return true
		}
	}
	return r.MilliCPU > other.MilliCPU || r.Memory > other.Memory || r.Ephemeral > other.Ephemeral || r.Pods > other.Pods
}

// Raise makes r at least other, resource by resource.
func (r *Resources) Raise(other *Resources) {
	if other.Exceeds(r) {
		*r = r.atLeast(other)
	}
}

// atLeast returns the larger of r and other, resource by resource.
func (r *Resources) atLeast(other *Resources) Resources {
	larger := Resources{
		MilliCPU: max(r.MilliCPU, other.MilliCPU), Memory: max(r.Memory, other.Memory),
		Ephemeral: max(r.Ephemeral, other.Ephemeral), Pods: max(r.Pods, other.Pods),
	}
	for name, amount := range r.Scalars {
		larger.addScalar(name, amount)
	}
	for name, amount := range other.Scalars {
		larger.addScalar(name, max(0, amount-r.Scalars[name]))
	}
	return larger
}

// Demand is what pods ask of a node, in the scheduler's two ways of counting.
type Demand struct {
	// Requests are the true requests, with one pod slot for each pod.
	Requests Resources
	// NonZero counts a missing CPU or memory request as 100m or 200Mi.
	NonZero Resources
}

func (d *Demand) add(other *Demand, times int64) {
	d.Requests.Add(&other.Requests, times)
	d.NonZero.Add(&other.NonZero, times)
}
