package watchers

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/utils/ptr"
)

// client makes list and watch requests, on connections of its own.
type client struct {
	rest *rest.RESTClient
	// streaming is for streaming lists, and speaks HTTP/1.1. HTTP/2 would acknowledge nearly every object with a write,
	// which is a quarter of the CPU that reading a large cluster takes. The watches that follow are left on HTTP/2,
	// where they share a connection with the probe.
	streaming *rest.RESTClient
	dialer    *connrotation.Dialer
	// reads counts the times that part of a response has come from the server.
	reads atomic.Uint64
	// patient is for a single read of the cluster, which has no informer to try again for it.
	patient bool
}

func newClient(config *rest.Config) (c *client, err error) {
	config = rest.CopyConfig(config)
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: probeGrace, KeepAlive: 30 * time.Second}).DialContext
	}
	c = &client{dialer: connrotation.NewDialer(config.Dial)}
	config.Dial = c.dialer.DialContext
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{next, &c.reads} })
	config.NegotiatedSerializer = maskingCodecs{scheme.Codecs.WithoutConversion()}
	// Some proxies speak only JSON.
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	// Each kind has one request out at a time, and its own deadlines.
	config.QPS, config.RateLimiter, config.Timeout = -1, nil, 0
	if c.rest, err = rest.UnversionedRESTClientFor(config); err != nil {
		return nil, fmt.Errorf("setting up the API client: %w", err)
	}
	config.NextProtos = []string{"http/1.1"}
	if c.streaming, err = rest.UnversionedRESTClientFor(config); err != nil {
		return nil, fmt.Errorf("setting up the API client: %w", err)
	}
	return c, nil
}

// request is never retried by client-go, so that each failure is seen at once.
func (c *client) request(k *kind, options metav1.ListOptions) *rest.Request {
	via := c.rest
	if ptr.Deref(options.SendInitialEvents, false) {
		via = c.streaming
	}
	return via.Get().AbsPath(k.path()).MaxRetries(0).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// transport counts the reads of every response.
type transport struct {
	next  http.RoundTripper
	reads *atomic.Uint64
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = countingReader{response.Body, t.reads}
	return response, nil
}

type countingReader struct {
	io.ReadCloser
	reads *atomic.Uint64
}

func (r countingReader) Read(buffer []byte) (int, error) {
	n, err := r.ReadCloser.Read(buffer)
	if n > 0 {
		r.reads.Add(1)
	}
	return n, err
}
