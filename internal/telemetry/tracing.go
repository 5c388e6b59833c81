package telemetry

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/credentials"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/klog/v2"
)

const (
	protocolGRPC = "grpc"
	protocolHTTP = "http/protobuf"
)

// TracingOptions say where spans go. What is set here wins over the standard
// OTEL_* variables, which supply the rest.
type TracingOptions struct {
	// Endpoint is host:port or a URL.
	Endpoint string
	// Protocol is "grpc" or "http/protobuf". If nothing names one, the port tells.
	Protocol string
	// CAFile turns TLS on.
	CAFile string
	// ServiceName falls back to OTEL_SERVICE_NAME, and then to Program.
	ServiceName      string
	ServiceNamespace string
	SampleRate       *float64
	Program, Version string
}

// Tracing sends spans to a collector in the background, and drops those that it
// can't send.
type Tracing struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
}

// StartTracing returns nil if no collector is named. It does not wait for one.
func StartTracing(ctx context.Context, options *TracingOptions) (*Tracing, error) {
	if share := options.SampleRate; share != nil && (*share < 0 || *share > 1) {
		return nil, fmt.Errorf("the sample rate is %v, and must be from 0 to 1", *share)
	}
	if !options.wanted() {
		return nil, nil
	}
	exporter, err := options.exporter(ctx)
	if err != nil {
		return nil, err
	}
	described, err := options.resource(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	logger, seldom := klog.FromContext(ctx), &rate.Sometimes{Interval: 5 * time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		seldom.Do(func() { logger.Error(err, "Spans are being dropped; evictions are not affected") })
	}))
	settings := []sdktrace.TracerProviderOption{sdktrace.WithBatcher(exporter), sdktrace.WithResource(described)}
	if options.SampleRate != nil {
		settings = append(settings, sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(*options.SampleRate))))
	}
	return newTracing(settings...), nil
}

func newTracing(settings ...sdktrace.TracerProviderOption) *Tracing {
	provider := sdktrace.NewTracerProvider(settings...)
	return &Tracing{provider: provider, tracer: provider.Tracer("reseat.dev/reseat")}
}

func (t *Tracing) shutdown(ctx context.Context) {
	if err := t.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}

// otlpEnv reads an exporter variable, the one for traces before the general one.
func otlpEnv(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

func (o *TracingOptions) wanted() bool {
	if o.Endpoint != "" {
		return true
	}
	exporter := os.Getenv("OTEL_TRACES_EXPORTER")
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || exporter == "none" {
		return false
	}
	return exporter == "otlp" || otlpEnv("ENDPOINT") != ""
}

// collector resolves the protocol, and Endpoint as a URL. That is nil if the
// environment names the collector, which the exporters read for themselves.
func (o *TracingOptions) collector() (protocol string, target *url.URL, err error) {
	address, usual := otlpEnv("ENDPOINT"), protocolHTTP
	if o.Endpoint != "" {
		address, usual = o.Endpoint, protocolGRPC
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
	}
	// The messages don't repeat the address, which may hold a password.
	parsed, err := url.Parse(address)
	if address != "" && (err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
		return "", nil, errors.New("the collector's endpoint must be an http or https URL; the flag also takes host:port")
	}
	byPort := map[string]string{"4317": protocolGRPC, "4318": protocolHTTP}
	protocol = cmp.Or(o.Protocol, otlpEnv("PROTOCOL"), byPort[parsed.Port()], usual)
	if protocol != protocolGRPC && protocol != protocolHTTP {
		return "", nil, fmt.Errorf("the OTLP protocol %q is not supported: use %s or %s", protocol, protocolGRPC, protocolHTTP)
	}
	if o.Endpoint == "" {
		return protocol, nil, nil
	}
	if o.CAFile != "" {
		parsed.Scheme = "https"
	}
	if protocol == protocolHTTP && strings.Trim(parsed.Path, "/") == "" {
		parsed.Path = "/v1/traces"
	}
	return protocol, parsed, nil
}

func (o *TracingOptions) exporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	protocol, target, err := o.collector()
	if err != nil {
		return nil, err
	}
	var overGRPC []otlptracegrpc.Option
	var overHTTP []otlptracehttp.Option
	if target != nil {
		overGRPC = append(overGRPC, otlptracegrpc.WithEndpointURL(target.String()))
		overHTTP = append(overHTTP, otlptracehttp.WithEndpointURL(target.String()))
	}
	if o.CAFile != "" {
		roots, err := certutil.NewPool(o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("reading the collector's CA: %w", err)
		}
		trust := &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
		overGRPC = append(overGRPC, otlptracegrpc.WithTLSCredentials(credentials.NewTLS(trust)))
		overHTTP = append(overHTTP, otlptracehttp.WithTLSClientConfig(trust))
	}
	if protocol == protocolHTTP {
		return otlptracehttp.New(ctx, overHTTP...)
	}
	return otlptracegrpc.New(ctx, overGRPC...)
}

func (o *TracingOptions) resource(ctx context.Context) (*resource.Resource, error) {
	var given []attribute.KeyValue
	if o.ServiceName != "" {
		given = append(given, attribute.String("service.name", o.ServiceName))
	}
	if o.ServiceNamespace != "" {
		given = append(given, attribute.String("service.namespace", o.ServiceNamespace))
	}
	// Later sources win.
	return resource.New(ctx, resource.WithTelemetrySDK(), resource.WithHost(),
		resource.WithAttributes(attribute.String("service.name", o.Program), attribute.String("service.version", o.Version)),
		resource.WithFromEnv(), resource.WithAttributes(given...))
}
