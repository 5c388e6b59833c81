package app

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"reseat.dev/reseat/controller/state"
	"reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/watchers"
)

// serveBusyCluster stands in for an API server whose node n1 uses far more than its pods request.
func serveBusyCluster(t *testing.T, publishedPolicy string) (kubeconfigFlag string) {
	t.Helper()
	configMap := published(t, func(_ *state.State, data map[string]string) { data["policy.yaml"] = publishedPolicy })
	objects := dumped{clustertest.Node("n1").API, clustertest.Node("n2").API, namespaceObject("apps", "true"), configMap}
	sample := func(name, cpu string) string {
		usage := fmt.Sprintf(`"usage": {"cpu": %q, "memory": "100Mi"}`, cpu)
		return fmt.Sprintf(`{"metadata": {"namespace": "apps", "name": %q}, "timestamp": %q, "window": "1s", %s, "containers": [{%s}]}`,
			name, time.Now().Add(-time.Second).Format(time.RFC3339), usage, usage)
	}
	var podSamples []string
	for _, name := range []string{"a", "b", "c", "d"} {
		objects.deploy(clustertest.Pod(name), "n1")
		podSamples = append(podSamples, sample(name+"-0", "800m"))
	}
	objects.json(t) // which gives each its kind
	fixed := map[string]string{
		"/version":                           `{"gitVersion": "v1.34.0"}`,
		"/apis/metrics.k8s.io/v1beta1/nodes": strings.ReplaceAll(`{"items": [`+sample("n1", "3200m")+","+sample("n2", "0")+`]}`, `"namespace": "apps", `, ""),
		"/apis/metrics.k8s.io/v1beta1/pods":  `{"items": [` + strings.Join(podSamples, ",") + `]}`,
		"/api/v1/namespaces/apps/secrets/t":  `{"data": {"prometheusAuthToken": "c2VjcmV0"}}`,
	}
	lists := map[string]metav1.TypeMeta{
		"leases": {APIVersion: "coordination.k8s.io/v1", Kind: "LeaseList"}, "configmaps": {APIVersion: "v1", Kind: "ConfigMapList"},
	}
	for _, kind := range watchers.Kinds() {
		lists[kind.Resource()] = metav1.TypeMeta{APIVersion: kind.APIVersion(), Kind: string(kind.Name()) + "List"}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		items := slices.DeleteFunc(slices.Clone(objects), func(o runtime.Object) bool {
			return strings.ToLower(o.GetObjectKind().GroupVersionKind().Kind)+"s" != path.Base(r.URL.Path)
		})
		if text, ok := fixed[r.URL.Path]; ok {
			fmt.Fprint(w, text)
		} else if path.Base(r.URL.Path) == state.Name {
			_ = json.NewEncoder(w).Encode(configMap) // the command reports a broken answer
		} else {
			_ = json.NewEncoder(w).Encode(struct {
				metav1.TypeMeta
				Items dumped `json:"items"`
			}{lists[path.Base(r.URL.Path)], items})
		}
	}))
	t.Cleanup(server.Close)
	return " --kubeconfig " + tempFile(t, fmt.Sprintf(
		"current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: %q}}]", server.URL))
}

func measuringPolicy(provider, utilization string) string {
	return fmt.Sprintf(`
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
metricsProviders: [%s]
profiles:
- name: usage
  pluginConfig: [{name: Rebalance, args: {metricsUtilization: %s}}]
  plugins: {balance: {enabled: [Rebalance]}}
`, provider, utilization)
}

func TestPlanAndExplainShowMeasuredUse(t *testing.T) {
	measuring := serveBusyCluster(t, measuringPolicy("{source: KubernetesMetrics}", "{source: KubernetesMetrics}"))
	for line, wants := range map[string][]string{
		"plan" + measuring:                                    {"apps/a-0  n1    n2", "Load, as measured", " 80%  █", "REQUESTED"},
		"explain pod a-0 -A" + measuring:                      {"It is free to move to n2"},
		"explain node n1" + measuring:                         {"Measured now:", "3200m (80%)"},
		"explain node n1" + serveBusyCluster(t, taintsPolicy): {"400m (10%)", "3200m (80%)", "No pod would leave"},
	} {
		out, err := executeOn(t, commandFor("reseat"), "", line)
		t.Log(out)
		for _, want := range wants {
			if err != nil || !strings.Contains(out, want) {
				t.Errorf("reseat %s: want %q, got %v:\n%s", line, want, err, out)
			}
		}
	}
}

func TestAPublishedPolicyCannotAskForASecret(t *testing.T) {
	var authorization atomic.Value
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorization.Store(r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer prometheus.Close()
	text := measuringPolicy(
		fmt.Sprintf("{source: Prometheus, prometheus: {url: %q, authToken: {secretReference: {namespace: apps, name: t}}}}", prometheus.URL),
		"{source: Prometheus, prometheus: {query: load}}")
	line := "plan" + serveBusyCluster(t, text)
	for flags, want := range map[string]string{"": "", " --policy-config-file " + tempFile(t, text): "Bearer secret"} {
		authorization.Store("no request")
		out, err := executeOn(t, commandFor("reseat"), "", line+flags)
		if got := authorization.Load(); err != nil || got != want || !strings.Contains(out, "Usage from Prometheus is missing") {
			t.Errorf("with %q Prometheus was sent %q, want %q and a warning: %v\n%s", flags, got, want, err, out)
		}
	}
}
