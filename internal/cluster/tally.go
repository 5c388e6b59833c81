package cluster

import "iter"

// leastTallied is the size from which a workload's tally is worth keeping.
const leastTallied = 64

// tally counts a large workload's ordinary pods, and lists the rest. A pod is ordinary if it is Ready
// and staying on an open node, has not crashed, and has the owner and the revision of the sample.
type tally struct {
	// sample was ordinary when the tally was made. It may have gone since.
	sample   *Pod
	ordinary int
	others   []*Pod
	// openEpoch is the model's. The tally holds for as long as that does.
	openEpoch uint64
}

// Tally yields a workload's pods, each with how many it stands for. In a large workload one stands for all that
// are ordinary, so that a question about readiness, revisions or drains need not look at thousands of pods.
func (c *Cluster) Tally(w *Workload) iter.Seq2[*Pod, int] {
	return func(yield func(*Pod, int) bool) {
		pods := w.Pods
		if len(pods) >= leastTallied {
			d := c.tallyOf(w)
			if pods = d.others; d.ordinary > 0 && !yield(d.sample, d.ordinary) {
				return
			}
		}
		for _, pod := range pods {
			if !yield(pod, 1) {
				return
			}
		}
	}
}

// AnyIn reports whether some pod of the workload passes a test that can't tell ordinary pods apart.
func (c *Cluster) AnyIn(w *Workload, test func(*Pod) bool) bool {
	for pod := range c.Tally(w) {
		if test(pod) {
			return true
		}
	}
	return false
}

func (c *Cluster) tallyOf(w *Workload) *tally {
	if w.tally == nil || w.tally.openEpoch != c.openEpoch {
		w.tally = &tally{openEpoch: c.openEpoch}
		for _, pod := range w.Pods {
			c.countInTally(w, pod, 1)
		}
	}
	return w.tally
}

// countInTally is for a pod that joins its workload (by is 1) or leaves it (-1).
func (c *Cluster) countInTally(w *Workload, pod *Pod, by int) {
	d := w.tally
	if d == nil || d.openEpoch != c.openEpoch {
		w.tally = nil
		return
	}
	node := c.Node(pod.Node)
	ordinary := pod.Ready && pod.Live() && !pod.BackFromCrash() && node != nil && node.Open()
	if ordinary && d.sample == nil {
		d.sample = pod
	}
	switch {
	case ordinary && pod.Owner == d.sample.Owner && pod.Revision == d.sample.Revision:
		if d.ordinary += by; d.ordinary == 0 { // a rollout has ended, and the next tally takes a new sample
			w.tally = nil
		}
	case by > 0:
		d.others = append(d.others, pod)
	default:
		d.others = without(d.others, pod)
	}
}
