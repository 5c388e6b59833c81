package app

import (
	"context"
	"fmt"
	"math"
	"net"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/controller/status"
	"reseat.dev/reseat/internal/telemetry"
)

const sampleRateFlag = "otel-sample-rate"

// observing is the flags for traces, metrics and probes.
type observing struct {
	version string

	flags      *pflag.FlagSet
	tracing    telemetry.TracingOptions
	sampleRate float64
	server     status.ServerOptions
	noMetrics  bool
	namespaces int
}

func (o *observing) addFlags(flags *pflag.FlagSet) {
	o.flags = flags
	flags.StringVar(&o.tracing.Endpoint, "otel-collector-endpoint", "", "OTLP collector for traces, as host:port or a URL (default: $OTEL_EXPORTER_OTLP_ENDPOINT, else no tracing)")
	flags.StringVar(&o.tracing.Protocol, "otel-protocol", "", "grpc or http/protobuf (default: $OTEL_EXPORTER_OTLP_PROTOCOL, else by the port)")
	flags.StringVar(&o.tracing.CAFile, "otel-transport-ca-cert", "", "CA file that turns on TLS to the collector")
	flags.StringVar(&o.tracing.ServiceName, "otel-service-name", "", "service.name of the traces (default: $OTEL_SERVICE_NAME, else the program's name)")
	flags.StringVar(&o.tracing.ServiceNamespace, "otel-trace-namespace", "", "service.namespace of the traces")
	flags.Float64Var(&o.sampleRate, sampleRateFlag, 1, "share of traces to keep, from 0 to 1; overrides $OTEL_TRACES_SAMPLER")
	flags.Bool("otel-fallback-no-op-on-error", false, "accepted, with no effect: a wrong tracing setting never stops reseat")

	flags.StringVar(&o.server.BindAddress, "bind-address", "0.0.0.0", "IP address for /healthz, /readyz and /metrics")
	flags.IntVar(&o.server.Port, "secure-port", 10258, "HTTPS port for /healthz, /readyz and /metrics; 0 turns it off")
	flags.StringVar(&o.server.CertFile, "tls-cert-file", "", "certificate for that port (default: a self-signed one)")
	flags.StringVar(&o.server.KeyFile, "tls-private-key-file", "", "key of --tls-cert-file")
	flags.IntVar(&o.namespaces, "metrics-namespaces", 0, "give the metrics of moves and holds a namespace label, for at most this many namespaces")
	flags.BoolVar(&o.noMetrics, "disable-metrics", false, "don't serve /metrics")
}

// recorder fills in the version and the tracing, and makes a Recorder for the
// caller to Close.
func (o *observing) recorder(ctx context.Context, options telemetry.Options) (*telemetry.Recorder, error) {
	if o.namespaces < 0 {
		return nil, fmt.Errorf("--metrics-namespaces is %d, and can't be negative", o.namespaces)
	}
	options.Version, options.Namespaces = o.version, o.namespaces
	tracing := o.tracing
	tracing.Program, tracing.Version = "reseat", options.Version
	if options.Upstream {
		tracing.Program = "descheduler"
	}
	if o.flags.Changed(sampleRateFlag) {
		tracing.SampleRate = &o.sampleRate
	}
	var err error
	if options.Tracing, err = telemetry.StartTracing(ctx, &tracing); err != nil {
		klog.FromContext(ctx).Error(err, "Running without tracing", "fix", "check the --otel-* flags and the OTEL_* variables")
	}
	return telemetry.New(ctx, options), nil
}

// serve answers probes and scrapes until stop is called.
func (o *observing) serve(ctx context.Context, recorder *telemetry.Recorder, probes status.Probes) (stop func(), err error) {
	server := o.server
	switch {
	case server.Port < 0 || server.Port > math.MaxUint16:
		return nil, fmt.Errorf("--secure-port is %d, and must be from 0 to %d", server.Port, math.MaxUint16)
	case net.ParseIP(server.BindAddress) == nil:
		return nil, fmt.Errorf("--bind-address is %q, and must be an IP address", server.BindAddress)
	}
	server.Probes = probes
	if !o.noMetrics {
		server.Metrics = recorder.Metrics()
	}
	return status.Serve(ctx, &server)
}
