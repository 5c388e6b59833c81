package status

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"reseat.dev/reseat/internal/move"
)

//go:embed page
var files embed.FS

const (
	// contentPolicy lets the page load only its own files, and turn no string into markup.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
	// maxLookups bounds the questions about single pods and nodes that wait at once.
	maxLookups = 4
	// answerTimeout is how long a request waits for the controller.
	answerTimeout = 20 * time.Second
)

// Source answers the page's questions. It is the controller, and it decides how
// often it can spare the time. A pod or a node that it doesn't know is nil.
type Source interface {
	Snapshot(context.Context) (*Snapshot, error)
	Node(ctx context.Context, name string) (*NodeDetail, error)
	ExplainPod(ctx context.Context, namespace, name string) (*move.Explanation, error)
}

// ServePage starts serving the status page, and returns once it listens. The
// source is nil for as long as there is no controller to ask.
func ServePage(ctx context.Context, address string, source func() Source) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serving the status page: %w; choose another --status-address, or an empty one for none", err)
	}
	bound, _ := listener.Addr().(*net.TCPAddr)
	logger := klog.FromContext(ctx)
	server := &http.Server{
		Handler: guard(newPage(source), bound.IP.IsLoopback()), ErrorLog: log.New(quietLog{logger}, "", 0), MaxHeaderBytes: 64 << 10,
		ReadTimeout: 2 * answerTimeout, WriteTimeout: 2 * answerTimeout, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error(err, "The status page is no longer served")
		}
	})
	logger.Info("Serving the status page", "address", "http://"+bound.String())
	return func() {
		_ = server.Close() // the process is ending, and the port with it
		serving.Wait()
	}, nil
}

// guard sets the headers that keep other sites out. On loopback it also refuses a
// foreign Host, which is what a site sends once it has pointed its own name there.
func guard(next http.Handler, loopback bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		if loopback && !namesLoopback(r.Host) {
			http.Error(w, "The status page answers only as localhost, 127.0.0.1 or [::1].", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// namesLoopback ignores the port, which kubectl port-forward may have changed.
func namesLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return strings.EqualFold(strings.TrimSuffix(name, "."), "localhost") || err == nil && address.IsLoopback()
}

type page struct {
	source  func() Source
	lookups chan struct{}
}

func newPage(source func() Source) http.Handler {
	p := &page{source: source, lookups: make(chan struct{}, maxLookups)}
	static, _ := fs.Sub(files, "page") // fails only for an invalid path
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(static))
	mux.Handle("GET /data/snapshot", newFeed(p.snapshot))
	mux.Handle("GET /data/node", lookup(p, func(ctx context.Context, s Source, query url.Values) (*NodeDetail, error) {
		return s.Node(ctx, query.Get("name"))
	}))
	mux.Handle("GET /data/pod", lookup(p, func(ctx context.Context, s Source, query url.Values) (*move.Explanation, error) {
		return s.ExplainPod(ctx, query.Get("namespace"), query.Get("name"))
	}))
	mux.Handle("GET /data/search", lookup(p, func(ctx context.Context, s Source, query url.Values) (*Matches, error) {
		if s, ok := s.(searcher); ok {
			return s.Search(ctx, query.Get("text"))
		}
		return &Matches{}, nil
	}))
	return mux
}

func (p *page) snapshot(ctx context.Context) (*Snapshot, error) {
	if source := p.source(); source != nil {
		return source.Snapshot(ctx)
	}
	return &Snapshot{Banners: []Banner{{Kind: Connecting, Detail: "reseat is waiting for the API server to answer."}}}, nil
}

// lookup serves the answer to a question about one object.
func lookup[T any](p *page, ask func(context.Context, Source, url.Values) (*T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		source := p.source()
		if source == nil {
			http.Error(w, "reseat is waiting for the API server.", http.StatusServiceUnavailable)
			return
		}
		select {
		case p.lookups <- struct{}{}:
		default:
			http.Error(w, "Too many questions are waiting. Ask again in a moment.", http.StatusTooManyRequests)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), answerTimeout)
		defer cancel()
		answer, err := ask(ctx, source, r.URL.Query())
		<-p.lookups // before writing, so that a stuck browser keeps no place
		switch {
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case answer == nil:
			http.Error(w, "reseat knows of nothing by that name.", http.StatusNotFound)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer) // a client that has left needs no answer
		}
	}
}
