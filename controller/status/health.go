package status

import (
	"errors"
	"net/http"
)

// Probes answer the kubelet. Both are called from the server's goroutines.
type Probes struct {
	// Live fails only for what a restart would cure: never for an absent API server.
	Live func() error
	// Ready reports whether the cache has synced.
	Ready func() bool
}

func (p Probes) register(mux *http.ServeMux) {
	mux.Handle("GET /healthz", probe(p.Live))
	mux.Handle("GET /readyz", probe(func() error {
		if !p.Ready() {
			return errors.New("the cache has not synced")
		}
		return nil
	}))
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = w.Write([]byte("ok\n")) // a client that has left needs no answer
	}
}
