// Package status serves health, metrics and the status page. It reads only what
// the controller has published, so no client can slow a decision.
package status

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"k8s.io/klog/v2"
)

// ServerOptions configure the HTTPS server.
type ServerOptions struct {
	BindAddress string
	// Port 0 turns the server off.
	Port int
	// CertFile and KeyFile replace the self-signed certificate. They are read for
	// each connection, so a renewal needs no restart.
	CertFile, KeyFile string
	Probes            Probes
	// Metrics may be nil.
	Metrics http.Handler
}

// Serve starts serving /healthz, /readyz and /metrics, and returns once it listens.
// It takes only its logger from ctx: probes are answered until stop is called.
func Serve(ctx context.Context, options *ServerOptions) (stop func(), err error) {
	if options.Port == 0 {
		return func() {}, nil
	}
	certificate, err := options.certificate()
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(options.BindAddress, strconv.Itoa(options.Port)))
	if err != nil {
		return nil, fmt.Errorf("serving health and metrics: %w; choose another --secure-port, or 0 for none", err)
	}
	mux := http.NewServeMux()
	options.Probes.register(mux)
	if options.Metrics != nil {
		mux.Handle("GET /metrics", options.Metrics)
	}
	logger := klog.FromContext(ctx)
	server := &http.Server{
		Handler: mux, ErrorLog: log.New(quietLog{logger}, "", 0), MaxHeaderBytes: 16 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		// With no protocols offered, clients speak HTTP/1.1.
		secure := tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate})
		if err := server.Serve(secure); !errors.Is(err, http.ErrServerClosed) {
			logger.Error(err, "Health and metrics are no longer served")
		}
	}()
	logger.V(1).Info("Serving health and metrics", "address", "https://"+listener.Addr().String())
	return func() {
		_ = server.Close() // nothing is left to do about a listener that won't close
		<-done
	}, nil
}

func (o *ServerOptions) certificate() (func(*tls.ClientHelloInfo) (*tls.Certificate, error), error) {
	if o.CertFile == "" && o.KeyFile == "" {
		made, err := selfSigned()
		return func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return made, nil }, err
	}
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("reading --tls-cert-file and --tls-private-key-file: %w", err)
		}
		return &pair, nil
	}
	_, err := load(nil)
	return load, err
}

// selfSigned uses ECDSA: client-go's helper makes two RSA keys, which takes
// seconds on a small board.
func selfSigned() (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("making a key: %w", err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "reseat"}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("making a certificate: %w", err)
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, nil
}

// quietLog keeps failed handshakes, which any port scan causes, out of the default log.
type quietLog struct{ logger klog.Logger }

func (q quietLog) Write(line []byte) (int, error) {
	q.logger.V(3).Info("A connection failed", "err", strings.TrimSpace(string(line)))
	return len(line), nil
}
