package cluster

import (
	"cmp"
	"hash/maphash"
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

func (s *Sample) from() time.Time { return s.At.Add(-s.Window) }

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

var podSeed = maphash.MakeSeed()

func hashOfUID(uid types.UID) uint64 { return maphash.String(podSeed, string(uid)) }

func hashOfPod(namespace, name string) uint64 {
	return maphash.Comparable(podSeed, [2]string{namespace, name})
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
	// workloads has the most that any of a workload's pods was seen to use.
	workloads map[Key]Amount
}

type nodeUsage struct {
	// samples are oldest first.
	samples []nodeSample
	// tenants are the pods that any of the samples may reflect.
	tenants []tenant
	// uses has a figure for each tenant. One table of all pods would not fit the CPU's cache.
	uses []podUsage
}

func (n *nodeUsage) useOf(id uint64) podUsage {
	for i := range n.tenants {
		if n.tenants[i].id == id {
			return n.uses[i]
		}
	}
	return podUsage{}
}

type nodeSample struct {
	Sample
	prod Amount
}

type tenant struct {
	pod *Pod
	// id is the hash of its UID.
	id uint64
	// gone is the first poll at which the pod was no longer there, or zero.
	gone time.Time
}

type podUsage struct {
	Amount
	// at is in Unix nanoseconds, or 0 if the pod has not been measured.
	at int64
}

func (u podUsage) measured() bool { return u.at != 0 }

func (u podUsage) time() time.Time {
	if !u.measured() {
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
	const fillTimeout = 10 * time.Minute
	for _, node := range u.nodes {
		if len(node.samples) < u.Wanted {
			return u.Failure == "" && u.Polled.Sub(u.Since) < fillTimeout
		}
	}
	return false
}
