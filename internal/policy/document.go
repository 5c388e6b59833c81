package policy

import (
	"cmp"
	"net/url"
	"slices"
	"time"
)

// document is the top level of the plain format. Koordinator's differs only in a few keys.
type document struct {
	// Preset names a built-in policy. What this one sets goes on top.
	Preset string `json:"preset" enum:"cost,default,homelab"`
	// NodeSelector restricts the nodes that every strategy sees.
	NodeSelector Selector `json:"nodeSelector" of:"nodes" form:"string"`
	// MaxPerNode caps the evictions from one node per limitWindow.
	MaxPerNode *int `json:"maxNoOfPodsToEvictPerNode"`
	// MaxPerNamespace caps the evictions in one namespace per limitWindow.
	MaxPerNamespace *int `json:"maxNoOfPodsToEvictPerNamespace"`
	// MaxTotal caps all evictions per limitWindow.
	MaxTotal *int `json:"maxNoOfPodsToEvictTotal"`
	// LimitWindow is the sliding period that the limits apply to.
	LimitWindow time.Duration `json:"limitWindow" alias:"deschedulingInterval"`
	// DryRun reports moves without making them.
	DryRun bool `json:"dryRun"`
	// GracePeriodSeconds overrides each evicted pod's own grace period.
	GracePeriodSeconds *int64 `json:"gracePeriodSeconds"`
	// FailureEvents records a Warning Event on a pod whose eviction fails.
	FailureEvents bool `json:"evictionFailureEventNotification" harmless:"true"`
	// EvictWithoutRoom waives the need for room, one pod per workload at a time.
	EvictWithoutRoom bool `json:"evictWithoutRoom" harmless:"true"`
	// AllowOtherArchitectures lets an optional move land on a CPU architecture that is new to its workload.
	AllowOtherArchitectures bool `json:"allowOtherArchitectures" harmless:"true"`
	// Windows are the times at which optional moves may start.
	Windows Windows `json:"windows"`
	// WindowsHoldRequiredMoves makes required moves wait for a window too.
	WindowsHoldRequiredMoves bool `json:"windowsHoldRequiredMoves"`
	// MetricsProviders are the sources of measured usage.
	MetricsProviders []providerSpec `json:"metricsProviders" harmless:"true"`
	// MetricsCollector is the old way to list the KubernetesMetrics provider.
	MetricsCollector struct {
		Enabled bool `json:"enabled"`
	} `json:"metricsCollector" harmless:"true" open:"true"`
	// Profiles are sets of strategies, each with its own evictor.
	Profiles []profileSpec `json:"profiles" open:"true"`
	// Strategies is v1alpha1's way to enable strategies.
	Strategies *node `json:"strategies"`
}

type providerSpec struct {
	// Source is the kind of provider.
	Source MetricsSource `json:"source" enum:"KubernetesMetrics,Prometheus" harmless:"true"`
	// Prometheus says how to reach the server, for that source.
	Prometheus *Prometheus `json:"prometheus"`
}

var topLevel = place{name: "the top level", open: true}

// readUpstream reads both of upstream's versions, since files mix them.
func (l *loader) readUpstream(root *node) {
	var evictorKeys []*node
	if root.has("strategies") || l.policy.Format == Legacy && !root.has("profiles") {
		for _, key := range legacyEvictorKeys {
			if n := root.get(key); n != nil {
				evictorKeys = append(evictorKeys, n)
			}
		}
	}
	keepPVC := l.leftoverPVCProtection(root)
	root.children = slices.DeleteFunc(root.children, func(n *node) bool { return slices.Contains(evictorKeys, n) })

	doc := l.readDocument(root)
	if doc.Strategies != nil && l.policy.Format == Plain {
		l.warn(doc.Strategies, "strategies is a key of "+legacyVersion+", which upstream would ignore here; reseat runs them", "run reseat convert to turn them into profiles")
	}
	if len(doc.Profiles) > 0 && l.policy.Format == Legacy {
		l.warn(root.get("profiles"), "profiles is a key of "+currentVersion+", which upstream would ignore here; reseat runs them", "set apiVersion: "+currentVersion)
	}
	l.readProfiles(doc.Profiles, root.get("profiles"))
	l.readStrategies(doc.Strategies, evictorKeys)
	for i := range l.policy.Profiles {
		if protect := &l.policy.Profiles[i].Evictor.Protect; keepPVC {
			protect.PodsWithPVC, protect.StorageClasses = true, nil
		}
	}
}

// leftoverPVCProtection honours the one top-level switch of v1alpha1 that protects pods.
func (l *loader) leftoverPVCProtection(root *node) bool {
	n := root.get("ignorePvcPods")
	if !isTrue(n) || !root.has("profiles") {
		return false
	}
	l.warn(n, "ignorePvcPods does not belong in the top level beside profiles, and is applied to every profile", "it belongs in the args of "+defaultEvictor)
	root.take(n.key)
	return true
}

// readDocument reads the settings that are not in profiles.
func (l *loader) readDocument(root *node) *document {
	doc, p := new(document), l.policy
	l.decodeInto(doc, root, topLevel)
	p.NodeSelector = doc.NodeSelector
	p.Limits = Limits{PerNode: doc.MaxPerNode, PerNamespace: doc.MaxPerNamespace, Total: doc.MaxTotal, Window: doc.LimitWindow}
	p.DryRun, p.GracePeriodSeconds, p.FailureEvents = doc.DryRun, doc.GracePeriodSeconds, doc.FailureEvents
	p.EvictWithoutRoom, p.AllowOtherArchitectures = doc.EvictWithoutRoom, doc.AllowOtherArchitectures
	p.Windows, p.WindowsHoldRequiredMoves = doc.Windows, doc.WindowsHoldRequiredMoves
	l.readProviders(doc, root)

	for _, n := range root.entries() {
		if isLimit(n) && n.value() == "0" && !n.refused {
			l.warn(n, n.key+": 0 allows no eviction at all", "remove the key for no limit")
		}
	}
	l.differs("A pod moves only if its replacement is predicted to land where that helps, whatever nodeFit says.")
	l.differs("A workload loses at most max(1, 10%) of its replicas at a time, with or without a PodDisruptionBudget.")
	if cmp.Or(doc.MaxPerNode, doc.MaxPerNamespace, doc.MaxTotal) != nil {
		l.differs("The maxNoOfPodsToEvict limits apply per sliding limitWindow, not per cycle.")
	}
	return doc
}

func (l *loader) readProviders(doc *document, root *node) {
	metrics, list := &l.policy.Metrics, root.get("metricsProviders")
	seen := map[MetricsSource]bool{}
	for i, provider := range doc.MetricsProviders {
		at := list.item(i)
		switch {
		case provider.Source == "":
			if !at.has("source") {
				l.warn(at, "a provider with no source is ignored", "set source: KubernetesMetrics or source: Prometheus")
			}
		case seen[provider.Source]:
			l.refuse(at, "the provider "+string(provider.Source)+" is listed twice", "keep one")
		case provider.Source == KubernetesMetrics:
			metrics.Kubernetes = true
			if provider.Prometheus != nil {
				l.warn(at, "prometheus is ignored for source KubernetesMetrics", "give it an entry of its own, with source: Prometheus")
			}
		default:
			metrics.Prometheus = cmp.Or(provider.Prometheus, &Prometheus{})
			l.check(metrics.Prometheus, at, "Prometheus", l.policy)
		}
		seen[provider.Source] = true
	}
	if doc.MetricsCollector.Enabled && metrics.Kubernetes {
		l.warn(root.get("metricsCollector"), "metricsCollector repeats the KubernetesMetrics provider", "remove metricsCollector")
	}
	metrics.Kubernetes = metrics.Kubernetes || doc.MetricsCollector.Enabled
}

// Check validates the address and the reference. It never quotes the address, which may hold a password.
func (p *Prometheus) Check(r *Report) {
	if u, err := url.Parse(p.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		r.Refuse("prometheus.url", "prometheus.url is missing, or is not an http or https address", "write it like http://prometheus.monitoring.svc:9090")
	} else if u.User != nil {
		r.Refuse("prometheus.url", "prometheus.url holds credentials, and a policy is not kept secret", "put a token in a Secret, and name it in authToken.secretReference")
	}
	if ref := p.AuthToken.SecretReference; ref != nil && (ref.Namespace == "" || ref.Name == "") {
		r.Refuse("prometheus.authToken.secretReference", "secretReference is incomplete", "set both its namespace and its name")
	}
}
