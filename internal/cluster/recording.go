package cluster

import (
	"cmp"
	"slices"
	"time"
)

// Recording is a poll on its way into the model. It touches every pod, so it can be
// done in parts. The model may change in between, and shows the last poll until the end.
type Recording struct {
	cluster   *Cluster
	poll      *Poll
	old, next *Usage
	// nodes are those still to do.
	nodes []string
}

// Record adds a poll to the source's Usage, and notes which pods were on each node.
func (c *Cluster) Record(need UsageNeed, poll *Poll) *Usage {
	return c.BeginRecording(need, poll).Advance(len(c.sorted))
}

// BeginRecording is Record in parts.
func (c *Cluster) BeginRecording(need UsageNeed, poll *Poll) *Recording {
	old := cmp.Or(c.Usage(need.Source), &Usage{Since: poll.At})
	return &Recording{cluster: c, poll: poll, old: old, nodes: c.currentRoster().names, next: &Usage{
		UsageNeed: need, Since: old.Since, Polled: poll.At, Failure: poll.Failure,
		nodes: make(map[string]nodeUsage, len(c.sorted)), workloads: make(map[Key]Amount, len(old.workloads)),
	}}
}

// Advance does up to that many nodes. After the last it returns the new Usage, and until then nil.
func (r *Recording) Advance(nodes int) *Usage {
	nodes = min(nodes, len(r.nodes))
	for _, name := range r.nodes[:nodes] {
		if node := r.cluster.Node(name); node != nil {
			r.add(node)
		}
	}
	if r.nodes = r.nodes[nodes:]; len(r.nodes) > 0 {
		return nil
	}
	r.cluster.Put(r.next)
	return r.next
}

func (r *Recording) add(node *NodeState) {
	old := r.old.nodes[node.Name]
	sample, sampled := r.poll.Nodes[node.Name]
	if !sampled && old.samples == nil {
		return
	}
	isNew := sampled && old.lacks(&sample, r.poll.Repeat)
	record := nodeUsage{samples: old.samples, tenants: r.cluster.tenantsOf(node, &old, r.poll.At)}
	measure := r.poll.measure
	if r.next.Source != "" {
		// As a share of the node's CPUs, it can be carried to a node of another size.
		sample.MilliCPU = int64(sample.Share*float64(node.Allocatable.MilliCPU) + 0.5)
		parts := apportion(&sample, record.tenants)
		measure = func(t tenant) (podUsage, bool) {
			if last := old.useOf(t.id); isNew || sampled && !last.measured() {
				return parts.measure(t, last)
			}
			return podUsage{}, false
		}
	}
	record.uses = make([]podUsage, len(record.tenants))
	for i, t := range record.tenants {
		var known bool
		if record.uses[i], known = measure(t); !known {
			record.uses[i] = old.useOf(t.id)
		}
	}
	r.noteBusiest(&record)
	if isNew {
		kept := old.samples[max(0, len(old.samples)+1-max(1, r.next.Samples)):]
		record.samples = append(slices.Clip(kept), nodeSample{sample, record.prod()})
	}
	r.next.nodes[node.Name] = record
}

func (r *Recording) noteBusiest(record *nodeUsage) {
	for i, use := range record.uses {
		if !use.measured() {
			continue
		}
		workload := record.tenants[i].pod.Workload()
		if busiest, ok := r.next.workloads[workload]; !ok || busiest.Max(use.Amount) != busiest {
			r.next.workloads[workload] = busiest.Max(use.Amount)
		}
	}
}

// prod sums what the node's present pods of that tier use.
func (n *nodeUsage) prod() (sum Amount) {
	for i, t := range n.tenants {
		if t.gone.IsZero() && t.pod.Tier() == Prod {
			sum = sum.Plus(n.uses[i].Amount, 1)
		}
	}
	return sum
}

func (n *nodeUsage) lacks(sample *Sample, repeat time.Duration) bool {
	if len(n.samples) == 0 {
		return true
	}
	last := &n.samples[len(n.samples)-1]
	return sample.At.After(last.At) && (sample.Share != last.Share || sample.At.Sub(last.At) >= repeat)
}

// tenantsOf returns the node's unfinished pods, and those gone that its samples may still reflect.
func (c *Cluster) tenantsOf(node *NodeState, record *nodeUsage, now time.Time) []tenant {
	if slices.EqualFunc(record.tenants, node.Pods, func(t tenant, pod *Pod) bool { return t.pod == pod && t.gone.IsZero() }) {
		return record.tenants
	}
	tenants := make([]tenant, 0, len(node.Pods))
	for _, pod := range node.Pods {
		if !pod.Finished() {
			tenants = append(tenants, tenant{pod: pod, id: hashOfUID(pod.UID)})
		}
	}
	for _, t := range record.tenants {
		if pod := c.current(t.pod, node); pod != nil && !pod.Finished() {
			continue
		}
		// A source that has stopped must not make the departed pile up.
		const longest = time.Hour
		if t.gone = cmp.Or(t.gone, now); t.gone.After(record.samples[0].from()) && now.Sub(t.gone) < longest+record.samples[0].Window {
			tenants = append(tenants, t)
		}
	}
	return tenants
}

// current returns the model's version of a pod that was on the node, or nil.
func (c *Cluster) current(pod *Pod, node *NodeState) *Pod {
	if slices.Contains(node.Pods, pod) {
		return pod // which is far quicker than to look it up
	}
	if now := c.Pod(pod.Namespace, pod.Name); now != nil && now.UID == pod.UID {
		return now
	}
	return nil
}

// measure returns what metrics.k8s.io says of a pod.
func (poll *Poll) measure(t tenant) (podUsage, bool) {
	// A pod that is stopping uses less than the node's samples hold of it.
	if !t.gone.IsZero() || t.pod.Terminating {
		return podUsage{}, false
	}
	// A StatefulSet's new pod has the name of the last.
	sample, ok := poll.Pods.Get(t.pod.Namespace, t.pod.Name)
	return podUsage{sample.Amount, sample.At.UnixNano()}, ok && !sample.At.Before(t.pod.Created)
}
