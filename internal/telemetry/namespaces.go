package telemetry

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// otherNamespaces is the label of those beyond the bound. No namespace can have that name.
const otherNamespaces = "_other"

// namespaceLabels gives a label of their own to the first namespaces that it is asked about.
type namespaceLabels struct {
	most int

	mu   sync.Mutex
	seen map[string]bool
}

func (n *namespaceLabels) of(namespace string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if namespace != "" && !n.seen[namespace] {
		if len(n.seen) >= n.most {
			return otherNamespaces
		}
		n.seen[namespace] = true
	}
	return namespace
}

// teamCounter is a counter that has a namespace label if that is switched on.
type teamCounter struct {
	vec        *prometheus.CounterVec
	namespaces *namespaceLabels
}

func (c teamCounter) in(namespace string, labels ...string) prometheus.Counter {
	if c.namespaces.most > 0 {
		labels = append(labels, c.namespaces.of(namespace))
	}
	return c.vec.WithLabelValues(labels...)
}
