package telemetry

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"reseat.dev/reseat/internal/cluster/clustertest"
	"reseat.dev/reseat/internal/move"
)

func moveOf(pod string) *move.Move {
	return &move.Move{Pod: clustertest.Pod(pod).Of("web").On("n1").Shrunk(), Profile: "default", Strategy: "Rebalance", Why: "n1 is full", To: "n2"}
}

func heldFor(pod string, reason move.Reason) *move.Held {
	return &move.Held{Hold: move.Hold{Reason: reason, Detail: "no"}, Pod: moveOf(pod).Pod, Strategy: "Rebalance"}
}

func TestOneTraceRunsFromTriggerToReplacement(t *testing.T) {
	spans := tracetest.NewSpanRecorder()
	r := New(t.Context(), Options{Tracing: newTracing(sdktrace.WithSpanProcessor(spans))})
	defer r.Close()
	causes := []move.Cause{{Kind: move.NodeTaint}, {Kind: move.NodeLabel}, {Kind: move.NodeOpen}}
	for i := range causes {
		r.Triggered(&causes[i])
	}
	m := moveOf("web-1")
	m.Span = r.Ran(&move.Run{Causes: causes[:2], Origin: causes[2], Moves: 1})
	r.Evicted(m, time.Now(), time.Now(), nil)
	r.Ended(&move.Result{Move: m, Outcome: move.NeverReady})
	r.Ran(&move.Run{Causes: []move.Cause{{Kind: move.Timer}}})

	var got []string
	number := map[[8]byte]int{}
	for i, span := range spans.Ended() {
		number[span.SpanContext().SpanID()] = i + 1
		line := fmt.Sprintf("%s under %d", span.Name(), number[span.Parent().SpanID()])
		for _, link := range span.Links() {
			line += fmt.Sprintf(", %s %d", link.Attributes[0].Value.AsString(), number[link.SpanContext.SpanID()])
		}
		if span.Status().Code == codes.Error {
			line += ", failed"
		}
		got = append(got, line)
	}
	want := []string{
		"trigger under 0", "trigger under 0", "trigger under 0",
		"queue under 1, merged 2", "strategy under 4, origin 3", "evict under 5", "replacement under 5, failed",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("spans (-want +got):\n%s", diff)
	}
	if m.Span.Trace() == "" || m.Span.Trace() != causes[0].Span.Trace() {
		t.Errorf("the move is in trace %q, and its trigger in %q", m.Span.Trace(), causes[0].Span.Trace())
	}
}

// eventsByObject returns what was written, each object's in their order, and pods' first.
func eventsByObject(client *fake.Clientset) (written []*eventsv1.Event) {
	for _, action := range client.Actions() {
		written = append(written, action.(clienttesting.CreateAction).GetObject().(*eventsv1.Event))
	}
	slices.SortStableFunc(written, func(a, b *eventsv1.Event) int { return strings.Compare(b.Regarding.Kind, a.Regarding.Kind) })
	return written
}

func TestEventsThatComeCloseTogetherAreWrittenTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		r := New(t.Context(), Options{Client: client})
		defer r.Close()
		for i, want := range []int{0, 0, 6} {
			m := moveOf(fmt.Sprint("web-", i))
			r.Evicted(m, time.Now(), time.Now(), nil)
			time.Sleep(eventLinger * 2 / 5)
			if synctest.Wait(); len(client.Actions()) != want {
				t.Errorf("after move %d, %d Events were written, want %d", i, len(client.Actions()), want)
			}
		}
	})
}

func TestAFloodOfEventsIsPacedInWholeBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		r := New(t.Context(), Options{Client: client})
		defer r.Close()
		const events = 10 * eventBatch
		began := time.Now()
		for i := range events / 2 {
			r.Evicted(moveOf(fmt.Sprint("web-", i)), began, began, nil)
		}
		for written := 0; written < events; time.Sleep(10 * time.Millisecond) {
			synctest.Wait()
			written = len(client.Actions())
			allowed := eventBurst + int(eventsPerSecond*time.Since(began).Seconds())
			if written%eventBatch != 0 || written > allowed || written < allowed-eventBurst-eventBatch {
				t.Fatalf("after %s, %d Events were written, and the rate allows %d", time.Since(began), written, allowed)
			}
		}
	})
}

func TestEvents(t *testing.T) {
	refusal := &move.Hold{Reason: move.DisruptionBudget, Detail: "no budget"}
	for name, tc := range map[string]struct {
		options Options
		happen  func(*Recorder)
		want    []string
	}{
		"a move marks the pod and its workload": {
			happen: func(r *Recorder) {
				r.Evicted(moveOf("web-1"), time.Now(), time.Now(), nil)
				r.Ended(&move.Result{Move: moveOf("web-1"), Outcome: move.Pending})
			},
			want: []string{"Normal Descheduled Pod/web-1", "Normal Evicting Deployment/web", "Warning EvictComplete Deployment/web"},
		},
		"upstream's Event is named after the strategy": {
			options: Options{Upstream: true},
			happen:  func(r *Recorder) { r.Evicted(moveOf("web-1"), time.Now(), time.Now(), nil) },
			want:    []string{"Normal Rebalance Pod/web-1", "Normal Evicting Deployment/web"},
		},
		"a dry run writes none": {
			options: Options{DryRun: true},
			happen:  func(r *Recorder) { r.Held(heldFor("web-1", move.NoRoom)) },
		},
		"a workload's hold is told once per reason, and again before it expires": {
			happen: func(r *Recorder) {
				r.Held(heldFor("web-1", move.NoRoom))
				r.Held(heldFor("web-2", move.NoRoom))
				r.Held(heldFor("web-2", move.VolumeBound))
				time.Sleep(repeatAfter)
				r.Held(heldFor("web-1", move.NoRoom))
			},
			want: []string{"Normal Held Deployment/web", "Normal Held Deployment/web", "Normal Held Deployment/web"},
		},
		"a wait, a pause and a namespace that stayed out make none": {
			happen: func(r *Recorder) {
				for _, reason := range []move.Reason{move.Throttled, move.Paused, move.NotOptedIn} {
					r.Held(heldFor("web-1", reason))
				}
			},
		},
		"a refusal is told only on request, and once": {
			happen: func(r *Recorder) {
				r.Evicted(moveOf("web-1"), time.Now(), time.Now(), refusal)
				r.NotifyFailures(true)
				r.Evicted(moveOf("web-2"), time.Now(), time.Now(), refusal)
				r.Evicted(moveOf("web-2"), time.Now(), time.Now(), refusal)
			},
			want: []string{"Warning EvictionFailed Pod/web-2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := fake.NewSimpleClientset()
				tc.options.Client = client
				r := New(t.Context(), tc.options)
				tc.happen(r)
				r.Close()
				var got []string
				for _, e := range eventsByObject(client) {
					got = append(got, fmt.Sprintf("%s %s %s/%s", e.Type, e.Reason, e.Regarding.Kind, e.Regarding.Name))
				}
				if diff := cmp.Diff(tc.want, got); diff != "" {
					t.Errorf("Events (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestAFailingAPIServerDelaysOnlyCloseAndOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		client.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewServiceUnavailable("down")
		})
		r, start := New(t.Context(), Options{Client: client}), time.Now()
		m := moveOf("web-1")
		for range eventQueueLength {
			r.Evicted(m, start, start, nil)
		}
		r.Close()
		if took := time.Since(start); took != flushTimeout {
			t.Errorf("it took %s", took)
		}
		if testutil.ToFloat64(r.metrics.eventsDropped) == 0 {
			t.Error("no dropped Event was counted")
		}
	})
}

func TestNotesAreOnePrintableLineThatTheServerAccepts(t *testing.T) {
	note := oneLine("a\x1b[2J\nb"+strings.Repeat("é", noteLimit), noteLimit)
	if !strings.HasPrefix(note, "a [2J bé") || !strings.HasSuffix(note, "é…") || len(note) > noteLimit {
		t.Errorf("got %d bytes: %q", len(note), note)
	}
}

func TestMetrics(t *testing.T) {
	r := New(t.Context(), Options{Upstream: true})
	r.Evicted(moveOf("web-1"), time.Now(), time.Now(), nil)
	r.Evicted(moveOf("web-2"), time.Now(), time.Now(), &move.Hold{Reason: move.DisruptionBudget})
	r.Publish(Gauges{Paused: true})
	want := fmt.Sprintf(`
# HELP descheduler_pods_evicted_total Evictions, by result.
# TYPE descheduler_pods_evicted_total counter
descheduler_pods_evicted_total{namespace=%[1]q,node="n1",profile="default",result="error",strategy="Rebalance"} 1
descheduler_pods_evicted_total{namespace=%[1]q,node="n1",profile="default",result="success",strategy="Rebalance"} 1
# HELP reseat_evictions_total Evictions, by result: Accepted, DryRun or the reason of the refusal.
# TYPE reseat_evictions_total counter
reseat_evictions_total{result="Accepted",strategy="Rebalance"} 1
reseat_evictions_total{result="DisruptionBudget",strategy="Rebalance"} 1
# HELP reseat_paused 1 while evictions are paused.
# TYPE reseat_paused gauge
reseat_paused 1
`, moveOf("web-1").Pod.Namespace)
	if err := testutil.GatherAndCompare(r.registry, strings.NewReader(want), "descheduler_pods_evicted_total", "reseat_evictions_total", "reseat_paused"); err != nil {
		t.Error(err)
	}
	if problems, err := testutil.GatherAndLint(Discard().registry); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}
}

func TestWhereSpansGo(t *testing.T) {
	const endpoint, protocol = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_PROTOCOL"
	for name, tc := range map[string]struct {
		options TracingOptions
		env     map[string]string
		want    string
	}{
		"nowhere by default":             {want: "off"},
		"the flag means plain gRPC":      {options: TracingOptions{Endpoint: "c:1"}, want: "grpc http://c:1"},
		"a CA means TLS":                 {options: TracingOptions{Endpoint: "c:1", CAFile: "ca"}, want: "grpc https://c:1"},
		"port 4318 means HTTP":           {options: TracingOptions{Endpoint: "c:4318"}, want: "http/protobuf http://c:4318/v1/traces"},
		"a URL keeps its path":           {options: TracingOptions{Endpoint: "https://c/x", Protocol: protocolHTTP}, want: "http/protobuf https://c/x"},
		"the variable means HTTP":        {env: map[string]string{endpoint: "http://c:1"}, want: "http/protobuf <nil>"},
		"port 4317 means gRPC":           {env: map[string]string{endpoint: "http://c:4317"}, want: "grpc <nil>"},
		"a named protocol wins":          {env: map[string]string{endpoint: "http://c:4318", protocol: "grpc"}, want: "grpc <nil>"},
		"the SDK can be switched off":    {env: map[string]string{endpoint: "http://c:1", "OTEL_SDK_DISABLED": "true"}, want: "off"},
		"an unknown protocol is ignored": {env: map[string]string{endpoint: "http://c:1", protocol: "http/json"}, want: "http/protobuf <nil>"},
		"a protocol in capitals":         {env: map[string]string{endpoint: "http://c:1", protocol: "GRPC"}, want: "grpc <nil>"},
		"gRPC needs no scheme":           {env: map[string]string{endpoint: "c:1"}, want: "grpc <nil>c:1"},
		"HTTP needs one":                 {env: map[string]string{endpoint: "c:4318"}, want: "refused"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, key := range []string{endpoint, protocol, "OTEL_SDK_DISABLED", "OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"} {
				t.Setenv(key, tc.env[key])
			}
			c, err := tc.options.collector()
			got := fmt.Sprintf("%s %v%s", c.protocol, c.url, c.hostPort)
			if !tc.options.wanted() {
				got = "off"
			} else if err != nil {
				got = "refused"
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
