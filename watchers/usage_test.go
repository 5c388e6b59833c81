package watchers

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/rest"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/cluster/clustertest"
	policies "reseat.dev/reseat/internal/policy"
)

// canned answers by the last part of the path, with a body or with "STATUS body".
// AUTH in a body repeats the request's Authorization header.
type canned map[string]string

func (c canned) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, ok := c[filepath.Base(r.URL.Path)]
	status := http.StatusOK
	if !ok {
		status = http.StatusNotFound
	} else if _, err := fmt.Sscanf(body, "%d ", &status); err == nil {
		body = body[4:]
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Location", "/elsewhere")
	w.WriteHeader(status)
	fmt.Fprint(w, strings.ReplaceAll(body, "AUTH", r.Header.Get("Authorization")))
}

func samplerOf(t *testing.T, server *httptest.Server) *Sampler {
	t.Helper()
	t.Cleanup(server.Close)
	config := &rest.Config{Host: server.URL, BearerToken: "personal"}
	if server.TLS != nil {
		config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	}
	s, err := NewSampler(config, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func expectPoll(t *testing.T, poll *cluster.Poll, want, failure string) {
	t.Helper()
	var got []string
	for _, name := range slices.Sorted(maps.Keys(poll.Nodes)) {
		got = append(got, fmt.Sprint(name, poll.Nodes[name].Amount, poll.Nodes[name].Share))
	}
	if sample, ok := poll.Pods.Get("apps", "web"); len(poll.Pods) > 1 || ok != (len(poll.Pods) == 1) {
		t.Errorf("%d pods have a sample, want none but apps/web", len(poll.Pods))
	} else if ok {
		got = append(got, fmt.Sprint("Pod apps/web ", sample.Amount))
	}
	if strings.Join(got, ", ") != want || !strings.Contains(poll.Failure, failure) || failure == "" && poll.Failure != "" {
		t.Errorf("got %q and the failure %q, want %q and %q", got, poll.Failure, want, failure)
	}
}

const (
	measuredAt  = `"timestamp": "2000-01-01T00:00:00Z", "window": "10s"`
	nodeMetrics = `{"kind": "NodeMetricsList", "metadata": {}, "items": [
		{"metadata": {"name": "a"}, ` + measuredAt + `, "usage": {"cpu": "1500000000n", "memory": "1Ki"}},
		{"metadata": {"name": "partial"}, ` + measuredAt + `, "usage": {"cpu": "1"}},
		{"metadata": {"name": "negative"}, ` + measuredAt + `, "usage": {"cpu": "-1", "memory": "1"}},
		{"metadata": {"name": "ahead"}, "timestamp": "2999-01-01T00:00:00Z", "usage": {"cpu": "1", "memory": "1"}}]}`
	podMetrics = `{"items": [{"metadata": {"namespace": "apps", "name": "web"}, ` + measuredAt + `, "containers": [
		{"usage": {"cpu": "100m", "memory": "5"}}, {"usage": {"cpu": "20m", "memory": "2"}}]}]}`
)

func TestPollingMetrics(t *testing.T) {
	for name, tc := range map[string]struct {
		server        canned
		want, failure string
	}{
		"nodes and pods":    {canned{"nodes": nodeMetrics, "pods": podMetrics}, "a{1500 1024} 0, Pod apps/web {120 7}", ""},
		"nothing measured":  {canned{"nodes": `{"items": null}`, "pods": `{"items": []}`}, "", ""},
		"a null figure":     {canned{"nodes": strings.Replace(nodeMetrics, `"1Ki"`, "null", 1), "pods": `{"items": []}`}, "", ""},
		"no metrics-server": {canned{}, "", "install metrics-server"},
		"no right to pods":  {canned{"nodes": nodeMetrics, "pods": "403 "}, "a{1500 1024} 0", "may not list pods.metrics.k8s.io"},
		"an unwell server":  {canned{"nodes": "503 "}, "", "listing nodes.metrics.k8s.io"},
		"no list":           {canned{"nodes": "<html>"}, "", "no list"},
		"a list cut short":  {canned{"nodes": nodeMetrics[:len(nodeMetrics)-2]}, "a{1500 1024} 0", "EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			expectPoll(t, samplerOf(t, httptest.NewServer(tc.server)).Poll(t.Context(), "", nil), tc.want, tc.failure)
		})
	}
}

// inProtobuf encodes a list as metrics-server would.
func inProtobuf(t *testing.T, text string, list runtime.Object) string {
	t.Helper()
	var encoded strings.Builder
	if err := errors.Join(json.Unmarshal([]byte(text), list), protobuf.NewSerializer(nil, nil).Encode(list, &encoded)); err != nil {
		t.Fatal(err)
	}
	return encoded.String()
}

func TestMetricsReadTheSameInProtobuf(t *testing.T) {
	nodes, pods := inProtobuf(t, nodeMetrics, &metricsv1beta1.NodeMetricsList{}), inProtobuf(t, podMetrics, &metricsv1beta1.PodMetricsList{})
	poll := samplerOf(t, httptest.NewServer(canned{"nodes": nodes, "pods": pods})).Poll(t.Context(), "", nil)
	expectPoll(t, poll, "a{1500 1024} 0, Pod apps/web {120 7}", "")
	if sample := poll.Nodes["a"]; sample.At.UTC().Year() != 2000 || sample.Window != 10*time.Second {
		t.Errorf("the sample is of %s and spans %s, want 2000 and 10s", sample.At, sample.Window)
	}

	// After the list come two empty fields of its envelope.
	const trailer = 4
	for length := range len(nodes) - trailer {
		if eachMetricsItem(strings.NewReader(nodes[:length]), false, func(*metricsItem) {}) == nil {
			t.Errorf("the first %d of %d bytes passed for a whole list", length, len(nodes))
		}
	}
}

func vectorOf(instancesAndValues ...string) string {
	var series []string
	for pair := range slices.Chunk(instancesAndValues, 2) {
		series = append(series, fmt.Sprintf(`{"metric": {"instance": %q}, "value": [1, %q]}`, pair[0], pair[1]))
	}
	return `{"data": {"resultType": "vector", "result": [` + strings.Join(series, ",") + `]}}`
}

func TestPollingPrometheus(t *testing.T) {
	for name, tc := range map[string]struct{ answer, want, failure string }{
		"names, with or without a port": {vectorOf("a", "0.5", "b:9100", "1"), "a{0 0} 0.5, b{0 0} 1", ""},
		"a percentage":                  {vectorOf("a", "0.5", "b", "50"), "a{0 0} 0.5", `"b" that is not from 0 to 1`},
		"not a number":                  {vectorOf("a", "NaN"), "", "not from 0 to 1"},
		"a series for each CPU":         {vectorOf("a", "0.1", "a", "0.2", "a", "0.3", "b", "0"), "b{0 0} 0", "aggregate"},
		"no instance":                   {vectorOf("", "0.5"), "", "no instance label"},
		"a scalar":                      {`{"data": {"resultType": "scalar", "result": [1, "1"]}}`, "", "instant vector"},
		"a bad query":                   {`400 {"error": "parse error"}`, "", `refused the query: "parse error"`},
		"a redirect":                    {"302 ", "", "answered 302"},
		"a page":                        {"<html>", "", "reading the answer"},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(canned{"query": tc.answer, "elsewhere": vectorOf("a", "1")})
			expectPoll(t, samplerOf(t, server).Poll(t.Context(), "busy", &policies.Prometheus{URL: server.URL}), tc.want, tc.failure)
		})
	}
}

func TestWhichTokenPrometheusGets(t *testing.T) {
	accountToken := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(accountToken, []byte("account\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	answers := canned{
		"query": `401 {"error": "<AUTH>"}`,
		"full":  `{"apiVersion": "v1", "kind": "Secret", "data": {"prometheusAuthToken": "c2VjcmV0Cg=="}}`,
		"empty": `{"apiVersion": "v1", "kind": "Secret"}`,
	}
	for name, tc := range map[string]struct {
		start                func(http.Handler) *httptest.Server
		account, secret      string
		wantHeader, wantText string
	}{
		"never the kubeconfig's":     {httptest.NewTLSServer, "", "", "", "<>"},
		"the account's over TLS":     {httptest.NewTLSServer, accountToken, "", "Bearer account", "<Bearer (token)>"},
		"but not in the clear":       {httptest.NewServer, accountToken, "", "", "<>"},
		"a Secret's comes first":     {httptest.NewTLSServer, accountToken, "full", "Bearer secret", "<Bearer (token)>"},
		"none if the Secret has not": {httptest.NewTLSServer, accountToken, "empty", "", "no prometheusAuthToken in Secret apps/empty"},
		"or is missing":              {httptest.NewTLSServer, accountToken, "gone", "", "reading the token in Secret apps/gone"},
	} {
		t.Run(name, func(t *testing.T) {
			headers := make(chan string, 2)
			server := tc.start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Query().Get("query") == "a & b" {
					headers <- r.Header.Get("Authorization")
				}
				answers.ServeHTTP(w, r)
			}))
			s, provider := samplerOf(t, server), &policies.Prometheus{URL: server.URL}
			if s.accountToken = tc.account; tc.secret != "" {
				provider.AuthToken.SecretReference = &policies.SecretReference{Namespace: "apps", Name: tc.secret}
			}
			expectPoll(t, s.Poll(t.Context(), "a & b", provider), "", tc.wantText)
			headers <- ""
			if got := <-headers; got != tc.wantHeader {
				t.Errorf("Prometheus got the header %q, want %q", got, tc.wantHeader)
			}
		})
	}
}

func TestASourceThatHangsIsGivenUp(t *testing.T) {
	for _, source := range []cluster.UsageSource{"", "busy"} {
		ctx, cancel := context.WithCancel(t.Context())
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			cancel()
			<-r.Context().Done()
		}))
		expectPoll(t, samplerOf(t, server).Poll(ctx, source, &policies.Prometheus{URL: server.URL}), "", "canceled")
	}
}

func TestASnapshotMakesDoWithOneSample(t *testing.T) {
	server, model := httptest.NewServer(canned{"nodes": nodeMetrics, "pods": podMetrics}), clustertest.Cluster(clustertest.Node("a"))
	failures := samplerOf(t, server).Snapshot(t.Context(), model, []cluster.UsageNeed{{Samples: 3, Wanted: 3}, {Source: "busy"}}, &policies.Prometheus{URL: server.URL})
	if sample, _ := model.Usage("").Latest("a"); sample.MilliCPU != 1500 || model.Usage("").Needs(3) != 1 {
		t.Errorf("the model has %+v and waits for %d samples, want 1500m and 1", sample, model.Usage("").Needs(3))
	}
	if len(failures) != 1 || !strings.Contains(failures[0], "Prometheus") {
		t.Errorf("failures are %q, want one about Prometheus", failures)
	}
}

func TestLongestRange(t *testing.T) {
	for query, want := range map[string]time.Duration{
		"node:busy:rate": hiddenRange, `rate(a{b=~"[0-9]"}[90s])`: 90 * time.Second, "max_over_time(rate(a[5m])[1h30m:1m])": 90 * time.Minute,
	} {
		if got := longestRange(query); got != want {
			t.Errorf("%s looks back %s, want %s", query, got, want)
		}
	}
}
