package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"reseat.dev/reseat/e2e/bed"
	"reseat.dev/reseat/e2e/controlplane"
)

const (
	pollQuickly = "--usage-interval=200ms"
	kubeMetrics = "metricsProviders: [{source: KubernetesMetrics}]"
)

// busyPods starts eight pods on n1. By their requests it is a fifth full, but each uses a tenth of it.
func busyPods(c *bed.Cluster) {
	c.Nodes("n1", "n2")
	c.Deploy(bed.Singles("busy", 8, on("n1", "100m", "200Mi"))...)
}

// metricsServer stands in for metrics-server. Node "unknown" has no sample, and "stale" an old one.
type metricsServer struct {
	c *bed.Cluster
	// frozen, once set, is the list of nodes that it goes on giving.
	frozen atomic.Pointer[[]map[string]any]
}

func (m *metricsServer) nodes() []map[string]any {
	layout, now := m.c.Layout(), time.Now()
	items := []map[string]any{measured("", "stale", now.Add(-time.Hour), 0)}
	for _, node := range []string{"n1", "n2"} {
		items = append(items, measured("", node, now, layout[node]))
	}
	return items
}

func measured(namespace, name string, at time.Time, tenths int) map[string]any {
	usage := map[string]string{"cpu": fmt.Sprint(400*tenths, "m"), "memory": "100Mi"}
	item := map[string]any{
		"metadata": map[string]string{"namespace": namespace, "name": name}, "timestamp": at.Format(time.RFC3339), "window": "1s",
	}
	if namespace == "" {
		item["usage"] = usage
	} else {
		item["containers"] = []any{map[string]any{"name": "main", "usage": usage}}
	}
	return item
}

func (m *metricsServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var items []map[string]any
	switch resource, frozen := path.Base(r.URL.Path), m.frozen.Load(); {
	case resource == "nodes" && frozen != nil:
		items = *frozen
	case resource == "nodes":
		items = m.nodes()
	case resource == "pods":
		for _, pod := range m.c.Pods() {
			items = append(items, measured(pod.Namespace, pod.Name, time.Now(), 1))
		}
	case resource != "v1beta1":
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"items": items}) // the caller may have gone
}

// serveMetrics has the API server pass metrics.k8s.io on to a metricsServer. The cluster must be private.
func serveMetrics(t *testing.T, c *bed.Cluster) *metricsServer {
	t.Helper()
	m := &metricsServer{c: c}
	stop, err := c.Plane.ServeAPI(t.Context(), schema.GroupVersion{Group: "metrics.k8s.io", Version: "v1beta1"}, m)
	c.Must(err)
	t.Cleanup(stop)
	return m
}

func TestBalancingOnKubernetesMetrics(t *testing.T) {
	t.Parallel()
	c := bed.NewPrivate(t, controlplane.Options{})
	busyPods(c)
	c.Nodes("stale", "unknown")
	c.Deploy(ballast("stale", "2", "4Gi"), ballast("unknown", "2", "4Gi"))

	// With no source, what needs none goes on.
	r := c.Start(quickly(pollQuickly, "--eviction-qps=2", "--eviction-burst=1", c.Policy(kubeMetrics, restarts,
		"LowNodeUtilization: {thresholds: {cpu: 20}, targetThresholds: {cpu: 60}, metricsUtilization: {source: KubernetesMetrics}}"))...)
	r.Await("Usage is missing", "install metrics-server")
	c.Deploy(bed.Deployment("canary", 1).Selects(corev1.LabelHostname + "=unknown"))
	c.Befall(crashing, c.Pods("canary")...)
	c.AwaitMoves(1)

	// From the first eviction on, the node's sample goes on showing the pods that have left.
	metrics := serveMetrics(t, c)
	lift := c.Admit(func(a *bed.Admission) {
		if a.Evicts != "" {
			metrics.frozen.CompareAndSwap(nil, new(metrics.nodes()))
		}
	})
	r.Await("Usage is back")
	r.Await("leaves out node stale")
	r.Await("leaves out node unknown")
	c.ExpectMoves(1 + 2)
	c.AwaitLayout(bed.Layout{"n1": 6, "n2": 2, "stale": 1, "unknown": 2})
	r.Stop()
	lift()
	metrics.frozen.Store(nil)

	const lowNodeLoad = "LowNodeLoad: {lowThresholds: {cpu: 45}, highThresholds: {cpu: 50}, anomalyCondition: {consecutiveAbnormalities: 2}, dryRun: %t}"
	r = c.Start(quickly(pollQuickly, c.Policy(fmt.Sprintf(lowNodeLoad, true)))...)
	r.Await("Would move pod", "LowNodeLoad")
	r.Stop()
	c.ExpectMoves(1 + 2)
	c.Start(quickly(pollQuickly, c.Policy(fmt.Sprintf(lowNodeLoad, false)))...)
	c.ExpectMoves(1 + 2 + 1)
	c.AwaitLayout(bed.Layout{"n1": 5, "n2": 3, "stale": 1, "unknown": 2})
}

// startPrometheus runs a Prometheus that scrapes each node's usage, and returns the address of a proxy that wants the token.
func startPrometheus(t *testing.T, c *bed.Cluster, token string) string {
	t.Helper()
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for _, node := range []string{"n1", "n2"} {
			fmt.Fprintf(w, "node_busy{instance=%q} %g\n", node, float64(c.Layout()[node])/10)
		}
	}))
	t.Cleanup(exporter.Close)
	address := bed.FreeAddress(t)
	bed.Exec(t, bed.Tool(t, "prometheus"), nil, "--web.listen-address="+address, "--storage.tsdb.path="+t.TempDir(),
		"--config.file="+bed.File(t, "prometheus.yaml", fmt.Sprintf(
			"scrape_configs: [{job_name: nodes, scrape_interval: 200ms, honor_labels: true, static_configs: [{targets: [%q]}]}]", exporter.Listener.Addr())))
	c.Await("Prometheus to have scraped", func() bool {
		response, err := http.Get("http://" + address + "/api/v1/query?query=node_busy")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		return err == nil && strings.Contains(string(answer), `"n1"`)
	})

	prometheus := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		prometheus.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestRebalancingOnceOnPrometheus(t *testing.T) {
	t.Parallel()
	const token = "open-sesame"
	c := bed.New(t)
	busyPods(c)
	c.Create(&corev1.Secret{ObjectMeta: c.Meta("prometheus"), StringData: map[string]string{"prometheusAuthToken": token}})
	provider := fmt.Sprintf("metricsProviders: [{source: Prometheus, prometheus: {url: %q, authToken: {secretReference: {namespace: %s, name: prometheus}}}}]",
		startPrometheus(t, c, token), c.Namespace)
	once := func(query string) *bed.Reseat {
		r := c.Launch(quickly("--once", "-v=4", "--usage-interval=100ms", c.Policy(provider,
			fmt.Sprintf("Rebalance: {startGap: 50, stopGap: 25, metricsUtilization: {source: Prometheus, prometheus: {query: %q}}}", query)))...)
		r.Succeeds()
		if strings.Contains(r.String(), token) {
			t.Error("the token is in the log")
		}
		return r
	}

	expectText(t, once("node_busy{").String(), "refused the query", "parse error")
	c.ExpectMoves(0)

	once("last_over_time(node_busy[2s])")
	c.ExpectMoves(3)
	c.AwaitLayout(bed.Layout{"n1": 5, "n2": 3})
}
