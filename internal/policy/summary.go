package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Setting is one line of a summary for people.
type Setting struct {
	Name, Value string
}

// settings collects the lines of a summary.
type settings []Setting

func (s *settings) add(when bool, name, format string, args ...any) {
	if when {
		*s = append(*s, Setting{name, printable(fmt.Sprintf(format, args...))})
	}
}

// Summary lists the limits that the policy puts on all its profiles.
func (p *Policy) Summary() []Setting {
	var s settings
	window := FormatDuration(p.Limits.WindowOr(0))
	if p.Limits.Window == 0 {
		window += " (or --descheduling-interval)"
	}
	limit := func(name string, n *int) {
		if n == nil {
			s.add(true, name, "no limit")
		} else {
			s.add(true, name, "%d per %s", *n, window)
		}
	}
	s.add(p.DryRun, "dry run", "nothing is evicted")
	limit("evictions per node", p.Limits.PerNode)
	limit("evictions per namespace", p.Limits.PerNamespace)
	limit("evictions in all", p.Limits.Total)
	s.add(!p.NodeSelector.Empty(), "nodes", "%s", p.NodeSelector)
	s.add(len(p.Windows) > 0 && !p.WindowsHoldRequiredMoves, "optional moves only in", "%s", p.Windows)
	s.add(len(p.Windows) > 0 && p.WindowsHoldRequiredMoves, "moves only in", "%s", p.Windows)
	if p.GracePeriodSeconds != nil {
		s.add(true, "grace period", "%ds", *p.GracePeriodSeconds)
	}
	s.add(p.EvictWithoutRoom, "without room", "one pod per workload at a time")
	return s
}

// Summary lists what the profile runs, which pods it leaves, and its own limits.
func (p *Profile) Summary() []Setting {
	var s settings
	names := make([]string, len(p.Strategies))
	for i, strategy := range p.Strategies {
		names[i] = strategy.Name
	}
	e := &p.Evictor
	s.add(true, "strategies", "%s", strings.Join(names, ", "))
	s.add(p.DryRun, "dry run", "nothing is evicted")
	s.add(!p.NodeSelector.Empty(), "nodes", "%s", p.NodeSelector)
	s.add(len(e.Namespaces.Include) > 0, "only namespaces", "%s", strings.Join(e.Namespaces.Include, ", "))
	s.add(len(e.Namespaces.Exclude) > 0, "not namespaces", "%s", strings.Join(e.Namespaces.Exclude, ", "))
	s.add(len(p.Windows) > 0, "its own windows", "%s", p.Windows)
	for i, limit := range []*int{p.Limits.Total, p.Limits.PerNode, p.Limits.PerNamespace} {
		if limit != nil {
			s.add(true, "its own limit "+[]string{"in all", "per node", "per namespace"}[i], "%d", *limit)
		}
	}
	s.add(p.Limits.Window > 0, "its own limitWindow", "%s", FormatDuration(p.Limits.Window))
	s.add(!e.NamespaceSelector.Empty(), "namespaces labelled", "%s", e.NamespaceSelector)
	s.add(!e.LabelSelector.Empty(), "pods labelled", "%s", e.LabelSelector)
	protected := append(namesWhere(e.Protect.byDefault(), true), namesWhere(e.Protect.extra(), true)...)
	// That one is a part of PodsWithHostPath, so only its lifting is news.
	protected = slices.DeleteFunc(protected, func(name string) bool { return name == "PodsWithNodeFiles" })
	s.add(true, "protected", "%s", cmp.Or(strings.Join(protected, ", "), "nothing"))
	s.add(e.Protect.HostPath && !e.Protect.NodeFiles, "may move all the same", "pods that only read files of their node")
	s.add(e.SpreadCriticalPods, "may be spread", "replicas of system-critical Deployments")
	s.add(e.RemoveProtectedFailedPods, "may be removed", "Failed pods, whatever their volumes and priority")
	if t := e.PriorityThreshold; t.Value != nil {
		s.add(true, "priority below", "%d", *t.Value)
	} else {
		s.add(t.Name != "", "priority below", "that of class %s", t.Name)
	}
	s.add(e.MinReplicas > 0, "replicas at least", "%d", e.MinReplicas)
	s.add(e.MinPodAge > 0, "pod age at least", "%s", FormatDuration(e.MinPodAge))
	s.add(e.EvictionPolicy != Eviction, "pods leave by", "%s", e.EvictionPolicy)
	return append(s, e.Migration.summary()...)
}

// summary works the per-workload limits out for some sizes, since their formulas surprise people.
func (m *MigrationLimits) summary() settings {
	var s settings
	s.add(m.ReservationFirst, "room is reserved", "before every eviction, with --pin")
	s.add(m.MaxGlobally > 0, "in flight in all", "%d", m.MaxGlobally)
	s.add(m.MaxWithClaims > 0, "in flight with claims", "%d", m.MaxWithClaims)
	s.add(m.MaxPerNode > 0, "in flight per node", "%d", m.MaxPerNode)
	s.add(m.MaxPerNamespace > 0, "in flight per namespace", "%d", m.MaxPerNamespace)
	s.add(m.EvictQPS > 0, "evictions per second", "%g, in bursts of %d", m.EvictQPS, m.EvictBurst)
	bucket, limited := m.NamespaceBucket()
	s.add(limited, "in a namespace", "%s", bucket)
	for _, replicas := range []int{1, 2, 3, 5, 20, 100} {
		var parts []string
		if n, ok := m.MaxPerWorkload.Of(replicas); ok {
			parts = append(parts, fmt.Sprint(n, " in flight"))
		}
		if n, ok := m.MaxUnavailable.Of(replicas); ok {
			parts = append(parts, fmt.Sprint(n, " unavailable"))
		}
		if bucket, ok := m.WorkloadBucket(replicas); ok {
			parts = append(parts, bucket.String())
		}
		if m.Freezes(replicas) {
			parts = []string{"never moves"}
		}
		s.add(len(parts) > 0, fmt.Sprint("a workload of ", replicas), "%s", strings.Join(parts, ", "))
	}
	return s
}

// String describes the bucket's pace.
func (b Bucket) String() string {
	if b.Burst > 1 {
		return fmt.Sprintf("%d evictions, then one every %s", b.Burst, FormatDuration(b.Every))
	}
	return "one eviction every " + FormatDuration(b.Every)
}
