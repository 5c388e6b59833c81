package cluster

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// KindUsage is the kind of Usage, which is no API object.
const KindUsage Kind = "Usage"

// UsageSource is a Prometheus query or, when empty, metrics.k8s.io.
type UsageSource string

func (s UsageSource) String() string {
	if s == "" {
		return "metrics.k8s.io"
	}
	return "Prometheus"
}

// Key names the source's Usage.
func (s UsageSource) Key() Key { return Key{Kind: KindUsage, Name: cmp.Or(string(s), s.String())} }

// UsageNeed is a source that a policy reads, and how far back it looks.
type UsageNeed struct {
	Source UsageSource
	// Samples is how many to keep of each node, and Wanted how many a decision may wait for.
	Samples, Wanted int
}

// Amount is an amount of CPU and memory in use.
type Amount struct{ MilliCPU, Memory int64 }

// Plus returns a + times × b, but nothing below zero.
func (a Amount) Plus(b Amount, times int64) Amount {
	return Amount{max(0, a.MilliCPU+times*b.MilliCPU), max(0, a.Memory+times*b.Memory)}
}

// Max returns the larger of a and b, resource by resource.
func (a Amount) Max(b Amount) Amount {
	return Amount{max(a.MilliCPU, b.MilliCPU), max(a.Memory, b.Memory)}
}

// Min returns the smaller of a and b, resource by resource.
func (a Amount) Min(b Amount) Amount {
	return Amount{min(a.MilliCPU, b.MilliCPU), min(a.Memory, b.Memory)}
}

// Sample is one measurement of a node or a pod.
type Sample struct {
	// At is when it was taken. It may reflect anything that happened in the Window before.
	At     time.Time
	Window time.Duration
	Amount
	// Share is what a Prometheus query gives in place of an Amount, from 0 to 1.
	Share float64
}

// Poll is what a source said when it was asked.
type Poll struct {
	At    time.Time
	Nodes map[string]Sample
	// Pods is nil from Prometheus, which measures only nodes.
	Pods PodSamples
	// Failure says why some or all of the answer is missing.
	Failure string
	// Repeat is how soon an unchanged Share counts as a new sample. Prometheus
	// doesn't say when it last scraped.
	Repeat time.Duration
}

// PodSamples has a sample for each pod. It keeps a hash in place of the name, which
// would take most of the room.
type PodSamples map[uint64]podUsage

var podNameSeed = maphash.MakeSeed()

func hashOfPod(namespace, name string) uint64 {
	return maphash.Comparable(podNameSeed, [2]string{namespace, name})
}

// Set records what a pod uses.
func (s PodSamples) Set(namespace, name string, sample Sample) {
	s[hashOfPod(namespace, name)] = podUsage{sample.Amount, sample.At.UnixNano()}
}

// Get returns what a pod uses, and when that was measured.
func (s PodSamples) Get(namespace, name string) (Sample, bool) {
	usage, ok := s[hashOfPod(namespace, name)]
	return Sample{At: usage.time(), Amount: usage.Amount}, ok
}

// Usage is what one source has measured lately.
type Usage struct {
	UsageNeed
	// Since and Polled are the times of the first poll and the last.
	Since, Polled time.Time
	Failure       string

	nodes map[string]nodeUsage
	pods  map[types.UID]podUsage
	// workloads has the most that any of a workload's pods was seen to use.
	workloads map[Key]Amount
}

type nodeUsage struct {
	// samples are oldest first.
	samples []nodeSample
	// tenants are the pods that any of the samples may reflect.
	tenants []tenant
}

type nodeSample struct {
	Sample
	prod Amount
}

func (s *nodeSample) from() time.Time { return s.At.Add(-s.Window) }

type tenant struct {
	pod *Pod
	// gone is the first poll at which the pod was no longer there, or zero.
	gone time.Time
}

type podUsage struct {
	Amount
	// at is in Unix nanoseconds, or 0 if the pod has not been measured.
	at int64
}

func (u podUsage) time() time.Time {
	if u.at == 0 {
		return time.Time{}
	}
	return time.Unix(0, u.at)
}

// Key implements Object.
func (u *Usage) Key() Key { return u.Source.Key() }

// Usage returns what a source has measured, or nil if it has not been polled.
func (c *Cluster) Usage(source UsageSource) *Usage { return Get[*Usage](c, source.Key()) }

// Needs returns how many samples to wait for, of those that a strategy would like.
// A single look at the cluster makes do with one.
func (u *Usage) Needs(samples int) int { return min(samples, u.Wanted) }

// Filling reports whether some node may yet get the samples that a decision wants.
func (u *Usage) Filling() bool {
	const patience = 10 * time.Minute
	for _, node := range u.nodes {
		if len(node.samples) < u.Wanted {
			return u.Failure == "" && u.Polled.Sub(u.Since) < patience
		}
	}
	return false
}

// Record adds a poll to the source's Usage, and notes which pods were on each node.
func (c *Cluster) Record(need UsageNeed, poll *Poll) *Usage {
	old := cmp.Or(c.Usage(need.Source), &Usage{Since: poll.At})
	u := &Usage{
		UsageNeed: need, Since: old.Since, Polled: poll.At, Failure: poll.Failure,
		nodes: make(map[string]nodeUsage, len(c.sorted)), pods: make(map[types.UID]podUsage, len(old.pods)),
		workloads: make(map[Key]Amount, len(old.workloads)),
	}
	for _, node := range c.sorted {
		record := old.nodes[node.Name]
		sample, sampled := poll.Nodes[node.Name]
		if !sampled && record.samples == nil {
			continue
		}
		if need.Source != "" {
			// As a share of the node's CPUs, it can be carried to a node of another size.
			sample.MilliCPU = int64(sample.Share*float64(node.Allocatable.MilliCPU) + 0.5)
		}
		isNew := sampled && record.lacks(&sample, poll.Repeat)
		record.tenants = c.tenantsOf(node, &record, poll.At)
		var prod Amount
		for _, t := range record.tenants {
			usage, known := poll.measure(need.Source, t, node)
			if !known || need.Source != "" && (!isNew || record.reflectsDeparted(&sample)) {
				if last, ok := old.pods[t.pod.UID]; ok {
					usage, known = last, true
				}
			}
			if !known {
				continue
			}
			u.pods[t.pod.UID] = usage
			if busiest, ok := u.workloads[t.pod.Workload()]; !ok || busiest.Max(usage.Amount) != busiest {
				u.workloads[t.pod.Workload()] = busiest.Max(usage.Amount)
			}
			if t.gone.IsZero() && t.pod.Tier() == Prod {
				prod = prod.Plus(usage.Amount, 1)
			}
		}
		if isNew {
			kept := record.samples[max(0, len(record.samples)+1-max(1, need.Samples)):]
			record.samples = append(slices.Clip(kept), nodeSample{sample, prod})
		}
		u.nodes[node.Name] = record
	}
	c.Put(u)
	return u
}

func (n *nodeUsage) lacks(sample *Sample, repeat time.Duration) bool {
	if len(n.samples) == 0 {
		return true
	}
	last := &n.samples[len(n.samples)-1]
	return sample.At.After(last.At) && (sample.Share != last.Share || sample.At.Sub(last.At) >= repeat)
}

func (n *nodeUsage) reflectsDeparted(sample *Sample) bool {
	return slices.ContainsFunc(n.tenants, func(t tenant) bool { return t.gone.After(sample.At.Add(-sample.Window)) })
}

// tenantsOf returns the node's unfinished pods, and those gone that its samples may still reflect.
func (c *Cluster) tenantsOf(node *NodeState, record *nodeUsage, now time.Time) []tenant {
	tenants := make([]tenant, 0, len(node.Pods))
	for _, pod := range node.Pods {
		if !pod.Finished() {
			tenants = append(tenants, tenant{pod: pod})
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

// measure returns what a poll says of a pod. A query's figure for a node is
// divided among its pods by their CPU requests.
func (poll *Poll) measure(source UsageSource, t tenant, node *NodeState) (podUsage, bool) {
	if !t.gone.IsZero() {
		return podUsage{}, false
	}
	if source == "" {
		// A pod that is stopping uses less than the node's samples hold of it. A
		// StatefulSet's new pod has the name of the last.
		sample, ok := poll.Pods.Get(t.pod.Namespace, t.pod.Name)
		return podUsage{sample.Amount, sample.At.UnixNano()}, ok && !t.pod.Terminating && !sample.At.Before(t.pod.Created)
	}
	sample, ok := poll.Nodes[node.Name]
	part := float64(t.pod.NonZero.MilliCPU) / float64(max(1, node.Used.NonZero.MilliCPU))
	amount := Amount{MilliCPU: int64(part*sample.Share*float64(node.Allocatable.MilliCPU) + 0.5)}
	return podUsage{amount, sample.At.UnixNano()}, ok && t.pod.Started.Before(sample.At.Add(-sample.Window))
}
