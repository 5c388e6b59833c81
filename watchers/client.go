package watchers

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/connrotation"

	"reseat.dev/reseat/internal/cluster"
	"reseat.dev/reseat/internal/kube"
)

const (
	pageSize = 500
	// pageTimeout is the API server's own default limit on a request.
	pageTimeout = time.Minute
	// podBufferSize spares system calls in the longest responses, because HTTP/2
	// acknowledges each read with a write.
	podBufferSize = 256 << 10
)

// client makes list and watch requests, on connections of its own.
type client struct {
	rest   *rest.RESTClient
	dialer *connrotation.Dialer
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
	return c, nil
}

// request is never retried by client-go, so that each failure is seen at once.
func (c *client) request(k *kind, options metav1.ListOptions) *rest.Request {
	return c.rest.Get().AbsPath(k.path()).MaxRetries(0).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func (c *client) page(ctx context.Context, k *kind, options metav1.ListOptions) (runtime.Object, error) {
	get := func() (runtime.Object, error) { return c.request(k, options).Do(ctx).Get() }
	if c.patient {
		return kube.WhileBusy(ctx, get)
	}
	return get()
}

// list reads the latest state of a kind. It shrinks each page before it asks for the
// next, so that the whole objects are never all in memory. progress may be nil.
func (c *client) list(ctx context.Context, s *shrinker, progress func(objects int)) (*metainternalversion.List, error) {
	all := kube.ListOf("")
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, pageTimeout, kube.ErrNoResponse)
		defer cancel()
		page, err := c.page(ctx, s.kind, options)
		if err != nil {
			return nil, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		all.ResourceVersion = position.GetResourceVersion()
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			shrunk, ok := s.shrink(item)
			if !ok {
				return fmt.Errorf("a list of %s holds a %T", s.kind, item)
			}
			all.Items = append(all.Items, shrunk)
			return nil
		})
		if progress != nil {
			progress(len(all.Items))
		}
		// The pager needs only to know where to go on.
		return &metainternalversion.List{ListMeta: metav1.ListMeta{Continue: position.GetContinue()}}, err
	})
	pages.PageSize, pages.FullListIfExpired = pageSize, false
	_, _, err := pages.List(ctx, metav1.ListOptions{})
	return all, err
}

// objectsOf unwraps a result of list.
func objectsOf(list *metainternalversion.List) []cluster.Object {
	objects := make([]cluster.Object, 0, len(list.Items))
	for _, item := range list.Items {
		if c, ok := item.(*cached); ok {
			objects = append(objects, c.Object)
		}
	}
	return objects
}

// transport counts the reads of every response, and buffers those of pods.
type transport struct {
	next  http.RoundTripper
	reads *atomic.Uint64
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	var body io.Reader = countingReader{response.Body, t.reads}
	if path.Base(request.URL.Path) == "pods" {
		body = bufio.NewReaderSize(body, podBufferSize)
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	return response, nil
}

type countingReader struct {
	io.Reader
	reads *atomic.Uint64
}

func (r countingReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	if n > 0 {
		r.reads.Add(1)
	}
	return n, err
}
