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

	"github.com/go-logr/logr"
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
	logger, seldom := klog.FromContext(ctx), &rate.Sometimes{Interval: 5 * time.Minute}
	otel.SetLogger(logr.New(settingsLog{logger}))
	exporter, err := options.exporter(ctx)
	if err != nil {
		return nil, err
	}
	described, err := options.resource(ctx)
	if err != nil {
		logger.Info("Spans are sent without the entries of OTEL_RESOURCE_ATTRIBUTES that can't be read", "detail", err)
	}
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
	exporter := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER"))
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || exporter == "none" {
		return false
	}
	return exporter == "otlp" || otlpEnv("ENDPOINT") != ""
}

// collector is where spans go.
type collector struct {
	protocol string
	// url is set if Endpoint names the collector, and hostPort if the environment does so without a scheme.
	// With neither, the exporters read the environment for themselves.
	url      *url.URL
	hostPort string
	// ignored is a protocol that was asked for, and that reseat doesn't speak.
	ignored string
}

func (o *TracingOptions) collector() (c collector, err error) {
	address, usual := cmp.Or(o.Endpoint, otlpEnv("ENDPOINT")), protocolHTTP
	bare := address != "" && !strings.Contains(address, "://")
	if bare || o.Endpoint != "" {
		usual = protocolGRPC
	}
	if bare {
		address = "http://" + address
	}
	// The messages don't repeat the address, which may hold a password.
	parsed, err := url.Parse(address)
	if address != "" && (err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
		return c, errors.New("the collector's endpoint must be an http or https URL, or host:port")
	}
	// The specification has the case of a value ignored, and an unknown value too.
	if c.protocol = strings.ToLower(cmp.Or(o.Protocol, otlpEnv("PROTOCOL"))); c.protocol != protocolGRPC && c.protocol != protocolHTTP {
		byPort := map[string]string{"4317": protocolGRPC, "4318": protocolHTTP}
		c.ignored, c.protocol = c.protocol, cmp.Or(byPort[parsed.Port()], usual)
	}
	switch {
	case o.Endpoint != "":
		if c.url = parsed; o.CAFile != "" {
			c.url.Scheme = "https"
		}
		if c.protocol == protocolHTTP && strings.Trim(parsed.Path, "/") == "" {
			c.url.Path = "/v1/traces"
		}
	case bare && c.protocol == protocolHTTP:
		return c, errors.New("over HTTP, OTEL_EXPORTER_OTLP_ENDPOINT must begin with http:// or https://")
	case bare:
		c.hostPort = parsed.Host
	}
	return c, nil
}

func (o *TracingOptions) exporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	c, err := o.collector()
	if err != nil {
		return nil, err
	}
	if c.ignored != "" {
		klog.FromContext(ctx).Info("Ignoring an OTLP protocol that is neither grpc nor http/protobuf", "protocol", c.ignored, "using", c.protocol)
	}
	var overGRPC []otlptracegrpc.Option
	var overHTTP []otlptracehttp.Option
	if c.url != nil {
		overGRPC = append(overGRPC, otlptracegrpc.WithEndpointURL(c.url.String()))
		overHTTP = append(overHTTP, otlptracehttp.WithEndpointURL(c.url.String()))
	}
	if c.hostPort != "" { // with TLS, unless OTEL_EXPORTER_OTLP_INSECURE is true
		overGRPC = append(overGRPC, otlptracegrpc.WithEndpoint(c.hostPort))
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
	if c.protocol == protocolHTTP {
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

// settingsLog passes on the SDK's complaints about its variables, but not their values, which may be tokens.
type settingsLog struct{ logger klog.Logger }

func (l settingsLog) Error(_ error, step string, _ ...any) {
	if step != "parse url" { // collector has checked the endpoint, and accepts more than the SDK does
		l.logger.Info("Ignoring an OTEL_* variable that can't be read", "step", step)
	}
}

func (settingsLog) Init(logr.RuntimeInfo)            {}
func (settingsLog) Enabled(int) bool                 { return false }
func (settingsLog) Info(int, string, ...any)         {}
func (l settingsLog) WithValues(...any) logr.LogSink { return l }
func (l settingsLog) WithName(string) logr.LogSink   { return l }
