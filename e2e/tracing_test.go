package e2e

import (
	"context"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/proto"
	certutil "k8s.io/client-go/util/cert"

	"reseat.dev/reseat/e2e/bed"
)

// otlpReceiver is OTLP's TraceService, from the protocol's own definitions.
type otlpReceiver struct {
	collectorpb.UnimplementedTraceServiceServer
	mu      sync.Mutex
	service string
	spans   []*tracepb.Span
}

func (o *otlpReceiver) Export(_ context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, batch := range request.GetResourceSpans() {
		o.service = spanAttribute(batch.GetResource().GetAttributes(), "service.name")
		for _, scope := range batch.GetScopeSpans() {
			o.spans = append(o.spans, scope.GetSpans()...)
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (o *otlpReceiver) overHTTP(t *testing.T) (url string) {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", func(w http.ResponseWriter, r *http.Request) {
		var request collectorpb.ExportTraceServiceRequest
		body, err := io.ReadAll(r.Body)
		if err != nil || proto.Unmarshal(body, &request) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		_, _ = o.Export(r.Context(), &request)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func (o *otlpReceiver) overGRPC(t *testing.T, options ...grpc.ServerOption) (address string) {
	t.Helper()
	listener, server := listenOnLoopback(t), grpc.NewServer(options...)
	collectorpb.RegisterTraceServiceServer(server, o)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func listenOnLoopback(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (o *otlpReceiver) find(match func(*tracepb.Span) bool) *tracepb.Span {
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.IndexFunc(o.spans, match); i >= 0 {
		return o.spans[i]
	}
	return nil
}

func (o *otlpReceiver) named(name string) *tracepb.Span {
	return o.find(func(s *tracepb.Span) bool { return s.GetName() == name })
}

func (o *otlpReceiver) withID(id []byte) *tracepb.Span {
	return o.find(func(s *tracepb.Span) bool { return slices.Equal(s.GetSpanId(), id) })
}

// lineage returns a span and its ancestors, the root first.
func (o *otlpReceiver) lineage(span *tracepb.Span) (names []string, spans []*tracepb.Span) {
	for ; span != nil; span = o.withID(span.GetParentSpanId()) {
		names, spans = slices.Insert(names, 0, span.GetName()), slices.Insert(spans, 0, span)
	}
	return names, spans
}

func spanAttribute(attributes []*commonpb.KeyValue, key string) string {
	for _, attribute := range attributes {
		if attribute.GetKey() == key {
			return attribute.GetValue().GetStringValue()
		}
	}
	return ""
}

func TestTraceRunsFromTriggerToReplacement(t *testing.T) {
	t.Parallel()
	for name, connect := range map[string]func(*testing.T, *otlpReceiver) (flags, env []string){
		"plain gRPC by flag": func(t *testing.T, o *otlpReceiver) (flags, env []string) {
			return []string{"--otel-collector-endpoint=" + o.overGRPC(t), "--otel-service-name=mover"}, []string{"OTEL_SERVICE_NAME=overridden"}
		},
		"gRPC with a CA": func(t *testing.T, o *otlpReceiver) (flags, env []string) {
			chain, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
			if err != nil {
				t.Fatal(err)
			}
			pair, err := tls.X509KeyPair(chain, key)
			if err != nil {
				t.Fatal(err)
			}
			address := o.overGRPC(t, grpc.Creds(credentials.NewServerTLSFromCert(&pair)))
			return []string{"--otel-collector-endpoint=" + address, "--otel-transport-ca-cert=" + bed.File(t, "ca.crt", string(chain))},
				[]string{"OTEL_SERVICE_NAME=mover"}
		},
		"gRPC by loosely written variables": func(t *testing.T, o *otlpReceiver) (flags, env []string) {
			return nil, []string{
				"OTEL_EXPORTER_OTLP_ENDPOINT=" + o.overGRPC(t), "OTEL_EXPORTER_OTLP_PROTOCOL=GRPC", "OTEL_EXPORTER_OTLP_INSECURE=true",
				"OTEL_RESOURCE_ATTRIBUTES=service.name=mover,",
			}
		},
		"HTTP by variables": func(t *testing.T, o *otlpReceiver) (flags, env []string) {
			return nil, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + o.overHTTP(t), "OTEL_RESOURCE_ATTRIBUTES=service.name=mover"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, receiver := bed.New(t), &otlpReceiver{}
			c.Nodes("n1", "n2")
			c.Deploy(bed.Deployment("web", 1).On("n1"))
			flags, env := connect(t, receiver)
			r := bed.Exec(t, bed.Binary(t), append(env, "KUBECONFIG="+c.Plane.ReseatKubeconfig, "OTEL_BSP_SCHEDULE_DELAY=100"),
				slices.Concat(bed.LoopbackFlags(), flags, []string{c.Policy(taints), "--logging-format=json"})...)
			c.Await("the first pass", func() bool { return receiver.named("strategy") != nil })

			c.Taint("n1", retired)

			c.Await("the last span", func() bool { return receiver.named("replacement") != nil })
			r.Stop()
			for _, leaf := range []string{"evict", "replacement"} {
				if names, _ := receiver.lineage(receiver.named(leaf)); !slices.Equal(names, []string{"trigger", "queue", "strategy", leaf}) {
					t.Fatalf("the spans down to %s are %v", leaf, names)
				}
			}
			_, spans := receiver.lineage(receiver.named("replacement"))
			trigger, replacement := spans[0].GetAttributes(), spans[3].GetAttributes()
			got := []string{
				receiver.service, spanAttribute(trigger, "reseat.trigger.kind"), spanAttribute(trigger, "k8s.node.name"),
				spanAttribute(replacement, "reseat.node.predicted"), spanAttribute(replacement, "reseat.node.landed"), spanAttribute(replacement, "reseat.outcome"),
			}
			if want := []string{"mover", "NodeTainted", "n1", "n2", "n2", "Helped"}; !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
			if changed := spanAttribute(trigger, "reseat.trigger.detail"); !strings.Contains(changed, "retired") {
				t.Errorf("the trigger does not name the taint: %q", changed)
			}
			r.Await("msg:Moving pod", "traceID:"+hex.EncodeToString(spans[0].GetTraceId()), "pod:{name:web-")
			for _, line := range r.Lines() {
				if !json.Valid([]byte(line.Text)) {
					t.Errorf("not JSON: %s", line.Text)
				}
			}
		})
	}
}

func TestHeldMoveLinksBackToItsFirstTrigger(t *testing.T) {
	t.Parallel()
	c, receiver := bed.New(t), &otlpReceiver{}
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 1).On("n1"))
	c.Budget("web", "web", 1)
	r := c.Start(c.Policy(taints), "--otel-collector-endpoint="+receiver.overGRPC(t))
	c.Await("the first pass", func() bool { return receiver.named("strategy") != nil })
	c.Taint("n1", retired)
	awaitHold(t, r, "DisruptionBudget")

	c.Budget("web", "web", 0)

	c.Await("the last span", func() bool { return receiver.named("replacement") != nil })
	var origins []string
	for _, link := range receiver.withID(receiver.named("replacement").GetParentSpanId()).GetLinks() {
		origins = append(origins, spanAttribute(receiver.withID(link.GetSpanId()).GetAttributes(), "reseat.trigger.kind"))
	}
	if !slices.Equal(origins, []string{"NodeTainted"}) {
		t.Errorf("the run that moved the pod links to %v", origins)
	}
}

func TestDeadCollectorHoldsNothingUp(t *testing.T) {
	t.Parallel()
	c := bed.New(t)
	c.Nodes("n1", "n2")
	c.Deploy(bed.Deployment("web", 3).On("n1"))
	// The port takes connections and never speaks, and the exporter would wait an hour for it.
	env := []string{
		"KUBECONFIG=" + c.Plane.ReseatKubeconfig, "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + listenOnLoopback(t).Addr().String(),
		"OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000",
		"OTEL_BSP_SCHEDULE_DELAY=10", "OTEL_BSP_MAX_QUEUE_SIZE=2", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=2",
	}
	r := bed.Exec(t, bed.Binary(t), env, append(bed.LoopbackFlags(), c.Policy(taints))...)

	c.Taint("n1", retired)

	c.AwaitLayout(bed.Layout{"n2": 3})
	stopped := time.Now()
	r.Stop()
	t.Logf("it ended %v after SIGTERM", time.Since(stopped))
}
