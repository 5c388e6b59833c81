package cluster

// apportioning divides a query's figure for a node among its pods, by their CPU requests.
type apportioning struct {
	sample *Sample
	// present sums the requests of the pods that have started and are still there, and
	// departed of those that have left but may still be in the figure.
	present, departed int64
	// unsettled says that a pod has come or begun to go within the sample's window.
	unsettled bool
}

func apportion(sample *Sample, tenants []tenant) apportioning {
	a := apportioning{sample: sample}
	for _, t := range tenants {
		switch {
		case t.pod.Started.IsZero():
		case t.gone.IsZero():
			a.present += t.pod.NonZero.MilliCPU
			a.unsettled = a.unsettled || !a.spans(t)
		case t.gone.After(sample.from()):
			a.departed += t.pod.NonZero.MilliCPU
			a.unsettled = true
		}
	}
	return a
}

// spans reports whether the pod was running all through the sample's window.
func (a *apportioning) spans(t tenant) bool {
	return t.gone.IsZero() && !t.pod.Terminating && !t.pod.Started.IsZero() && t.pod.Started.Before(a.sample.from())
}

func (a *apportioning) partOf(pod *Pod, requests int64) podUsage {
	part := float64(pod.NonZero.MilliCPU) / float64(max(1, requests))
	return podUsage{Amount{MilliCPU: int64(part*float64(a.sample.MilliCPU) + 0.5)}, a.sample.At.UnixNano()}
}

// measure returns what the sample says of a pod, if that tells more than the last figure.
func (a *apportioning) measure(t tenant, last podUsage) (podUsage, bool) {
	if !a.spans(t) {
		return podUsage{}, false
	}
	if !a.unsettled || !last.measured() {
		return a.partOf(t.pod, a.present), true
	}
	// How much the figure holds of the pods that came or went is unknown, so it shows only
	// the least that this one uses. Too low a part would make a move seem to leave more to do.
	least := a.partOf(t.pod, a.present+a.departed)
	return least, least.MilliCPU > last.MilliCPU
}
