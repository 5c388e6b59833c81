package pin

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/move"
)

const (
	// requestTime is how long the API server waits for the webhook.
	requestTime = 2 * time.Second
	// drainTime is all that lifting the last gates may add to a shutdown.
	drainTime = 5 * time.Second
	// firstReadTime is how long the start waits for the pins, without which the first probe would fail.
	firstReadTime = time.Second
	checkEvery    = 10 * time.Millisecond
)

// Certificate reads tls.crt and tls.key from a folder.
func Certificate(dir string) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	return &pair, err
}

// Serve runs the webhook and the gatekeeper until stop is called, and not until ctx ends,
// so that a pod that is gated during a shutdown is still let go.
func (p *Pinner) Serve(ctx context.Context, address, certDir string) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serving the webhook: %w", err)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	keeper := newGatekeeper(p)
	server := &http.Server{
		Handler:     p.routes(func(pin *move.Pin) { keeper.await(ctx, pin) }),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: requestTime, WriteTimeout: requestTime, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10,
		// The API server keeps its connections, so reading the files for each new one is all that a rotation needs.
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return Certificate(certDir) }},
		// The probe reports a failed handshake, and any pod in the cluster could fill the log with them.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	var running sync.WaitGroup
	running.Go(func() { p.store.follow(ctx) })
	running.Go(func() { keeper.run(ctx) })
	running.Go(func() { _ = server.ServeTLS(listener, "", "") }) // it returns only once closed
	klog.FromContext(ctx).Info("Serving the webhook for pins", "url", "https://"+listener.Addr().String()+"/pin")
	waitUntil(ctx, firstReadTime, p.store.watched.Load)
	return func() {
		if within(ctx, requestTime, server.Shutdown) != nil {
			_ = server.Close()
		}
		waitUntil(ctx, drainTime, keeper.idle)
		cancel()
		running.Wait()
	}, nil
}

func (p *Pinner) routes(gated func(*move.Pin)) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("POST /pin", &webhook{namespace: p.namespace, store: p.store, gated: gated, reading: make(chan struct{}, maxReading)})
	return routes
}

// waitUntil returns when done is true, or after the limit.
func waitUntil(ctx context.Context, limit time.Duration, done func() bool) {
	_ = wait.PollUntilContextTimeout(ctx, checkEvery, limit, true, func(context.Context) (bool, error) { return done(), nil })
}
