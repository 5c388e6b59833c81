package bed

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	certutil "k8s.io/client-go/util/cert"
)

// A Link stands between reseat and the API server, and fails on request. The scheduler and the controllers are not
// behind it, so the cluster carries on meanwhile.
type Link struct {
	// Flag makes reseat use the link.
	Flag string

	server *httptest.Server
	fault  atomic.Pointer[Fault]
}

// A Fault answers a request in the API server's place, or hands it to pass.
type Fault func(w http.ResponseWriter, r *http.Request, pass http.Handler)

// Link opens a link that passes everything on.
func (c *Cluster) Link() *Link {
	c.t.Helper()
	upstream, err := clientcmd.BuildConfigFromFlags("", c.Plane.ReseatKubeconfig)
	c.Must(err)
	transport, err := rest.TransportFor(upstream)
	c.Must(err)
	target, err := url.Parse(upstream.Host)
	c.Must(err)
	silent := log.New(io.Discard, "", 0)
	pass := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: silent,
	}

	l := &Link{}
	l.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := l.fault.Load(); fault != nil {
			(*fault)(w, r, pass)
		} else {
			pass.ServeHTTP(w, r)
		}
	}))
	l.server.EnableHTTP2, l.server.Config.ErrorLog = true, silent
	l.server.StartTLS()
	c.t.Cleanup(func() {
		l.Cut()
		l.server.Close()
	})

	config, err := clientcmd.LoadFromFile(c.Plane.ReseatKubeconfig)
	c.Must(err)
	for _, cluster := range config.Clusters {
		cluster.Server = l.server.URL
		cluster.CertificateAuthorityData, err = certutil.EncodeCertificates(l.server.Certificate())
		c.Must(err)
	}
	path := filepath.Join(c.t.TempDir(), "kubeconfig")
	c.Must(clientcmd.WriteToFile(*config, path))
	l.Flag = "--kubeconfig=" + path
	return l
}

// Fail gives new requests to the fault, until Mend.
func (l *Link) Fail(fault Fault) { l.fault.Store(&fault) }

// Mend passes new requests on again. Those that hang go on hanging.
func (l *Link) Mend() { l.fault.Store(nil) }

// Cut closes the open connections, and so ends every watch.
func (l *Link) Cut() { l.server.CloseClientConnections() }

// Answers is the fault of a server that gives this status to everything.
func Answers(code int) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		if code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		http.Error(w, http.StatusText(code), code)
	}
}

// Hangs is the fault of a server that never answers.
func Hangs(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }

// Only limits a fault to the requests whose path has this part.
func Only(part string, fault Fault) Fault {
	return func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if strings.Contains(r.URL.Path, part) {
			fault(w, r, pass)
		} else {
			pass.ServeHTTP(w, r)
		}
	}
}

// Counted adds each request that meets the fault to count.
func Counted(count *atomic.Int32, fault Fault) Fault {
	return func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		count.Add(1)
		fault(w, r, pass)
	}
}
