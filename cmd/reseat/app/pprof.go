package app

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

// profiler serves Go's profiles, if asked to.
type profiler struct {
	address string
}

func (p *profiler) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&p.address, "pprof-address", "", "loopback address to serve Go profiles on, such as 127.0.0.1:6060 (default: off)")
}

// start serves until the context ends. It takes loopback only, because profiles
// need no credentials and cost CPU to take.
func (p *profiler) start(ctx context.Context) error {
	if p.address == "" {
		return nil
	}
	host, _, err := net.SplitHostPort(p.address)
	if ip, _ := netip.ParseAddr(host); err != nil || host != "localhost" && !ip.IsLoopback() {
		return fmt.Errorf("--pprof-address must be a loopback address and port, such as 127.0.0.1:6060, not %q: reach it with kubectl port-forward", p.address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", p.address)
	if err != nil {
		return fmt.Errorf("--pprof-address: %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/debug/pprof/", pprof.Index)
	routes.HandleFunc("/debug/pprof/profile", pprof.Profile)
	routes.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // it returns only once closed
	klog.FromContext(ctx).Info("Serving profiles", "url", "http://"+listener.Addr().String()+"/debug/pprof/")
	return nil
}
