package policy

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// MetricsSource names a source of measured usage.
type MetricsSource string

// The sources of measured usage.
const (
	KubernetesMetrics MetricsSource = "KubernetesMetrics"
	PrometheusMetrics MetricsSource = "Prometheus"
)

// MetricResource is the one resource that a Prometheus query measures.
const MetricResource corev1.ResourceName = "MetricResource"

// MetricsProviders are the sources of measured usage that a policy turns on.
type MetricsProviders struct {
	// Kubernetes is metrics.k8s.io.
	Kubernetes bool
	Prometheus *Prometheus
}

// Prometheus says how to reach a Prometheus server.
type Prometheus struct {
	// URL is the server's base address.
	URL string `json:"url"`
	// AuthToken names the bearer token. Without it the service account's is sent.
	AuthToken struct {
		// SecretReference is a Secret with the key prometheusAuthToken.
		SecretReference *SecretReference `json:"secretReference"`
	} `json:"authToken"`
}

// SecretReference names a Secret.
type SecretReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// MetricsUtilization is the argument that makes a strategy use measured usage.
type MetricsUtilization struct {
	// Source is where usage comes from. Without it, usage is the pods' requests.
	Source MetricsSource `json:"source" enum:"KubernetesMetrics,Prometheus"`
	// MetricsServer is the old way to say KubernetesMetrics.
	MetricsServer bool `json:"metricsServer"`
	// Prometheus holds the query, for that source.
	Prometheus struct {
		// Query gives each node's usage from 0 to 1, with the node's name in the label "instance".
		Query string `json:"query"`
	} `json:"prometheus"`
}

// Check validates the argument against the policy's providers, and folds
// MetricsServer into Source. The strategy's key for it must be metricsUtilization.
func (m *MetricsUtilization) Check(r *Report) {
	const field = "metricsUtilization"
	if m.MetricsServer {
		if m.Source == PrometheusMetrics {
			r.Refuse(field+".metricsServer", "metricsServer contradicts source: Prometheus", "remove one of them")
			return
		}
		m.Source, m.MetricsServer = KubernetesMetrics, false
	}
	switch {
	case m.Source != PrometheusMetrics && m.Prometheus.Query != "":
		r.Refuse(field+".prometheus", "there is a query, but the source is not Prometheus", "set source: Prometheus, or remove the query")
	case m.Source == PrometheusMetrics && m.Prometheus.Query == "":
		r.Refuse(field+".prometheus.query", "source Prometheus has no query", "set prometheus.query")
	case m.Source == KubernetesMetrics && !r.policy.Metrics.Kubernetes:
		r.Warn(field, "no provider is listed for KubernetesMetrics, so reseat turns it on", "add metricsProviders: [{source: KubernetesMetrics}] at the top level")
		r.NeedKubernetesMetrics()
	}
	if m.Source == PrometheusMetrics && r.policy.Metrics.Prometheus == nil {
		r.Refuse(field+".source", "no provider is listed for Prometheus", "add one with its url under the top-level metricsProviders")
	}
}

// Thresholds are percentages of a node's allocatable, from 0 to 100, by resource.
type Thresholds map[corev1.ResourceName]float64

// Resources returns the resources that have a threshold, sorted.
func (t Thresholds) Resources() []corev1.ResourceName {
	return slices.Sorted(maps.Keys(t))
}

// CheckMeasurable refuses the resources that the source does not report. The empty source is requests.
func (t Thresholds) CheckMeasurable(r *Report, field string, source MetricsSource) {
	for _, name := range t.Resources() {
		at := field + "." + string(name)
		switch {
		case source == PrometheusMetrics && name != MetricResource:
			r.Refuse(at, fmt.Sprintf("a Prometheus query does not measure %s", name), "use MetricResource as the only key of "+field)
		case source != PrometheusMetrics && name == MetricResource:
			r.Refuse(at, "MetricResource is only measured by a Prometheus query", "set metricsUtilization.source: Prometheus, or name a resource")
		case source == KubernetesMetrics && name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourcePods:
			r.Refuse(at, fmt.Sprintf("metrics.k8s.io does not measure %s", name), "use cpu, memory or pods")
		}
	}
}

// CheckPairs refuses a resource that has only one of its two bounds and, if
// the bounds are ordered, one whose low bound is above its high one.
func CheckPairs(r *Report, lowField string, low Thresholds, highField string, high Thresholds, ordered bool) {
	for _, name := range low.Resources() {
		at := lowField + "." + string(name)
		if limit, ok := high[name]; !ok {
			r.Refuse(highField+"."+string(name), fmt.Sprintf("%s is in %s but not in %s", name, lowField, highField), "give it both bounds or neither")
		} else if ordered && low[name] > limit {
			r.Refuse(at, fmt.Sprintf("%s (%g) is above %s.%s (%g)", at, low[name], highField, name, limit), "lower the first or raise the second")
		}
	}
	for _, name := range high.Resources() {
		if _, ok := low[name]; !ok {
			r.Refuse(lowField+"."+string(name), fmt.Sprintf("%s is in %s but not in %s", name, highField, lowField), "give it both bounds or neither")
		}
	}
}

// CheckDeviations warns of bounds that read like shares of a node, where they
// are distances from the mean.
func CheckDeviations(r *Report, field string, below, above Thresholds) {
	const implausible = 50 // points; half a node above the mean is more than most clusters can reach
	for _, name := range above.Resources() {
		if above[name] >= implausible || below[name] >= implausible {
			r.Warn(field, fmt.Sprintf("with useDeviationThresholds a node is under-used %g points below the mean %s and over-used only %g points above it, so pods will hardly ever move",
				below[name], name, above[name]), "use small distances such as 10 and 10, or turn useDeviationThresholds off")
			return
		}
	}
}
